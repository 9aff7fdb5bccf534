#include "tools/decode/views/script/data_source.h"

#include <linux/perf_event.h>
#include <stdio.h>

#include "common/base/memory.h"

/* Alternatives, joined with "or". */
struct phrase {
    FILE *out;
    bool started;
};

static void say(struct phrase *phrase, const char *word)
{
    fprintf(phrase->out, "%s%s", phrase->started ? " or " : "", word);
    phrase->started = true;
}

/* `names` is by bit; a NULL is a bit that means something else. */
static void say_bits(struct phrase *phrase, uint64_t bits, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bits >> i & 1 && names[i])
            say(phrase, names[i]);
}

/* The level and TLB fields both have HIT in bit 1 and MISS in bit 2. */
static void conclude(const struct phrase *phrase, uint64_t bits)
{
    fprintf(phrase->out, "%s%s%s", phrase->started ? "" : "N/A",
            bits & PERF_MEM_LVL_HIT ? " hit" : "", bits & PERF_MEM_LVL_MISS ? " miss" : "");
}

static void describe_level(FILE *out, union perf_mem_data_src source)
{
    static const char *const by_bit[] = {
        "N/A",
        NULL,
        NULL,
        "L1",
        "LFB/MAB",
        "L2",
        "L3",
        "Local RAM",
        "Remote RAM (1 hop)",
        "Remote RAM (2 hops)",
        "Remote Cache (1 hop)",
        "Remote Cache (2 hops)",
        "I/O",
        "Uncached",
    };
    static const char *const by_number[16] = {
        NULL, "L1",  "L2",  "L3",        "L4",      "L5",  "L6",   "L7",
        "L8", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM", "PMEM", "N/A",
    };
    static const char *const distances[8] = {
        NULL, "core, same node", "node, same socket", "socket, same board", "board",
    };
    struct phrase phrase = {out, false};

    if (source.mem_remote)
        fputs("Remote ", out);
    if (distances[source.mem_hops])
        fprintf(out, "%s ", distances[source.mem_hops]);
    else
        say_bits(&phrase, source.mem_lvl, by_bit, HT_LENGTH(by_bit));
    if (source.mem_lvl_num)
        say(&phrase, by_number[source.mem_lvl_num]);
    phrase.started |= source.mem_remote || source.mem_hops;
    conclude(&phrase, source.mem_lvl);
}

char *data_source_describe(uint64_t value)
{
    static const char *const operations[] = {"N/A", "LOAD", "STORE", "PFETCH", "EXEC"};
    static const char *const snoops[] = {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"};
    static const char *const translations[] = {"N/A", NULL, NULL, "L1", "L2", "Walker", "Fault"};
    const union perf_mem_data_src source = {.val = value};
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    struct phrase snoop = {out, false};
    struct phrase translation = {out, false};

    fprintf(out, "|OP %s|LVL ", source.mem_op ? operations[__builtin_ctz(source.mem_op)] : "No");
    describe_level(out, source);
    fputs("|SNP ", out);
    say_bits(&snoop, source.mem_snoop | (uint64_t)source.mem_snoopx << 5, snoops,
             HT_LENGTH(snoops));
    conclude(&snoop, 0);
    fputs("|TLB ", out);
    say_bits(&translation, source.mem_dtlb, translations, HT_LENGTH(translations));
    conclude(&translation, source.mem_dtlb);
    fprintf(out, "|LCK %s|BLK ",
            source.mem_lock & PERF_MEM_LOCK_NA ? "N/A"
            : source.mem_lock                  ? "Yes"
                                               : "No");
    if (!source.mem_blk || source.mem_blk & PERF_MEM_BLK_NA)
        fputs(" N/A", out);
    else
        fprintf(out, "%s%s", source.mem_blk & PERF_MEM_BLK_DATA ? " Data" : "",
                source.mem_blk & PERF_MEM_BLK_ADDR ? " Addr" : "");
    fclose(out);
    return text;
}
