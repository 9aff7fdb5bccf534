#include "common/emulate/plugin/signals.h"

#include <dlfcn.h>

#include "common/emulate/plugin/address_space.h"
#include "common/emulate/plugin/guest.h"
#include "common/emulate/plugin/stream.h"

enum {
    HANDLERS = 256, /* the latest are kept; 64 can be in force */
    FRAME_BYTES = 576,
    RESTORER_BYTES = 12,
};

/* GLib's GByteArray. */
struct byte_array {
    uint8_t *data;
    unsigned size;
};

/* This interface has no way to read a register, but qemu 7.2 exports what its GDB stub uses. */
static struct {
    int (*read_register)(void *cpu, struct byte_array *into, int number);
    struct byte_array *(*new_array)(void);
    void (*free_array)(struct byte_array *array);
} qemu;

struct registers {
    uint64_t pc;
    uint64_t stack;
    uint64_t argument;
    uint64_t link;
};

atomic_bool ht_handler_buckets[HT_HANDLER_BUCKETS];
static _Atomic uint64_t handlers[HANDLERS];
static atomic_uint handlers_added;

void ht_signals_start(void)
{
    qemu.read_register = dlsym(RTLD_DEFAULT, ht_guest.read_register);
    qemu.new_array = dlsym(RTLD_DEFAULT, "g_byte_array_new");
    qemu.free_array = dlsym(RTLD_DEFAULT, "g_byte_array_unref");
}

static bool is_handler(uint64_t address)
{
    for (unsigned i = HT_MIN(handlers_added, HANDLERS); i-- > 0;)
        if (handlers[i] == address)
            return true;
    return false;
}

void ht_signals_add_handler(uint64_t address)
{
    if (!qemu.read_register || is_handler(address))
        return;
    handlers[handlers_added++ % HANDLERS] = address;
    ht_handler_buckets[ht_handler_bucket(address)] = true;
}

static uint64_t read_register(int number)
{
    if (number == HT_NO_SUCH_NUMBER)
        return 0;

    void *const *cpu = dlsym(RTLD_DEFAULT, "thread_cpu");
    struct byte_array *array = qemu.new_array();
    const uint64_t value =
        qemu.read_register(*cpu, array, number) == 8 ? ht_load64(array->data) : 0;

    qemu.free_array(array);
    return value;
}

static void report_signal_return_page(uint64_t restorer)
{
    static _Atomic uint64_t known;

    if (known != restorer && ht_guest_is_anonymous(restorer))
        ht_stream_report(
            (struct ht_report){.kind = HT_REPORT_SIGNAL_RETURN_PAGE, .address = restorer}, NULL);
    known = restorer;
}

/* If `now` is a handler's entry with a frame not seen before, steps back to the state in it. */
static bool unwind_fresh_frame(struct registers *now, uint64_t *restorer)
{
    uint8_t frame[FRAME_BYTES], code[RESTORER_BYTES];
    uint64_t seen = 1;

    if (!is_handler(now->pc) || !ht_guest_read(now->stack, frame, sizeof(frame)))
        return false;

    const uint64_t link = ht_guest.link.number == HT_NO_SUCH_NUMBER ? ht_load64(frame) : now->link;
    if (!ht_guest_read(link, code, sizeof(code)) ||
        !memmem(code, sizeof(code), ht_guest.signal_return.data, ht_guest.signal_return.size))
        return false;
    /* qemu clears uc_link and nothing reads it. The mark tells a delivery from a handler that
     * loops, or that tail-calls another. */
    if (ht_load64(frame + ht_guest.uc_link_offset) ||
        !ht_guest_write(now->stack + ht_guest.uc_link_offset, &seen, sizeof(seen)))
        return false;
    *restorer = link;
    *now = (struct registers){
        .pc = ht_load64(frame + ht_guest.pc_offset),
        .stack = ht_load64(frame + ht_guest.stack.offset),
        .argument = ht_load64(frame + ht_guest.argument.offset),
        .link = ht_load64(frame + ht_guest.link.offset),
    };
    return true;
}

void ht_signals_check(uint64_t address)
{
    if (!is_handler(address))
        return;

    struct registers now = {address, read_register(ht_guest.stack.number),
                            read_register(ht_guest.argument.number),
                            read_register(ht_guest.link.number)};
    struct ht_report report = {.kind = HT_REPORT_SIGNAL};
    uint64_t restorer = 0;

    /* Signals that were pending together have stacked their frames before any handler ran. */
    for (uint64_t signal = now.argument; unwind_fresh_frame(&now, &restorer); signal = now.argument)
        report.number = (int64_t)signal;
    if (!restorer)
        return;
    report.address = now.pc;
    ht_stream_report(report, NULL);
    report_signal_return_page(restorer);
}
