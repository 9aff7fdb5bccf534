#include <unistd.h>

#include "common/base/text.h"
#include "tools/architectures/architectures.h"
#include "tools/console/console.h"
#include "tools/decode/losses.h"
#include "tools/decode/progress.h"
#include "tools/decode/view.h"

const struct ht_decode_arch *job_architecture(uint16_t elf_machine)
{
    const struct ht_decode_arch *const *arch = known_architectures;

    while (*arch && (*arch)->elf_machine != elf_machine)
        arch++;
    return *arch;
}

struct ht_capture *job_open(struct job *job, const char *path, struct ht_error *err)
{
    struct ht_input input = job->input;

    input.path = path;
    input.search.abis = known_abis;
    struct ht_capture *capture = ht_capture_open(&input, known_architectures, job->notices, err);
    if (capture && capture->facts && capture->facts->emulated)
        console_say(
            "%s is emulated: the path is the program's own, but its times and cycles are not",
            path);
    if (capture && capture->facts && capture->facts->drains_per_second)
        console_say(
            "%s is statistical: it holds what a small sink had, %u times a second, so counts are "
            "shares and not totals",
            path, capture->facts->drains_per_second);
    return capture;
}

static uint64_t decoded(const struct ht_totals *totals)
{
    return totals->instructions + totals->samples + totals->messages;
}

bool job_decode(struct job *job, struct ht_capture *capture, const struct ht_consumer *consumer,
                struct ht_totals *totals, struct ht_error *err)
{
    struct ht_run_options options = job->run;
    HT_AUTO_TOTALS struct ht_totals own = {0};

    /* A bar would be torn by output that streams to the same terminal. */
    if (isatty(STDERR_FILENO) && !((consumer->flow || job->input.live) && isatty(STDOUT_FILENO)))
        options.progress = progress_show;
    progress_start();
    const bool ran = ht_run(capture, &options, consumer, &own, err);
    progress_clear();

    for (size_t cause = 0; cause < HT_GAP_CAUSES; cause++)
        job->gaps += own.gaps[cause];
    ht_totals_absorb(totals, &own);
    return ran;
}

static bool explain_nothing(const struct job *job, const struct ht_capture *capture, char **losses,
                            struct ht_error *err)
{
    const char *path = capture->input.path;
    const bool has_trace = capture->trace && capture->trace->bytes;

    if (has_trace)
        ht_fail(err, "nothing decoded from the %s of %s trace in %s",
                ht_size(capture->trace->bytes).text, capture->trace->protocol, path);
    else if (capture->facts && capture->facts->samples)
        ht_fail(err, "no sample of %s is shown", path);
    else
        ht_fail(err, "%s holds no trace and no samples", path);
    for (size_t i = 0; i < arrlenu(losses); i++)
        ht_fail_more(err, "%s", losses[i]);
    if (ht_selection_is_partial(&job->run.selection))
        return ht_fail_more(err,
                            "perhaps nothing lies within --time, --tid and --cpu; trace without "
                            "thread IDs or CPU numbers never does");
    if (capture->trace && capture->arch->explain)
        capture->arch->explain(capture->trace, err);
    return false;
}

bool job_judge(const struct job *job, const struct ht_capture *capture,
               const struct ht_totals *totals, bool warn_of_losses, struct ht_error *err)
{
    HT_AUTO(losses_free) char **losses = losses_describe(capture, totals);

    if (!decoded(totals))
        return explain_nothing(job, capture, losses, err);
    for (size_t i = 0; warn_of_losses && i < arrlenu(losses); i++)
        ht_warn(job->notices, "%s%s%s", arrlenu(job->paths) > 1 ? capture->input.path : "",
                arrlenu(job->paths) > 1 ? ": " : "", losses[i]);
    return true;
}

bool job_run(struct job *job, struct ht_capture *capture, const struct ht_consumer *consumer,
             struct ht_totals *totals, struct ht_error *err)
{
    HT_AUTO_TOTALS struct ht_totals own = {0};
    struct ht_consumer adjusted = *consumer;

    adjusted.count_loosely |= !totals;
    if (!job_decode(job, capture, &adjusted, &own, err) ||
        !job_judge(job, capture, &own, true, err))
        return false;
    if (totals)
        ht_totals_absorb(totals, &own);
    return true;
}
