/* Random programs take random paths, and each engine must find them again. */
#include <inttypes.h>

#include "common/base/containers.h"
#include "tests/arm64/decode/etm_builder.h"
#include "tests/support/unit.h"

enum {
    PROGRAM_WORDS = 600,
    HARDWARE_STACK = 3,
    SEGMENT_BYTES = 64 * 1024,
};

enum option {
    RETURN_STACK = 1 << 0,
    TIMING = 1 << 1,
    BROADCAST = 1 << 2,
    SPECULATION = 1 << 3,
};

struct machine {
    unsigned short seed[3];
    unsigned options;
    uint32_t code[PROGRAM_WORDS];
    size_t targets[PROGRAM_WORDS];
    size_t pc;
    size_t *calls;    /* a vector */
    size_t *hardware; /* the trace unit's return stack, a vector */
    char *atoms;      /* not yet written, a vector */
    unsigned uncommitted;
    bool predicted; /* the last branch's target was left out */
    uint64_t time;
    size_t next_sync;
    struct etm_builder trace;
    FILE *path;
};

static size_t below(struct machine *machine, size_t limit)
{
    return (size_t)nrand48(machine->seed) % limit;
}

static uint64_t address_of(size_t word)
{
    return ETM_CODE + 4 * word;
}

static void write_program(struct machine *machine)
{
    for (size_t i = 0; i < PROGRAM_WORDS; i++) {
        const size_t target = machine->targets[i] = below(machine, PROGRAM_WORDS);
        const uint32_t choices[] = {
            A64_NOP,
            A64_NOP,
            A64_NOP,
            A64_B_NE(target - i),
            A64_B_NE(target - i),
            A64_B(target - i),
            A64_BL(target - i),
            A64_RET,
            A64_BLR,
            below(machine, 8) ? A64_BR : A64_ISB,
            below(machine, 8) ? A64_B_NE(target - i) : A64_SVC,
        };
        machine->code[i] =
            i + 1 < PROGRAM_WORDS ? choices[below(machine, HT_LENGTH(choices))] : A64_BR;
    }
}

/* Writes the atoms so far, so that another packet can follow. */
static struct etm_builder *trace_of(struct machine *machine)
{
    if (machine->atoms)
        etm_add(&machine->trace, "%.*s", (int)arrlen(machine->atoms), machine->atoms);
    arrfree(machine->atoms);
    return &machine->trace;
}

static void commit(struct machine *machine)
{
    if (machine->options & SPECULATION && machine->uncommitted)
        etm_add(trace_of(machine), "2d%02x", machine->uncommitted);
    machine->uncommitted = 0;
}

static void add_atom(struct machine *machine, bool taken)
{
    const bool guessed_wrong = machine->options & SPECULATION && !below(machine, 4);

    arrput(machine->atoms, taken != guessed_wrong ? 'E' : 'N');
    if (guessed_wrong)
        etm_add(trace_of(machine), "to:9000 ENE to:9400 2f03");
    machine->uncommitted++;
    machine->predicted = false;
}

static void resync(struct machine *machine)
{
    commit(machine);
    etm_add(trace_of(machine), "sync");
    arrfree(machine->hardware);
    machine->next_sync = arrlenu(machine->trace.bytes) + 300 + below(machine, 4000);
}

static void take_exception(struct machine *machine, unsigned type)
{
    etm_add(trace_of(machine), "exception:%x to:%" PRIx64, type, address_of(machine->pc));
    machine->uncommitted++;
    if (below(machine, 2)) {
        machine->pc = below(machine, PROGRAM_WORDS);
        etm_add(&machine->trace, "to:%" PRIx64, address_of(machine->pc));
    } else {
        etm_add(&machine->trace, "on at:%" PRIx64, address_of(machine->pc));
        arrfree(machine->hardware);
    }
}

static void branch(struct machine *machine, uint32_t word, size_t at)
{
    const bool indirect = word == A64_RET || word == A64_BR || word == A64_BLR;
    const bool calls = word == A64_BLR || word >> 26 == 0x25;
    const bool taken = word >> 24 != 0x54 || below(machine, 3);
    /* The address that a sync point owes may come after an atom. */
    const bool syncs = arrlenu(machine->trace.bytes) >= machine->next_sync && !machine->predicted;
    const bool syncs_first = syncs && below(machine, 2);

    if (syncs_first)
        resync(machine);
    add_atom(machine, taken);
    if (taken && word != A64_ISB)
        machine->pc = !indirect                                    ? machine->targets[at]
                      : word == A64_RET && arrlenu(machine->calls) ? arrpop(machine->calls)
                                                                   : below(machine, PROGRAM_WORDS);
    machine->predicted = machine->options & RETURN_STACK && indirect && !calls && !syncs &&
                         arrlenu(machine->hardware) && arrlast(machine->hardware) == machine->pc;
    if (machine->predicted)
        (void)arrpop(machine->hardware);
    if (calls) {
        arrput(machine->calls, at + 1);
        arrput(machine->hardware, at + 1);
    }
    if (arrlenu(machine->hardware) > HARDWARE_STACK)
        arrdel(machine->hardware, 0);
    if (syncs && !syncs_first)
        resync(machine);
    if (syncs) {
        etm_add(trace_of(machine), "at:%" PRIx64, address_of(machine->pc));
        arrfree(machine->hardware);
    } else if (!machine->predicted && (indirect || (taken && machine->options & BROADCAST))) {
        etm_add(trace_of(machine), "to:%" PRIx64, address_of(machine->pc));
    }
}

/* False where the instruction leaves no trace of its own. */
static bool execute(struct machine *machine)
{
    const size_t at = machine->pc++;
    const uint32_t word = machine->code[at];

    fprintf(machine->path, "%" PRIx64 " ", address_of(at));
    if (word != A64_NOP && word != A64_SVC)
        branch(machine, word, at);
    if (word == A64_SVC || !below(machine, 300))
        take_exception(machine, word == A64_SVC ? 2 : 14);
    if (machine->options & TIMING && !below(machine, 20))
        etm_add(trace_of(machine), "cycles:%zx", below(machine, 5000));
    if (machine->options & TIMING && !below(machine, 40))
        etm_add(trace_of(machine), "time:%" PRIx64, machine->time += below(machine, 1000));
    if (machine->uncommitted > 10)
        commit(machine);
    return word != A64_NOP;
}

static void check(unsigned short seed, unsigned options, size_t bytes)
{
    struct machine machine = {{seed, (unsigned short)options, 1}, options, .time = 1 << 21};
    HT_AUTO_FREE char *path = NULL;
    size_t size = 0;

    machine.path = open_memstream(&path, &size);
    write_program(&machine);
    resync(&machine);
    etm_add(&machine.trace, "on at:%x", ETM_CODE);
    while (!execute(&machine) || arrlenu(machine.trace.bytes) < bytes)
        continue;
    commit(&machine);
    fclose(machine.path);
    path[size - 1] = '\0';

    HT_AUTO_FREE char *registers =
        ht_format("TRCCONFIGR=%#x TRCIDR8=%d", options & RETURN_STACK ? 0x1810 : 0x810,
                  options & SPECULATION ? 32 : 0);
    for (unsigned run = 0; run < 3; run++) {
        const struct etm_decoding decoding = {seed % 2 ? "etm4" : "ete",
                                              registers,
                                              {(const uint8_t *)machine.code, sizeof(machine.code)},
                                              run ? HT_CHOOSE_VERIFY : HT_CHOOSE_AUTO,
                                              .jobs = run + 1,
                                              .timed = run == 2,
                                              .only_gaps = true};
        HT_AUTO_FREE char *flow = etm_decode(&decoding, trace_of(&machine));
        size_t same = 0;
        while (flow[same] && flow[same] == path[same])
            same++;
        if (flow[same] != path[same])
            fail_msg("seed %u, options %u, run %u, at %zu: \"%.300s\", not \"%.60s\"", seed,
                     options, run, same, flow + same, path + same);
    }
    arrfree(machine.trace.bytes);
    arrfree(machine.calls);
    arrfree(machine.hardware);
}

TEST(short_paths_with_every_option)
{
    for (unsigned short seed = 0; seed < 4; seed++)
        for (unsigned options = 0; options < 2 * SPECULATION; options++)
            check(seed, options, 3000);
}

TEST(paths_that_cross_segments)
{
    check(1, 0, 3 * SEGMENT_BYTES);
    check(2, RETURN_STACK | TIMING, 3 * SEGMENT_BYTES);
    check(3, SPECULATION | TIMING, 2 * SEGMENT_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_paths_with_every_option),
        cmocka_unit_test(paths_that_cross_segments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
