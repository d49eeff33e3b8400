/* The areas of an address space: sorted, disjoint, and merged wherever Linux would merge them. */
#include "areas.h"

#include "kernel/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The host refuses the mapping that would pass its own limit, but a guest can forge the map log. */
#define AREAS_HELD_MAX (4 * MM_AREAS_MAX)

static size_t first_ending_after(const struct mm *mm, guest_address address)
{
    size_t low = 0;
    size_t high = mm->area_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (mm->areas[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct area *mm_find(struct mm *mm, guest_address address)
{
    size_t index = first_ending_after(mm, address);
    return index < mm->area_count ? &mm->areas[index] : NULL;
}

struct area *mm_next(struct mm *mm, struct area *area)
{
    return area + 1 < mm->areas + mm->area_count ? area + 1 : NULL;
}

bool mm_covers(struct mm *mm, guest_address start, size_t length, int protection)
{
    guest_address end;
    if (__builtin_add_overflow(start, length, &end))
        return false;
    for (struct area *area = mm_find(mm, start); start < end; area = mm_next(mm, area)) {
        if (!area || area->start > start || (area->protection & protection) != protection)
            return false;
        start = area->end;
    }
    return true;
}

uint64_t mm_total_bytes(const struct mm *mm, unsigned flags, int protection)
{
    uint64_t total = 0;
    for (size_t i = 0; i < mm->area_count; i++) {
        const struct area *area = &mm->areas[i];
        if ((area->flags & flags) == flags && (area->protection & protection) == protection)
            total += area->end - area->start;
    }
    return total;
}

uint64_t mm_locked_bytes(struct mm *mm, guest_address start, guest_address end)
{
    uint64_t total = 0;
    for (struct area *area = mm_find(mm, start); mm->has_locked && area && area->start < end;
         area = mm_next(mm, area))
        total += area->flags & AREA_LOCKED ? MIN(area->end, end) - MAX(area->start, start) : 0;
    return total;
}

static bool reserve(struct mm *mm, size_t count)
{
    if (count <= mm->area_capacity)
        return true;
    size_t capacity = count + count / 2 + 32;
    struct area *grown =
        count > AREAS_HELD_MAX ? NULL : reallocarray(mm->areas, capacity, sizeof(*grown));
    if (!grown) {
        report_limit("memory mappings in one process (%d)", MM_AREAS_MAX);
        space_kill(mm->space);
        return false;
    }
    mm->areas = grown;
    mm->area_capacity = capacity;
    return true;
}

static void put_at(struct mm *mm, size_t index, const struct area *area)
{
    memmove(mm->areas + index + 1, mm->areas + index, (mm->area_count - index) * sizeof(*area));
    mm->areas[index] = *area;
    mm->area_count++;
    if (area->file)
        file_get(area->file);
}

static void drop(struct mm *mm, size_t first, size_t end)
{
    if (first == end)
        return;
    for (size_t i = first; i < end; i++)
        file_put(mm->areas[i].file);
    memmove(mm->areas + first, mm->areas + end, (mm->area_count - end) * sizeof(*mm->areas));
    mm->area_count -= end - first;
}

/* Returns the index of the first area that starts at or after address. */
static size_t split_at(struct mm *mm, guest_address address)
{
    size_t index = first_ending_after(mm, address);
    if (index == mm->area_count || mm->areas[index].start >= address)
        return index;
    struct area upper = mm->areas[index];
    upper.offset += address - upper.start;
    upper.start = address;
    mm->areas[index].end = address;
    put_at(mm, index + 1, &upper);
    return index + 1;
}

/* Makes the range a run of whole areas, with room for one more. */
static bool isolate(struct mm *mm, guest_address start, guest_address end, size_t *first,
                    size_t *last)
{
    if (start >= end || !reserve(mm, mm->area_count + 3))
        return false;
    *first = split_at(mm, start);
    *last = split_at(mm, end);
    return true;
}

static bool continues(const struct area *lower, const struct area *upper)
{
    bool has_object = lower->file || (lower->flags & AREA_SHARED);
    return lower->end == upper->start && lower->file == upper->file &&
           lower->protection == upper->protection && lower->flags == upper->flags &&
           (!has_object || lower->offset + (lower->end - lower->start) == upper->offset);
}

/* Merges each area from first to last, inclusive, with the one before it. */
static void merge(struct mm *mm, size_t first, size_t last)
{
    first = MAX(first, 1);
    for (size_t i = MIN(last + 1, mm->area_count); i-- > first;) {
        if (continues(&mm->areas[i - 1], &mm->areas[i])) {
            mm->areas[i - 1].end = mm->areas[i].end;
            mm->areas[i - 1].patched = MIN(mm->areas[i - 1].patched, mm->areas[i].patched);
            drop(mm, i, i + 1);
        }
    }
}

void areas_remove(struct mm *mm, guest_address start, guest_address end)
{
    size_t first;
    size_t last;
    if (isolate(mm, start, end, &first, &last))
        drop(mm, first, last);
}

void areas_insert(struct mm *mm, const struct area *area)
{
    size_t first;
    size_t last;
    if (!isolate(mm, area->start, area->end, &first, &last))
        return;
    put_at(mm, first, area);
    drop(mm, first + 1, last + 1);
    merge(mm, first, first + 1);
}

void areas_protect(struct mm *mm, guest_address start, guest_address end, int protection)
{
    size_t first;
    size_t last;
    if (!isolate(mm, start, end, &first, &last))
        return;
    bool is_patch = start == mm->patching.start && end == mm->patching.end;
    for (size_t i = first; i < last; i++) {
        struct area *area = &mm->areas[i];
        if (area->file && (area->protection & PROT_WRITE) && !is_patch)
            area->flags |= AREA_WRITTEN;
        area->protection = protection & (PROT_READ | PROT_WRITE | PROT_EXEC);
    }
    merge(mm, first, last);
}

void mm_change_flags(struct mm *mm, guest_address start, guest_address end, unsigned set,
                     unsigned clear)
{
    size_t first;
    size_t last;
    if (!isolate(mm, start, end, &first, &last))
        return;
    for (size_t i = first; i < last; i++)
        mm->areas[i].flags = (mm->areas[i].flags & ~clear) | set;
    merge(mm, first, last);
}

void areas_copy(struct mm *to, const struct mm *from)
{
    if (!reserve(to, from->area_count))
        return;
    for (size_t i = 0; i < from->area_count; i++) {
        struct area area = from->areas[i];
        area.flags &= ~AREA_LOCKED;
        if (!(area.flags & AREA_DONT_FORK))
            put_at(to, to->area_count, &area);
    }
}

void areas_release(struct mm *mm)
{
    drop(mm, 0, mm->area_count);
    free(mm->areas);
}
