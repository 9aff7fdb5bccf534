/* A program without a C library, whose trace is small enough to be a seed. */
static volatile unsigned long sum;

__attribute__((noinline)) static void add(unsigned long value)
{
    sum += value & 1 ? value : 2;
}

__attribute__((noinline)) static void twice(unsigned long value)
{
    add(value);
    add(value + sum);
}

void _start(void);

void _start(void)
{
    static void (*volatile steps[])(unsigned long) = {add, twice};

    for (unsigned long i = 0; i < 150; i++)
        steps[i % 3 == 0](i);
#ifdef __aarch64__
    __asm__("mov x0, #0; mov x8, #94; svc 0");
#else
    __asm__("xor %edi, %edi; mov $231, %eax; syscall");
#endif
}
