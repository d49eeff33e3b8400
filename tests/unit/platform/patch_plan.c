/* Plans for patching a syscall site, on code assembled by hand. */
#include "platform/patch/x86_64/patch_plan.h"
#include "tests/unit/unit.h"

#define SITE 0x400000UL /* of the syscall instruction */
#define TRAMPOLINE 0x500000UL
#define ENTRY 0x123456789UL

#define MOV_EAX "\xb8\x27\0\0\0"
#define XOR_EDI "\x31\xff"
#define LEA_RSI "\x48\x8d\x35\0\1\0\0" /* 0x100(%rip) */
#define CALL "\xe8\0\0\0\0"
#define RET "\xc3"
#define NOP5 "\x0f\x1f\x44\0\0"
#define NOP8 "\x0f\x1f\x84\0\0\0\0\0"

static unsigned char code[PATCH_BYTES_BEFORE + PATCH_BYTES_AFTER];
static const struct patch_site site = {code, sizeof(code), SITE - PATCH_BYTES_BEFORE,
                                       PATCH_BYTES_BEFORE};
static struct patch_plan plan;

/* All around is push %rax, which is too short to patch, and no padding. */
static bool make(const char *before, size_t before_length, const char *after, size_t after_length)
{
    memset(code, 0x50, sizeof(code));
    unsigned char *at = mempcpy(code + site.offset - before_length, before, before_length);
    memcpy(mempcpy(at, BYTES("\x0f\x05")), after, after_length);
    return patch_plan_make(&site, TRAMPOLINE, ENTRY, &plan);
}

/* Where an instruction points that ends in a 32-bit distance, end bytes into these. */
static uint64_t target(const unsigned char *bytes, uint64_t address, size_t end)
{
    int32_t distance;
    memcpy(&distance, bytes + end - sizeof(distance), sizeof(distance));
    return address + end + distance;
}

static uint64_t trampoline_target(size_t end)
{
    return target(plan.trampoline.code, TRAMPOLINE, end);
}

static uint64_t jump_target(void)
{
    ck_assert_uint_eq(plan.edits[0].bytes[0], 0xe9);
    return target(plan.edits[0].bytes, plan.edits[0].address, JUMP_BYTES);
}

TEST(the_nearest_long_instruction_becomes_the_jump)
{
    ck_assert(make(BYTES(LEA_RSI MOV_EAX XOR_EDI), BYTES("")));
    ck_assert_uint_eq(plan.edit_count, 1);
    ck_assert_uint_eq(plan.edits[0].address, SITE - 7);
    ck_assert_uint_eq(plan.edits[0].length, 5);
    ck_assert_uint_eq(jump_target(), TRAMPOLINE);
    ck_assert_uint_eq(plan.trampoline.copied, 7);
    ck_assert_mem_eq(plan.trampoline.code, MOV_EAX XOR_EDI, 7);
}

TEST(the_trampoline_enters_the_stub_with_the_address_after_the_syscall)
{
    ck_assert(make(BYTES(MOV_EAX), BYTES("")));
    ck_assert_uint_eq(trampoline_target(5 + 7), SITE + 2);
    ck_assert_uint_eq(trampoline_target(5 + 13), TRAMPOLINE + offsetof(struct trampoline, entry));
    ck_assert_uint_eq(plan.trampoline.entry, ENTRY);
}

TEST(a_moved_operand_points_where_it_did)
{
    ck_assert(make(BYTES(LEA_RSI XOR_EDI), BYTES("")));
    ck_assert_uint_eq(trampoline_target(7), SITE - 2 + 0x100);
    ck_assert_mem_eq(plan.edits[0].bytes + JUMP_BYTES, "\xcc\xcc", 2);
}

TEST(an_immediate_after_the_operand_is_allowed_for)
{
    ck_assert(make(BYTES("\x80\x3d\0\1\0\0\x07"), BYTES(""))); /* cmpb $7, 0x100(%rip) */
    ck_assert_uint_eq(trampoline_target(6) + 1, SITE + 0x100);
    ck_assert_uint_eq(plan.trampoline.code[6], 7);
}

TEST(a_short_branch_leaves_through_an_exit)
{
    ck_assert(make(BYTES(MOV_EAX "\x74\xe0"), BYTES(""))); /* je -32 */
    size_t exit = 7 + plan.trampoline.code[6];
    ck_assert_uint_eq(plan.trampoline.code[5], 0x74);
    ck_assert_uint_eq(plan.trampoline.code[exit], 0xe9);
    ck_assert_uint_eq(trampoline_target(exit + JUMP_BYTES), SITE - 32);
}

TEST(each_short_branch_has_an_exit_of_its_own)
{
    ck_assert(make(BYTES(MOV_EAX "\x74\x10\x75\x20"), BYTES("")));
    ck_assert_uint_eq(trampoline_target(7 + plan.trampoline.code[6] + JUMP_BYTES), SITE - 2 + 0x10);
    ck_assert_uint_eq(trampoline_target(9 + plan.trampoline.code[8] + JUMP_BYTES), SITE + 0x20);
}

TEST(a_long_branch_keeps_its_target)
{
    ck_assert(make(BYTES("\x0f\x85\0\2\0\0"), BYTES(""))); /* jne +0x200 */
    ck_assert_uint_eq(trampoline_target(6), SITE + 0x200);
    ck_assert(patch_plan_move(&plan, 0x7000, 0));
    ck_assert_uint_eq(trampoline_target(6), SITE + 0x7200);
}

TEST(nothing_that_leaves_the_straight_run_is_moved)
{
    ck_assert(!make(BYTES(MOV_EAX CALL), BYTES("")));
    ck_assert(!make(BYTES(MOV_EAX RET), BYTES("")));
    ck_assert(!make(BYTES(MOV_EAX "\xff\xe0"), BYTES(""))); /* jmp *%rax */
    ck_assert(!make(BYTES(MOV_EAX "\xe2\xf0"), BYTES(""))); /* loop */
    ck_assert(!make(BYTES(MOV_EAX "\x0f\x05"), BYTES(""))); /* syscall */
    ck_assert(!make(BYTES(MOV_EAX "\x0f\x0b"), BYTES(""))); /* ud2 */
}

TEST(a_long_nop_may_never_run_so_it_is_not_the_jump)
{
    ck_assert(!make(BYTES(RET NOP5), BYTES("")));
    ck_assert(make(BYTES(MOV_EAX NOP5), BYTES("")));
    ck_assert_uint_eq(plan.edits[0].address, SITE - 10);
}

TEST(an_opcode_inside_an_immediate_is_no_instruction)
{
    ck_assert(make(BYTES("\x48\xb8\1\1\1" MOV_EAX), BYTES(""))); /* movabs */
    ck_assert_uint_eq(plan.edits[0].address, SITE - 10);
    ck_assert_uint_eq(plan.edits[0].length, 10);
}

/* Every other byte starts mov $0xb0, %al. Read from the rest, the code ends in a five-byte mov. */
TEST(code_that_reads_two_ways_is_left_alone)
{
    char before[PATCH_BYTES_BEFORE];
    memset(before, 0xb0, sizeof(before));
    memcpy(before + sizeof(before) - 5, (char[]){(char)0xb8, 0x50, 0x50, 0x50, 0x50}, 5);
    ck_assert(!make(before, sizeof(before), BYTES("")));
}

TEST(padding_after_a_return_holds_the_jump)
{
    ck_assert(make(BYTES(""), BYTES(RET NOP5 NOP8)));
    ck_assert_uint_eq(plan.edit_count, 2);
    ck_assert_uint_eq(plan.edits[0].address, SITE + 3);
    ck_assert_uint_eq(plan.edits[0].length, 13);
    ck_assert_uint_eq(jump_target(), TRAMPOLINE);
    ck_assert_uint_eq(plan.edits[1].address, SITE);
    ck_assert_mem_eq(plan.edits[1].bytes, "\xeb\x01", 2);
}

TEST(nops_that_run_or_are_too_few_are_no_padding)
{
    ck_assert(!make(BYTES(""), BYTES("\x50" NOP5 NOP8)));
    ck_assert(!make(BYTES(""), BYTES(RET NOP5 "\x50")));
    ck_assert(!make(BYTES(""), BYTES(MOV_EAX XOR_EDI XOR_EDI RET "\x90\x90\x90\x90")));
}

TEST(padding_must_lie_within_a_short_jump)
{
    for (size_t distance = 127; distance <= 128; distance++) {
        char after[PATCH_BYTES_AFTER - 2];
        memset(after, 0x50, distance);
        after[distance - 1] = RET[0];
        memset(after + distance, 0x90, sizeof(after) - distance);
        ck_assert_int_eq(make(BYTES(""), after, sizeof(after)), distance == 127);
    }
}

TEST(only_a_syscall_with_a_trampoline_in_reach_is_patched)
{
    ck_assert(make(BYTES(MOV_EAX), BYTES("")));
    ck_assert(!patch_plan_make(&site, SITE + 3 * GIB, ENTRY, &plan));
    code[site.offset + 1] = 0x34; /* sysenter */
    ck_assert(!patch_plan_make(&site, TRAMPOLINE, ENTRY, &plan));
}

TEST(a_moved_plan_is_the_plan_for_the_new_place)
{
    ck_assert(make(BYTES(LEA_RSI "\x74\xe0"), BYTES("")));
    struct patch_site moved = site;
    struct patch_plan expected;
    moved.address += 0x7000;
    ck_assert(patch_plan_make(&moved, TRAMPOLINE - 0x3000, ENTRY, &expected));
    ck_assert(patch_plan_move(&plan, 0x7000, -0x3000));
    ck_assert_mem_eq(&plan.trampoline, &expected.trampoline, sizeof(plan.trampoline));
    ck_assert_mem_eq(&plan.edits[0], &expected.edits[0], sizeof(plan.edits[0]));
    ck_assert(!patch_plan_move(&plan, 0, 3 * GIB));
}
