#include "tools/decode/losses.h"

#include <inttypes.h>

#include "common/base/text.h"

enum {
    MOST_PLACES = 8
};

static const struct {
    const char *cause;
    const char *remedy;
} explanations[HT_GAP_CAUSES] = {
    [HT_GAP_OVERFLOW] = {"overflow: the trace unit made packets faster than it could send them",
                         "record less: use --filter, or turn cycle counts off"},
    [HT_GAP_TRUNCATED] = {"truncated: a buffer wrapped or filled, or the file is cut",
                          "record with a larger ring (-m,SIZE), a larger sink or --filter"},
    [HT_GAP_MISSING_CODE] = {"missing code: the trace leads to addresses whose code is not here",
                             "say where it is with --symfs, --binaries, --vmlinux or --image"},
    [HT_GAP_CODE_MISMATCH] = {"code mismatch: the code given is not the code that ran",
                              "counts in that code are unreliable; give the exact build, at its "
                              "address (for a kernel, record with --kcore)"},
    [HT_GAP_BAD_PACKET] =
        {"bad packet: the trace is damaged, or is not the kind it was taken for",
         "decoding went on at the next sync point; \"decode packets\" shows where"},
};

static void print_place(FILE *out, const struct ht_gap_place *place)
{
    const char *problem = place->image ? ht_image_problem(place->image) : NULL;

    fprintf(out, "\n  %s, at %#" PRIx64,
            place->image ? ht_image_name(place->image) : "nothing is mapped", place->lowest);
    if (place->highest != place->lowest)
        fprintf(out, " to %#" PRIx64, place->highest);
    if (problem)
        fprintf(out, ": %s", problem);
    else if (place->image && place->cause == HT_GAP_MISSING_CODE)
        fputs(": the file has no valid instruction there", out);
}

static char *describe_gaps(const struct ht_capture *capture, const struct ht_totals *totals,
                           enum ht_gap cause)
{
    char *text = NULL;
    size_t size = 0;
    size_t places = 0;
    FILE *out = open_memstream(&text, &size);

    fprintf(out, "%s (%s gap%s)", explanations[cause].cause, ht_count(totals->gaps[cause]).text,
            totals->gaps[cause] == 1 ? "" : "s");
    for (size_t i = 0; i < arrlenu(totals->places); i++)
        if (totals->places[i].cause == cause && places++ < MOST_PLACES)
            print_place(out, &totals->places[i]);
    if (places > MOST_PLACES)
        fprintf(out, "\n  and %zu more files, which \"decode summary --json\" lists",
                places - MOST_PLACES);
    if (cause == HT_GAP_TRUNCATED && totals->skipped_bytes)
        fprintf(out, "\n  %.0f%% of the trace that was kept lies after a sync point, and decoded",
                100 * losses_decoded_share(capture, totals));
    const bool cut = cause == HT_GAP_TRUNCATED && capture->facts && capture->facts->cut_short;
    fprintf(out, "\n  %s%s",
            cut ? "this file ends early: copy it again, if there is a whole one; for other such "
                  "gaps,\n  "
                : "",
            explanations[cause].remedy);
    fclose(out);
    return text;
}

double losses_decoded_share(const struct ht_capture *capture, const struct ht_totals *totals)
{
    const uint64_t bytes = capture->trace ? capture->trace->bytes : 0;

    return bytes > totals->skipped_bytes ? 1 - (double)totals->skipped_bytes / (double)bytes : 0;
}

char **losses_describe(const struct ht_capture *capture, const struct ht_totals *totals)
{
    const struct ht_recording_facts *facts = capture->facts;
    char **paragraphs = NULL;

    for (enum ht_gap cause = 0; cause < (enum ht_gap)HT_GAP_CAUSES; cause++)
        if (totals->gaps[cause])
            arrput(paragraphs, describe_gaps(capture, totals, cause));
    if (totals->unknown_path)
        arrput(paragraphs,
               ht_format("unknown path: %s more instructions ran, and the trace does not "
                         "say which",
                         ht_count(totals->unknown_path).text));
    if (facts && facts->lost_samples)
        arrput(paragraphs, ht_format("lost samples: the kernel dropped %s\n  sample less often",
                                     ht_count(facts->lost_samples).text));
    if (facts && facts->lost_records)
        arrput(paragraphs,
               ht_format("lost records: the kernel dropped %s, so samples, mappings or "
                         "thread switches may be missing\n  record with a larger ring (-m)",
                         ht_count(facts->lost_records).text));
    return paragraphs;
}

void losses_free(char **paragraphs)
{
    for (size_t i = 0; i < arrlenu(paragraphs); i++)
        free(paragraphs[i]);
    arrfree(paragraphs);
}
