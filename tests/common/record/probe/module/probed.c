// SPDX-License-Identifier: GPL-2.0
/* `claim` has two live sites, one in __init code, and one in a function that kprobes must avoid.
 * Writing the parameter `poke` runs all but the one in __init code. */
#include <linux/kprobes.h>
#include <linux/module.h>

static atomic_t claims;

static __always_inline void claim(int amount)
{
    atomic_add(amount, &claims);
}

static noinline void first_user(void)
{
    claim(1);
}

static noinline void second_user(void)
{
    claim(2);
}

static noinline void forbidden_user(void)
{
    claim(3);
}
NOKPROBE_SYMBOL(forbidden_user);

static int poke(const char *text, const struct kernel_param *parameter)
{
    first_user();
    second_user();
    forbidden_user();
    return 0;
}

static const struct kernel_param_ops poke_operations = {.set = poke};
module_param_cb(poke, &poke_operations, NULL, 0200);

static int __init start(void)
{
    claim(4);
    return 0;
}

static void __exit stop(void)
{
}

module_init(start);
module_exit(stop);
MODULE_DESCRIPTION("A target for hwtrace's probe tests");
MODULE_LICENSE("GPL");
