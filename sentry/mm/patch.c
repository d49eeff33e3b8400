/*
 * Patching a process's code. All the plans that its file has are applied together, once the traps
 * that they would have saved have cost about as much. Only private code that is still as its file
 * has it is patched: a compiler may rewrite anything else. If anything fails, the sites trap on.
 */
#include "areas.h"
#include "sites.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define CODE (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)
#define REACH GIB /* well within a jump's, so that the site's operands are in reach too */
/* Changing part of a host mapping splits it for good, which makes every fork slower. */
#define WHOLE_AREA_BYTES_MAX (4 * MIB)

#define PLANS_AT_ONCE (TRAMPOLINE_CHUNK_BYTES / sizeof(struct trampoline))
/* What a batch costs, in traps: the host calls, and then a copied page for every few plans. */
#define TRAPS_PER_BATCH 8
#define PLANS_PER_TRAP 4
#define CALLS_OF_A_LONG_RUN 500
#define LARGE_PROGRAM_BYTES (16 * MIB)
#define SURVEY_PERIOD 64
#define SURVEYED_TRAPS 256

static bool is_near(guest_address a, guest_address b)
{
    return (a > b ? a - b : b - a) < REACH;
}

static struct trampoline_chunk *find_chunk(struct mm *mm, guest_address site)
{
    for (unsigned i = 0; i < mm->patches.count; i++) {
        struct trampoline_chunk *chunk = &mm->patches.chunks[i];
        const struct area *area = mm_find(mm, chunk->address);
        if (chunk->used < TRAMPOLINE_CHUNK_BYTES && is_near(chunk->address, site) && area &&
            !area->file && mm_covers(mm, chunk->address, TRAMPOLINE_CHUNK_BYTES, CODE))
            return chunk;
    }
    return NULL;
}

/* The highest free chunk that ends at or below top. */
static guest_address gap_below(struct mm *mm, guest_address top, guest_address site)
{
    while (top >= MM_LOWEST_ADDRESS + TRAMPOLINE_CHUNK_BYTES && is_near(top, site)) {
        guest_address start = top - TRAMPOLINE_CHUNK_BYTES;
        const struct area *area = mm_find(mm, start);
        if (!area || area->start >= top)
            return range_meets_stub(start, TRAMPOLINE_CHUNK_BYTES) ? 0 : start;
        top = area->start;
    }
    return 0;
}

/* Above the vDSO if that is near, since the host never maps there: the guest's gaps stay free. */
static guest_address place_chunk(struct mm *mm, guest_address site)
{
    guest_address address = gap_below(mm, template_facts.vdso + 2 * MIB, site);
    return address ? address : gap_below(mm, page_down(site), site);
}

struct changes {
    struct trampoline trampolines[PLANS_AT_ONCE];
    struct edit edits[2 * PLANS_AT_ONCE];
    size_t trampoline_count, edit_count;
    guest_address lowest, highest;
};

static void add_plan(struct changes *changes, const struct area *area,
                     const struct site_plan *known, guest_address trampolines)
{
    struct patch_plan plan = known->patch;
    guest_address trampoline = trampolines + changes->trampoline_count * sizeof(plan.trampoline);
    guest_address site = area->start + (known->offset - area->offset);
    if (!patch_plan_move(&plan, (int64_t)(site - known->offset),
                         (int64_t)(trampoline - known->offset)))
        return;
    guest_address lowest = MIN(site, plan.edits[0].address);
    guest_address highest =
        MAX(site + SYSCALL_INSTRUCTION_BYTES, plan.edits[0].address + plan.edits[0].length);
    if (lowest < area->start || highest > area->end)
        return;
    changes->trampolines[changes->trampoline_count++] = plan.trampoline;
    memcpy(changes->edits + changes->edit_count, plan.edits, plan.edit_count * sizeof(*plan.edits));
    changes->edit_count += plan.edit_count;
    changes->lowest = MIN(changes->lowest, page_down(lowest));
    changes->highest = MAX(changes->highest, page_up(highest));
}

static bool write_changes(struct mm *mm, const struct changes *changes,
                          const struct trampoline_chunk *chunk)
{
    struct batch batch;
    batch_begin(&batch);
    batch.flags = BATCH_PATCH | BATCH_IF_UNCHANGED;
    if (chunk->used) {
        batch_add(&batch, SYS_mprotect, chunk->address, TRAMPOLINE_CHUNK_BYTES, DATA, 0, 0, 0);
    } else {
        batch_add(&batch, SYS_mmap, chunk->address, TRAMPOLINE_CHUNK_BYTES, DATA,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        batch_add(&batch, STEP_TRAMPOLINES, chunk->address, 0, 0, 0, 0, 0);
    }
    batch_copy(&batch, chunk->address + chunk->used, changes->trampolines,
               changes->trampoline_count * sizeof(struct trampoline));
    batch_add(&batch, SYS_mprotect, chunk->address, TRAMPOLINE_CHUNK_BYTES, CODE, 0, 0, 0);
    uint64_t length = changes->highest - changes->lowest;
    batch_add(&batch, SYS_mprotect, changes->lowest, length, DATA, 0, 0, 0);
    batch_scatter(&batch, changes->edits, changes->edit_count);
    batch_add(&batch, SYS_mprotect, changes->lowest, length, CODE, 0, 0, 0);
    mm->patching = (struct range){changes->lowest, changes->highest};
    int64_t result = mm_run_locked(mm, &batch, NULL);
    mm->patching = (struct range){0};
    return result == 0;
}

static struct area *find_code(struct mm *mm, guest_address address)
{
    struct area *area = mm_find(mm, address);
    bool is_plain = area && area->start <= address && area->file && area->protection == CODE &&
                    !(area->flags & (AREA_SHARED | AREA_WRITTEN)) && area->file->dentry &&
                    S_ISREG(area->file->node->attributes.mode);
    return is_plain ? area : NULL;
}

static void apply_plans(struct mm *mm, guest_address address)
{
    struct area *area = find_code(mm, address);
    const struct file_sites *known = area ? sites_of(area->file) : NULL;
    struct trampoline_chunk *chunk = find_chunk(mm, address);
    struct trampoline_chunk fresh = {0};
    if (!known || area->patched >= known->plan_count)
        return;
    area->traps = 0;
    if (!chunk && mm->patches.count < TRAMPOLINE_CHUNKS_MAX)
        fresh.address = place_chunk(mm, address);
    if (!chunk && !fresh.address)
        return;
    chunk = chunk ? chunk : &fresh;

    struct changes changes;
    changes.trampoline_count = changes.edit_count = 0;
    bool whole = area->end - area->start <= WHOLE_AREA_BYTES_MAX;
    changes.lowest = whole ? area->start : area->end;
    changes.highest = whole ? area->end : area->start;
    size_t room = (TRAMPOLINE_CHUNK_BYTES - chunk->used) / sizeof(struct trampoline);
    size_t next = area->patched;
    while (next < known->plan_count && changes.trampoline_count < room)
        add_plan(&changes, area, &known->plans[next++], chunk->address + chunk->used);
    if (changes.trampoline_count && !write_changes(mm, &changes, chunk))
        return;
    chunk->used += changes.trampoline_count * sizeof(struct trampoline);
    if (fresh.used)
        mm->patches.chunks[mm->patches.count++] = fresh;
    area = find_code(mm, address);
    if (area)
        area->patched = next;
}

void mm_patch_known_sites(struct mm *mm, guest_address address)
{
    sleep_lock_take(&mm->lock);
    mm_catch_up(mm);
    apply_plans(mm, address);
    sleep_lock_release(&mm->lock);
}

static bool is_large(const struct file *program)
{
    return program && (uint64_t)program->node->attributes.size >= LARGE_PROGRAM_BYTES;
}

void mm_begin_counting_traps(struct mm *mm, const struct file *program)
{
    /* Now and then a process shows all its sites, even those that it uses once and serves alone. */
    static unsigned programs;
    if (programs++ % SURVEY_PERIOD < TRAPS_BEFORE_PATCH || is_large(program))
        mm->space->shared_area->traps_to_report = SURVEYED_TRAPS;
}

void mm_note_traps(struct mm *mm, guest_address address, unsigned count)
{
    guest_address site = address - SYSCALL_INSTRUCTION_BYTES;
    struct area *area = find_code(mm, site);
    struct file_sites *known = area ? sites_of(area->file) : NULL;
    if (!known)
        return;
    /* A thread that has been at work for long, or a runtime such as Node, will probably be back. */
    if (thread_current()->slot->call_count > CALLS_OF_A_LONG_RUN)
        count *= TRAPS_BEFORE_PATCH;
    else if (is_large(mm->program))
        count *= 2;
    int plan = sites_note_traps(known, area->file, area->offset + (site - area->start), count);
    if (plan < area->patched)
        return;
    area->traps += count * (is_large(mm->program) ? TRAPS_PER_BATCH / 2 : 1);
    if (area->traps >= TRAPS_PER_BATCH + (known->plan_count - area->patched) / PLANS_PER_TRAP)
        mm_patch_known_sites(mm, site);
}
