/* Says that it is waiting, and ends when its input does. */
#include <stdio.h>

int main(void)
{
    puts("waiting");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    puts("done");
    return 0;
}
