// Leaves three frames at once, by a C++ exception and by longjmp, five times each.
#include <csetjmp>
#include <cstdio>

#include "keep.h"

static std::jmp_buf landing;
static volatile int cleanups, returns;

struct guard {
    ~guard()
    {
        cleanups = cleanups + 1;
    }
};

KEEP void tidied()
{
    cleanups = cleanups + 1;
}

struct tidy {
    ~tidy()
    {
        tidied();
    }
};

KEEP void inner(bool throws)
{
    if (throws) {
        tidy held; // gcc puts both the throw and its landing pad in a cold part
        throw 7;
    }
    std::longjmp(landing, 1);
}

KEEP void middle(bool throws)
{
    inner(throws);
    returns = returns + 1;
}

KEEP void guarded()
{
    guard held;
    middle(true);
}

KEEP void unguarded()
{
    middle(false);
    returns = returns + 1;
}

KEEP void landed()
{
    returns = returns + 1;
}

int main()
{
    for (volatile int i = 0; i < 5; i = i + 1) {
        try {
            guarded();
        } catch (int) {
            landed();
        }
        if (setjmp(landing))
            landed();
        else
            unguarded();
    }
    std::printf("cleanups %d\nlanded %d\n", cleanups, returns);
}
