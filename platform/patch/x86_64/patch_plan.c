#include "patch_plan.h"

#include "platform/abi/x86_64/registers.h"

#include <capstone/capstone.h>
#include <string.h>

#define INSTRUCTION_BYTES_MAX 15
#define SHORT_JUMP_REACH 127
/* Decoding backward is a guess unless the ways of reading this far before the site all agree. */
#define AGREEMENT_BYTES TRAMPOLINE_COPIED_MAX

#define OPCODE_JUMP 0xe9
#define OPCODE_SHORT_JUMP 0xeb
#define OPCODE_BREAKPOINT 0xcc

static csh decoder;
static cs_insn *instruction;

static bool open_decoder(void)
{
    if (!instruction && cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) == CS_ERR_OK &&
        cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        instruction = cs_malloc(decoder);
    return instruction != NULL;
}

/* Fills in instruction. Returns its length, or 0. */
static size_t decode(const struct patch_site *site, size_t offset)
{
    const uint8_t *code = site->code + offset;
    size_t length = site->length - offset;
    uint64_t address = site->address + offset;
    return cs_disasm_iter(decoder, &code, &length, &address, instruction) ? instruction->size : 0;
}

/*
 * Finds where instructions start before the site. One of any 15 bytes in a row starts a real one,
 * and x86 code falls back into step quickly, so a place that every reading from those 15 passes
 * through is real. Readings that miss the site are wrong, and have no say. Returns how many
 * readings reach it; votes counts those that pass through each offset.
 */
static unsigned find_boundaries(const struct patch_site *site, unsigned char *votes)
{
    unsigned char lengths[PATCH_BYTES_BEFORE] = {0};
    unsigned readings = 0;
    for (size_t start = 0; start < INSTRUCTION_BYTES_MAX; start++) {
        size_t at = start;
        for (; at < site->offset; at += lengths[at]) {
            if (!lengths[at] && !(lengths[at] = decode(site, at)))
                break;
        }
        if (at != site->offset)
            continue;
        readings++;
        for (at = start; at < site->offset; at += lengths[at])
            votes[at]++;
    }
    return readings;
}

static bool is_conditional_jump(const unsigned char *bytes, size_t length)
{
    return (length == 2 && (bytes[0] & 0xf0) == 0x70) ||
           (length == 6 && bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
}

static bool is_movable(void)
{
    static const unsigned groups[] = {CS_GRP_JUMP, CS_GRP_CALL, CS_GRP_RET,
                                      CS_GRP_INT,  CS_GRP_IRET, CS_GRP_BRANCH_RELATIVE};
    if (is_conditional_jump(instruction->bytes, instruction->size))
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
        if (cs_insn_group(decoder, instruction, groups[i]))
            return false;
    }
    unsigned id = instruction->id;
    return id != X86_INS_SYSCALL && id != X86_INS_HLT && id != X86_INS_UD2;
}

/* Writes the distance from the end of an instruction to a target. */
static bool put_distance(unsigned char *field, uint64_t end, uint64_t target)
{
    int64_t distance = target - end;
    int32_t narrow = distance;
    memcpy(field, &narrow, sizeof(narrow));
    return narrow == distance;
}

static bool put_jump(unsigned char *bytes, uint64_t address, uint64_t target)
{
    bytes[0] = OPCODE_JUMP;
    return put_distance(bytes + 1, address + JUMP_BYTES, target);
}

static void note_distance(struct patch_plan *plan, const unsigned char *field)
{
    plan->distances[plan->distance_count++] = field - plan->trampoline.code;
}

/* Mends the copy of the decoded instruction, which now ends at moved_end. */
static bool relocate_operand(struct patch_plan *plan, unsigned char *copy, uint64_t moved_end)
{
    const cs_x86 *detail = &instruction->detail->x86;
    for (size_t i = 0; i < detail->op_count; i++) {
        const cs_x86_op *operand = &detail->operands[i];
        if (operand->type != X86_OP_MEM)
            continue;
        if (operand->mem.base == X86_REG_EIP)
            return false;
        if (operand->mem.base != X86_REG_RIP)
            continue;
        int32_t distance;
        size_t field = detail->encoding.disp_offset;
        if (field == 0 || field + sizeof(distance) > instruction->size)
            return false;
        memcpy(&distance, copy + field, sizeof(distance));
        note_distance(plan, copy + field);
        return distance == operand->mem.disp &&
               put_distance(copy + field, moved_end,
                            instruction->address + instruction->size + distance);
    }
    return true;
}

static bool build_trampoline(const struct patch_site *site, size_t first, uint64_t address,
                             struct patch_plan *plan)
{
    struct trampoline *trampoline = &plan->trampoline;
    plan->distance_count = 0;
    unsigned char *code = trampoline->code;
    size_t copied = site->offset - first;
    memset(code, OPCODE_BREAKPOINT, sizeof(trampoline->code));
    memcpy(code, site->code + first, copied);
    trampoline->copied = copied;
    trampoline->origin = site->address + first;

    size_t exit = copied + TRAMPOLINE_CALL_BYTES;
    for (size_t at = 0, length; at < copied; at += length) {
        length = decode(site, first + at);
        uint64_t end = address + at + length;
        uint64_t target = instruction->detail->x86.operands[0].imm;
        if (!is_conditional_jump(code + at, length)) {
            if (!length || !relocate_operand(plan, code + at, end))
                return false;
        } else if (length == 2) {
            if (exit + JUMP_BYTES > sizeof(trampoline->code) ||
                !put_jump(code + exit, address + exit, target))
                return false;
            code[at + 1] = address + exit - end;
            note_distance(plan, code + exit + 1);
            exit += JUMP_BYTES;
        } else {
            note_distance(plan, code + at + 2);
            if (!put_distance(code + at + 2, end, target))
                return false;
        }
    }

    /* lea after(%rip), %r11; jmp *entry(%rip) */
    static const unsigned char call[TRAMPOLINE_CALL_BYTES] = {0x4c, 0x8d, 0x1d, 0,   0,
                                                              0,    0,    0xff, 0x25};
    uint64_t after = site->address + site->offset + SYSCALL_INSTRUCTION_BYTES;
    memcpy(code + copied, call, sizeof(call));
    note_distance(plan, code + copied + 3);
    return put_distance(code + copied + 3, address + copied + 7, after) &&
           put_distance(code + copied + 9, address + copied + sizeof(call),
                        address + offsetof(struct trampoline, entry));
}

static bool add_long_jump(struct patch_plan *plan, uint64_t address, size_t length, uint64_t target)
{
    struct edit *edit = &plan->edits[plan->edit_count++];
    *edit = (struct edit){.address = address, .length = length};
    memset(edit->bytes, OPCODE_BREAKPOINT, length);
    return put_jump(edit->bytes, address, target);
}

static bool plan_from_before(const struct patch_site *site, uint64_t trampoline,
                             struct patch_plan *plan)
{
    unsigned char votes[PATCH_BYTES_BEFORE] = {0};
    if (site->offset < AGREEMENT_BYTES + INSTRUCTION_BYTES_MAX)
        return false;
    unsigned readings = find_boundaries(site, votes);
    for (size_t at = site->offset - 1; readings && at >= site->offset - AGREEMENT_BYTES; at--) {
        if (votes[at] == 0)
            continue;
        size_t length = decode(site, at);
        if (votes[at] != readings || !is_movable())
            return false;
        /* A NOP aligns a loop if code runs into it, but may be padding that never runs. */
        if (length >= JUMP_BYTES && instruction->id != X86_INS_NOP)
            return build_trampoline(site, at, trampoline, plan) &&
                   add_long_jump(plan, site->address + at, length, trampoline);
    }
    return false;
}

/* Padding is what follows a return or a jump, does nothing, and ends on a 16-byte boundary. */
static size_t find_padding(const struct patch_site *site)
{
    size_t after = site->offset + SYSCALL_INSTRUCTION_BYTES;
    size_t start = 0;
    for (size_t at = after, length; at < site->length; at += length) {
        length = decode(site, at);
        if (length == 0)
            break;
        unsigned id = instruction->id;
        if (id != X86_INS_NOP && id != X86_INS_INT3)
            start = id == X86_INS_RET || id == X86_INS_JMP ? at + length : 0;
        if ((site->address + at + length) % 16 != 0 || !start)
            continue;
        if (at + length - start >= JUMP_BYTES)
            return start - after <= SHORT_JUMP_REACH ? start : 0;
        start = 0;
    }
    return 0;
}

static bool plan_through_padding(const struct patch_site *site, uint64_t trampoline,
                                 struct patch_plan *plan)
{
    size_t padding = find_padding(site);
    if (!padding || !build_trampoline(site, site->offset, trampoline, plan) ||
        !add_long_jump(plan, site->address + padding, JUMP_BYTES, trampoline))
        return false;
    /* What is left of a long NOP is filled too, so that the code still decodes. */
    plan->edits[0].length += -(site->address + padding + JUMP_BYTES) % 16 % (16 - JUMP_BYTES + 1);
    memset(plan->edits[0].bytes + JUMP_BYTES, OPCODE_BREAKPOINT, 16 - JUMP_BYTES);
    plan->edits[plan->edit_count++] = (struct edit){
        .address = site->address + site->offset,
        .length = SYSCALL_INSTRUCTION_BYTES,
        .bytes = {OPCODE_SHORT_JUMP, padding - site->offset - SYSCALL_INSTRUCTION_BYTES},
    };
    return true;
}

bool patch_plan_make(const struct patch_site *site, uint64_t trampoline_address, uint64_t entry,
                     struct patch_plan *plan)
{
    if (site->offset > PATCH_BYTES_BEFORE ||
        site->offset + SYSCALL_INSTRUCTION_BYTES > site->length || !open_decoder() ||
        decode(site, site->offset) != SYSCALL_INSTRUCTION_BYTES ||
        instruction->id != X86_INS_SYSCALL)
        return false;
    *plan = (struct patch_plan){.trampoline.entry = entry};
    if (plan_from_before(site, trampoline_address, plan))
        return true;
    plan->edit_count = 0;
    return plan_through_padding(site, trampoline_address, plan);
}

static bool add_to_distance(unsigned char *field, int64_t change)
{
    int32_t distance;
    memcpy(&distance, field, sizeof(distance));
    return put_distance(field, 0, distance + change);
}

bool patch_plan_move(struct patch_plan *plan, int64_t site_shift, int64_t trampoline_shift)
{
    plan->trampoline.origin += site_shift;
    for (size_t i = 0; i < plan->edit_count; i++)
        plan->edits[i].address += site_shift;
    for (size_t i = 0; i < plan->distance_count; i++) {
        if (!add_to_distance(plan->trampoline.code + plan->distances[i],
                             site_shift - trampoline_shift))
            return false;
    }
    return add_to_distance(plan->edits[0].bytes + 1, trampoline_shift - site_shift);
}
