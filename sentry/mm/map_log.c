/* Replays the host calls that changed a memory map. The entries are the guest's word. */
#include "areas.h"

#include <sys/mman.h>
#include <sys/syscall.h>

static bool is_sane(guest_address start, uint64_t length)
{
    return start % PAGE_BYTES == 0 && length <= USER_ADDRESS_END &&
           start <= USER_ADDRESS_END - length;
}

static void replay_map(struct mm *mm, const struct map_log_entry *entry, uint64_t length)
{
    uint64_t flags = entry->arguments[3];
    struct area area = {
        .start = entry->result,
        .end = entry->result + length,
        .protection = entry->arguments[2] & (PROT_READ | PROT_WRITE | PROT_EXEC),
        .flags = mm->lock_future ? AREA_LOCKED : 0,
    };
    bool may_write = true;
    if (!(flags & MAP_ANONYMOUS) && (unsigned)entry->descriptor < LENT_DESCRIPTORS) {
        area.file = mm->loans[entry->descriptor].file;
        area.offset = entry->offset;
        may_write = mm->loans[entry->descriptor].may_write;
    }
    if (flags & MAP_SHARED)
        area.flags |= AREA_SHARED | (may_write ? AREA_MAY_WRITE : 0);
    areas_insert(mm, &area);
}

static void replay_remap(struct mm *mm, const struct map_log_entry *entry, uint64_t old_length)
{
    guest_address old = entry->arguments[0];
    uint64_t length = page_up(entry->arguments[2]);
    const struct area *source = mm_find(mm, old);
    if (!source || source->start > old || !is_sane(entry->result, length))
        return;
    struct area area = *source;
    SCOPED_FILE *held = area.file ? file_get(area.file) : NULL;
    area.offset += old - area.start;
    area.start = entry->result;
    area.end = area.start + length;
    if (!(entry->arguments[3] & MREMAP_DONTUNMAP))
        areas_remove(mm, old, old + old_length);
    areas_insert(mm, &area);
}

/* One that failed has changed the pages before the first hole. */
static void replay_protect(struct mm *mm, const struct map_log_entry *entry, guest_address end)
{
    guest_address start = entry->arguments[0];
    if (entry->result < 0) {
        guest_address hole = start;
        for (struct area *area = mm_find(mm, start); area && area->start <= hole && hole < end;
             area = mm_next(mm, area))
            hole = area->end;
        end = hole < end ? hole : start;
    }
    areas_protect(mm, start, end, (int)entry->arguments[2]);
}

static void replay(struct mm *mm, const struct map_log_entry *entry)
{
    guest_address start = entry->number == SYS_mmap ? (uint64_t)entry->result : entry->arguments[0];
    uint64_t length = page_up(entry->arguments[1]);
    if (entry->number == SYS_clone && mm->forking) {
        areas_copy(mm->forking, mm);
        mm->forking = NULL;
    }
    if (!is_sane(start, length) || range_meets_stub(start, length))
        return;
    unsigned dont_fork = entry->arguments[2] == MADV_DONTFORK ? AREA_DONT_FORK : 0;
    switch (entry->number) {
    case SYS_mmap:
        replay_map(mm, entry, length);
        break;
    case SYS_munmap:
        areas_remove(mm, start, start + length);
        break;
    case SYS_mprotect:
        replay_protect(mm, entry, start + length);
        break;
    case SYS_mremap:
        replay_remap(mm, entry, length);
        break;
    case SYS_madvise:
        mm_change_flags(mm, start, start + length, dont_fork, AREA_DONT_FORK);
        break;
    default:
        break;
    }
}

void mm_catch_up(struct mm *mm)
{
    struct map_log_entry entry;
    for (int i = 0; i < MAP_LOG_ENTRIES && space_next_change(mm->space, &entry); i++)
        replay(mm, &entry);
}
