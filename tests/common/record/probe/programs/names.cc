// Functions whose full names are not what a user would type.
#include <string>

volatile int total;

namespace a {
static int same(int x) { return total += x; }
}
namespace b {
static int same(int x) { return total -= x; }
}
namespace {
struct Hidden {
    int method(int x) { return total ^= x; }
};
}

template <class T> T generic(T x) { return total += static_cast<int>(x); }

std::string tagged(int x) { return std::string(1, static_cast<char>(total += x)); }

int main(int count, char **)
{
    a::same(1);
    a::same(count);
    b::same(count);
    Hidden().method(count);
    generic(count);
    generic(1.5 * count);
    tagged(count);
}
