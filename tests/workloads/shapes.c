/* Braces and labels, which gcov and a line table count differently. */
static volatile int sink;

static void runs_off_its_end(int value)
{
    sink += value;
}

static void returns_early(int value)
{
    if (value & 1)
        return;
    sink++;
}

static int has_labels(int value)
{
    volatile char guarded[32] = {0};

    switch (value) {
    case 0:
        /* A comment between a label and its statement. */
        for (int i = 0; i < 5; i++)
            sink++;
        break;
    case 1:
    case 2: {
        sink--;
        break;
    }
    default:
        goto done;
    }
    sink = 0;
done:
    return guarded[1];
} /* has_labels */

int main(void)
{
    for (int i = 0; i < 7; i++) {
        runs_off_its_end(i);
        returns_early(has_labels(i) + i);
    }
    return 0;
}
