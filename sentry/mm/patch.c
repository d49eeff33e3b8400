/*
 * Patching a site that keeps trapping. Only private, read-only code from a file is patched: a
 * compiler may rewrite anything else. Whatever goes wrong, the site simply traps on.
 */
#include "areas.h"
#include "platform/x86_64/patch_plan.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#define CODE (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)
#define REACH GIB /* well within a jump's, so that the site's operands are in reach too */
/* Changing part of a host mapping splits it for good, which makes every fork slower. */
#define WHOLE_AREA_BYTES_MAX (4 * MIB)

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

static bool make_plan(const struct area *area, guest_address site, guest_address trampoline,
                      struct patch_plan *plan)
{
    unsigned char code[PATCH_BYTES_BEFORE + PATCH_BYTES_AFTER];
    guest_address start = site - MIN(site - area->start, PATCH_BYTES_BEFORE);
    size_t length = MIN(area->end, site + PATCH_BYTES_AFTER) - start;
    return guest_read(code, start, length) == 0 &&
           patch_plan_make(&(struct patch_site){code, length, start, site - start}, trampoline,
                           template_facts.patched_entry, plan);
}

static void add_edits(struct batch *batch, const struct area *area, const struct patch_plan *plan)
{
    guest_address start = area->start;
    guest_address end = area->end;
    if (end - start > WHOLE_AREA_BYTES_MAX) {
        start = page_down(plan->edits[plan->edit_count - 1].address);
        end = page_up(plan->edits[0].address + plan->edits[0].length);
    }
    batch_add(batch, SYS_mprotect, start, end - start, DATA, 0, 0, 0);
    for (size_t i = 0; i < plan->edit_count; i++)
        batch_copy(batch, plan->edits[i].address, plan->edits[i].bytes, plan->edits[i].length);
    batch_add(batch, SYS_mprotect, start, end - start, CODE, 0, 0, 0);
}

static void patch(struct mm *mm, guest_address site)
{
    const struct area *area = mm_find(mm, site);
    if (!area || area->start > site || !area->file || area->protection != CODE ||
        (area->flags & AREA_SHARED))
        return;
    struct trampoline_chunk *chunk = find_chunk(mm, site);
    if (!chunk && mm->patches.count == TRAMPOLINE_CHUNKS_MAX)
        return;
    guest_address base = chunk ? chunk->address : place_chunk(mm, site);
    guest_address trampoline = base + (chunk ? chunk->used : 0);
    struct patch_plan plan;
    if (!base || !make_plan(area, site, trampoline, &plan))
        return;

    struct batch batch;
    batch_begin(&batch);
    batch.flags = BATCH_PATCH | BATCH_IF_UNCHANGED;
    if (chunk) {
        batch_add(&batch, SYS_mprotect, base, TRAMPOLINE_CHUNK_BYTES, DATA, 0, 0, 0);
    } else {
        batch_add(&batch, SYS_mmap, base, TRAMPOLINE_CHUNK_BYTES, DATA,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        batch_add(&batch, STEP_TRAMPOLINES, base, 0, 0, 0, 0, 0);
    }
    batch_copy(&batch, trampoline, &plan.trampoline, sizeof(plan.trampoline));
    batch_add(&batch, SYS_mprotect, base, TRAMPOLINE_CHUNK_BYTES, CODE, 0, 0, 0);
    add_edits(&batch, area, &plan);
    if (mm_run_locked(mm, &batch, NULL) < 0)
        return;
    if (!chunk) {
        chunk = &mm->patches.chunks[mm->patches.count++];
        *chunk = (struct trampoline_chunk){base, 0};
    }
    chunk->used += sizeof(plan.trampoline);
}

void mm_patch_site(struct mm *mm, guest_address address)
{
    sleep_lock_take(&mm->lock);
    mm_catch_up(mm);
    patch(mm, address - SYSCALL_INSTRUCTION_BYTES);
    sleep_lock_release(&mm->lock);
}
