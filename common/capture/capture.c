#include "common/capture/capture.h"

#include "common/base/containers.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/capture/given_images.h"

static const struct ht_decode_arch *claimant(const struct ht_capture *capture)
{
    const struct ht_decode_arch *const *arch = capture->architectures;

    while (*arch && !(*arch)->claims(&capture->input, capture->facts))
        arch++;
    return *arch;
}

/* By AUXTRACE_INFO's type. */
static const char *foreign_trace_name(uint32_t type)
{
    static const char *const names[] = {
        [2] = "Intel BTS",
        [4] = "Arm SPE",
        [5] = "s390 CPU-measurement",
        [6] = "HiSilicon PTT",
    };
    return type < HT_LENGTH(names) && names[type] ? names[type] : "an unknown kind of";
}

static bool claim_recording(struct ht_capture *capture, struct ht_error *err)
{
    const struct ht_recording_facts *facts = capture->facts =
        ht_recording_facts(capture->recording);
    const char *path = capture->input.path;

    capture->arch = claimant(capture);
    if (capture->arch || !arrlenu(facts->rings))
        return true;
    if (facts->auxtrace_type)
        ht_fail(err,
                "%s holds %s trace (AUXTRACE type %u); only CoreSight and Intel PT are decoded",
                path, foreign_trace_name(facts->auxtrace_type), facts->auxtrace_type);
    else
        ht_fail(err, "%s holds trace, but no AUXTRACE_INFO record that says what kind", path);
    if (facts->samples)
        ht_warn(capture->notices, "%s", err->message);
    return facts->samples;
}

static bool open_recording(struct ht_capture *capture, struct ht_error *err)
{
    capture->recording = (capture->input.live ? ht_recording_open_live : ht_recording_open)(
        capture->input.path, capture->history, capture->images, capture->notices, err);
    return capture->recording && claim_recording(capture, err);
}

static bool open_trace(struct ht_capture *capture, struct ht_error *err)
{
    return !capture->arch || (capture->trace = capture->arch->open(capture, err));
}

static bool map_dump(struct ht_capture *capture, struct ht_error *err)
{
    const char *path = capture->input.path;

    if (!capture->arch)
        return ht_fail_usage(err, "--raw takes etm4, ete, etm3, ptm, stm or pt, not \"%s\"",
                             capture->input.raw);
    return ht_file_map_input(path, &capture->raw, err) &&
           (capture->raw.size || ht_fail(err, "%s is empty", path));
}

struct ht_capture *ht_capture_open(const struct ht_input *input,
                                   const struct ht_decode_arch *const *architectures,
                                   struct ht_notices *notices, struct ht_error *err)
{
    HT_AUTO(ht_capture_close) struct ht_capture *capture = HT_NEW(struct ht_capture);

    capture->input = *input;
    capture->notices = notices;
    capture->images = ht_images_new(&capture->input.search, notices);
    capture->history = ht_history_new();
    capture->given_space = ht_history_add_bare_space(capture->history);
    capture->architectures = architectures;
    capture->arch = claimant(capture);

    /* Given code goes first, so that a recording's mappings are cut around it. */
    const bool opened =
        ht_place_given_images(capture, err) &&
        (input->raw ? map_dump(capture, err) : capture->arch || open_recording(capture, err)) &&
        open_trace(capture, err);
    return opened ? HT_STEAL(capture) : NULL;
}

bool ht_capture_advance(struct ht_capture *capture, unsigned milliseconds, struct ht_error *err)
{
    if (capture->trace)
        capture->arch->close(HT_STEAL(capture->trace));
    return ht_recording_take(capture->recording, milliseconds, err) &&
           claim_recording(capture, err) && open_trace(capture, err);
}

void ht_capture_close(struct ht_capture *capture)
{
    if (capture->trace)
        capture->arch->close(capture->trace);
    ht_history_free(capture->history);
    ht_images_free(capture->images);
    if (capture->recording)
        ht_recording_close(capture->recording);
    ht_file_unmap(capture->raw);
    free(capture);
}
