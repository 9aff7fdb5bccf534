#include "common/symbols/sample_stack.h"

#include "common/base/cursor.h"
#include "common/symbols/image_private.h"
#include "common/symbols/unwind_convention.h"

struct walk {
    const struct ht_history *history;
    struct ht_space space;
    const struct ht_sample *sample;
    uint32_t limit;
    struct ht_sample_stack *stack;
    const struct ht_abi *abi; /* of the latest frame that had a file, or NULL */
    bool guessed;             /* a step has gone by the frame pointer */
};

enum address_kind {
    EXACT,
    RETURN_ADDRESS,
};

static const struct ht_abi *abi_of(struct ht_image *image)
{
    const struct ht_image_file *file = ht_image_file(image);

    return file->elf ? ht_images_abi(image->images, file->machine) : image->images->recorded_abi;
}

/* False where the stack is full. */
static bool push(struct walk *walk, uint64_t address, enum address_kind kind, bool kernel)
{
    if (arrlenu(walk->stack->frames) >= walk->limit) {
        walk->stack->end = HT_STACK_LIMIT;
        return false;
    }
    if (kind == RETURN_ADDRESS && !kernel && walk->abi)
        address &= ~walk->abi->signature_mask;
    const uint64_t inside = address - (kind == RETURN_ADDRESS);
    const struct ht_region *region = ht_history_region(walk->history, walk->space, inside);
    arrput(walk->stack->frames,
           ((struct ht_stack_frame){address, region, region ? ht_region_offset(region, inside) : 0,
                                    kernel}));
    if (region && !kernel)
        walk->abi = abi_of(region->image) ?: walk->abi;
    return true;
}

static bool in_kernel(const struct ht_sample *sample)
{
    const unsigned mode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;

    return mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL;
}

static void follow_chain(struct walk *walk, bool with_user)
{
    struct ht_cursor chain = ht_cursor_over(walk->sample->callchain, "call chain", 0);
    const uint32_t kernel_limit =
        walk->sample->event->attr.sample_max_stack ?: HT_DEFAULT_MAX_STACK;
    enum address_kind kind = EXACT;
    bool kernel = in_kernel(walk->sample);

    while (chain.rest.size >= 8) {
        const uint64_t address = ht_read64(&chain);

        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            kernel = address == (uint64_t)PERF_CONTEXT_KERNEL ||
                     address == (uint64_t)PERF_CONTEXT_GUEST_KERNEL;
            kind = EXACT;
        } else if (kernel || with_user) {
            if (!push(walk, address, kind, kernel))
                return;
            kind = RETURN_ADDRESS;
        }
    }
    if (with_user && arrlenu(walk->stack->frames) >= kernel_limit)
        walk->stack->end = HT_STACK_LIMIT;
}

/* In call-stack mode the LBR holds the open calls. The newest one's target is the entry of the
 * sampled function, which stands for it where the sample was taken in the kernel. */
static void follow_branches(struct walk *walk)
{
    struct ht_cursor branches = ht_cursor_over(walk->sample->branches, "branch stack", 0);

    for (bool first = true; branches.rest.size >= sizeof(struct perf_branch_entry); first = false) {
        const uint64_t from = ht_read64(&branches);
        const uint64_t to = ht_read64(&branches);

        ht_read64(&branches);
        if ((first && !push(walk, in_kernel(walk->sample) ? to : walk->sample->ip, EXACT, false)) ||
            !push(walk, from, EXACT, false))
            return;
    }
}

static bool sampled_register(const struct ht_sample *sample, unsigned bit, uint64_t *value)
{
    const uint64_t mask = sample->event->attr.sample_regs_user;
    const uint64_t index = (uint64_t)__builtin_popcountll(mask & ((UINT64_C(1) << bit) - 1));
    const struct ht_bytes word = ht_bytes_slice(sample->user_registers, 8 * index, 8);

    if (!(mask >> bit & 1) || word.size < 8)
        return false;
    *value = ht_load64(word.data);
    return true;
}

static bool read_registers(const struct ht_sample *sample, const struct ht_abi *abi,
                           struct ht_registers *registers)
{
    uint64_t value;

    for (unsigned i = 0; i < abi->registers; i++)
        if (sampled_register(sample, abi->sample_bit[i], &value))
            ht_registers_set(registers, i, value);
    return sampled_register(sample, abi->pc_bit, &registers->pc) &&
           registers->known >> abi->stack_pointer & 1;
}

static enum ht_stack_end end_of(enum ht_step_result result, const struct ht_unwind_step *step)
{
    if (result == HT_STEP_NO_INFO)
        return HT_STACK_NO_UNWIND_INFO;
    if (result == HT_STEP_OUTERMOST)
        return HT_STACK_COMPLETE;
    return step->ran_off_stack ? HT_STACK_COPY_ENDS : HT_STACK_BAD_FRAME;
}

/* A PLT stub leaves the stack as it found it. */
static bool is_at_entry(const struct ht_stack_frame *frame)
{
    const struct ht_symbol *symbol = ht_image_symbol(frame->region->image, frame->offset);

    return symbol && symbol->name[0] != '.' && !strstr(symbol->name, ".cold") &&
           (symbol->plt || symbol->offset == frame->offset);
}

static bool returns_to_code(const struct walk *walk, const struct ht_unwind_step *step)
{
    return ht_history_region(walk->history, walk->space,
                             (step->caller.pc & ~step->abi->signature_mask) - 1);
}

static enum ht_step_result step_out(struct walk *walk, const struct ht_stack_frame *frame,
                                    enum address_kind kind, struct ht_unwind_step *step)
{
    struct ht_image *image = frame->region->image;
    enum ht_step_result result =
        ht_step_out_of_signal(step, ht_image_code(image, frame->offset + (kind == RETURN_ADDRESS)));

    if (result == HT_STEP_NO_INFO && step->callee.known >> step->abi->stack_pointer & 1)
        result = ht_unwind_step(image, step);
    if (result != HT_STEP_NO_INFO)
        return result;
    const bool exact = kind == EXACT && is_at_entry(frame);
    result = exact ? ht_step_out_of_entry(step) : ht_step_by_frame_pointer(step);
    if (result != HT_STEP_DONE || !returns_to_code(walk, step))
        return HT_STEP_NO_INFO;
    walk->guessed |= !exact;
    return result;
}

static enum ht_stack_end unwind(struct walk *walk, const struct ht_abi *abi)
{
    struct ht_registers registers = {0};
    enum address_kind kind = EXACT;

    if (!abi || !read_registers(walk->sample, abi, &registers))
        return HT_STACK_UNSUPPORTED;
    const uint64_t stack_address = registers.values[abi->stack_pointer];
    while (push(walk, registers.pc, kind, false)) {
        struct ht_stack_frame *frame = &arrlast(walk->stack->frames);
        struct ht_unwind_step step = {abi, walk->sample->user_stack, stack_address,
                                      .callee = registers};

        if (!frame->region || ht_image_problem(frame->region->image))
            return HT_STACK_MISSING_CODE;
        if (!ht_image_address(frame->region->image, frame->offset, &step.callee.pc))
            return HT_STACK_NO_UNWIND_INFO;
        if (ht_image_file(frame->region->image)->machine != abi->elf_machine)
            return HT_STACK_UNSUPPORTED;
        const enum ht_step_result result = step_out(walk, frame, kind, &step);
        if (result != HT_STEP_DONE)
            return end_of(result, &step);
        if (!step.caller.pc)
            return HT_STACK_COMPLETE;
        if ((step.caller.pc & ~abi->signature_mask) == frame->address &&
            step.caller.values[abi->stack_pointer] == registers.values[abi->stack_pointer])
            return HT_STACK_BAD_FRAME;
        /* No call precedes a signal trampoline: the handler returns to its first instruction. */
        frame->offset += step.interrupted && kind == RETURN_ADDRESS;
        registers = step.caller;
        kind = step.interrupted ? EXACT : RETURN_ADDRESS;
    }
    return HT_STACK_LIMIT;
}

/* By the recording's word for it, or else by the file that was sampled. */
static const struct ht_abi *sampled_abi(const struct walk *walk)
{
    const struct ht_region *region =
        ht_history_region(walk->history, walk->space, walk->sample->ip);

    return region ? region->image->images->recorded_abi ?: abi_of(region->image) : NULL;
}

void ht_sample_stack(const struct ht_history *history, const struct ht_sample *sample,
                     uint32_t max_stack, struct ht_sample_stack *stack)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    const bool dwarf = sample->user_registers.size && attr->sample_type & PERF_SAMPLE_STACK_USER;
    const bool lbr =
        sample->branches.size && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
    uint64_t until;
    struct walk walk = {
        .history = history,
        .space = ht_history_space(history, sample->thread.pid, sample->time, &until),
        .sample = sample,
        .limit = max_stack ?: attr->sample_max_stack ?: HT_DEFAULT_MAX_STACK,
        .stack = stack,
    };

    if (attr->sample_max_stack)
        walk.limit = HT_MIN(walk.limit, attr->sample_max_stack);
    if (stack->frames)
        stbds_header(stack->frames)->length = 0;
    stack->end = HT_STACK_COMPLETE;
    follow_chain(&walk, !dwarf && !lbr);
    if (!arrlenu(stack->frames) && in_kernel(sample))
        push(&walk, sample->ip, EXACT, true);
    if (dwarf)
        stack->end = unwind(&walk, walk.abi = sampled_abi(&walk));
    else if (lbr)
        follow_branches(&walk);
    if (walk.guessed && stack->end != HT_STACK_LIMIT && stack->end != HT_STACK_COPY_ENDS)
        stack->end = HT_STACK_GUESSED;
    if (!arrlenu(stack->frames))
        push(&walk, sample->ip, EXACT, false);
}

const char *ht_stack_end_reason(enum ht_stack_end end)
{
    static const char *const reasons[] = {
        [HT_STACK_COMPLETE] = NULL,
        [HT_STACK_LIMIT] = "it reached max-stack",
        [HT_STACK_COPY_ENDS] = "it is deeper than the copy of the stack; record more with "
                               "--call-graph dwarf,SIZE",
        [HT_STACK_MISSING_CODE] = "the file of its last frame is missing; give it with --binaries "
                                  "DIR or --symfs DIR",
        [HT_STACK_NO_UNWIND_INFO] = "its last frame has no unwind information; build that code "
                                    "with -fasynchronous-unwind-tables, or give its debug file",
        [HT_STACK_GUESSED] = "a frame has no unwind information and was passed by its frame "
                             "pointer, so a caller may be missing; build that code with "
                             "-fasynchronous-unwind-tables",
        [HT_STACK_BAD_FRAME] = "the unwind information of its last frame does not fit the stack",
        [HT_STACK_UNSUPPORTED] = "only 64-bit Arm and x86 processes are unwound, from samples "
                                 "that hold their registers",
    };

    return reasons[end];
}
