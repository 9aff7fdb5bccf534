/* Usage: count-libipt TRACE IMAGE...
 * Prints how many instructions libipt's block decoder finds. Every section stays mapped with its
 * block cache, and blocks run on over direct jumps and calls, which is its fastest setting. */
#include <err.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>

#include "bench/peers/input.h"

static int check(int status, const char *what)
{
    if (status < 0)
        errx(1, "%s: %s", what, pt_errstr(pt_errcode(status)));
    return status;
}

static uint64_t count_until_error(struct pt_block_decoder *decoder, int status)
{
    uint64_t instructions = 0;

    while (status >= 0) {
        if (status & pts_event_pending) {
            struct pt_event event;

            status = pt_blk_event(decoder, &event, sizeof(event));
        } else {
            struct pt_block block;

            block.ninsn = 0;
            status = pt_blk_next(decoder, &block, sizeof(block));
            instructions += block.ninsn;
        }
    }
    return instructions;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: count-libipt TRACE IMAGE...");

    const struct ht_bytes trace = map_file(argv[1]);
    struct pt_config config;

    pt_config_init(&config);
    config.begin = (uint8_t *)trace.data;
    config.end = config.begin + trace.size;

    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
    if (!cache || !decoder)
        errx(1, "libipt cannot start");
    check(pt_iscache_set_limit(cache, UINT64_MAX), "the cache");
    for (int i = 2; i < argc; i++) {
        const struct image image = parse_image(argv[i]);
        const int section =
            check(pt_iscache_add_file(cache, image.path, image.offset, image.size, image.address),
                  argv[i]);

        check(pt_image_add_cached(pt_blk_get_image(decoder), cache, section, NULL), argv[i]);
    }

    uint64_t instructions = 0;
    for (int status; (status = pt_blk_sync_forward(decoder)) != -pte_eos;)
        instructions += count_until_error(decoder, status);
    pt_blk_free_decoder(decoder);
    pt_iscache_free(cache);
    printf("%" PRIu64 "\n", instructions);
    return 0;
}
