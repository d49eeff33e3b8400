/* The life of an address space, and running host calls in it. */
#include "areas.h"
#include "kernel/node.h"
#include "kernel/report.h"
#include "sentry/kernel/task/task.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static struct list all_mms;
static struct object_count mm_count = {.name = "address spaces"};

static bool is_writable(void *owner, guest_address address, size_t length)
{
    struct mm *mm = owner;
    if (!mm_covers(mm, address, length, PROT_WRITE))
        return false;
    /* A page that lies past the end of its file faults. */
    for (struct area *area = mm_find(mm, address); area && area->start < address + length;
         area = mm_next(mm, area)) {
        uint64_t end = area->offset + MIN(area->end, address + length) - area->start;
        if (area->file && end > page_up(area->file->node->attributes.size))
            return false;
    }
    return true;
}

static void adopt(struct mm *mm, struct space *space)
{
    mm->space = space_get(space);
    space->owner = mm;
    space->is_writable = is_writable;
}

static struct mm *mm_allocate(void)
{
    struct mm *mm = calloc(1, sizeof(*mm));
    if (!mm)
        return NULL;
    mm->references = 1;
    list_append(&all_mms, &mm->link);
    object_count_add(&mm_count, 1);
    return mm;
}

struct mm *mm_get(struct mm *mm)
{
    mm->references++;
    return mm;
}

void mm_put(struct mm *mm)
{
    if (--mm->references)
        return;
    list_remove(&mm->link);
    areas_release(mm);
    file_put(mm->program);
    if (mm->space) {
        mm->space->is_writable = NULL;
        mm->space->on_death = NULL;
        space_put(mm->space);
    }
    object_count_add(&mm_count, -1);
    free(mm);
}

int mm_create(struct mm **mm, struct thread **thread)
{
    *mm = mm_allocate();
    if (!*mm)
        return -ENOMEM;
    int error = thread_create_in_fresh_space(thread);
    if (error) {
        mm_put(*mm);
        return error;
    }
    adopt(*mm, (*thread)->space);
    guest_address vdso = template_facts.vdso;
    if (vdso) {
        areas_insert(*mm, &(struct area){vdso - machine.vvar_bytes, vdso, .protection = PROT_READ,
                                         .flags = AREA_VVAR});
        areas_insert(*mm, &(struct area){vdso, vdso + machine.vdso_bytes,
                                         .protection = PROT_READ | PROT_EXEC, .flags = AREA_VDSO});
    }
    return 0;
}

static void inherit(struct mm *child, const struct mm *parent)
{
    size_t first = offsetof(struct mm, program);
    memcpy((char *)child + first, (const char *)parent + first, sizeof(*child) - first);
    if (child->program)
        file_get(child->program);
    child->patches = parent->patches;
    child->has_locked = child->lock_future = false;
    child->deny_write_execute &= !parent->children_may_write_execute;
    child->children_may_write_execute = false;
    mm_publish_shortcuts(child);
}

int mm_fork(struct mm *parent, struct mm **mm, struct thread **thread)
{
    struct mm *child = mm_allocate();
    if (!child)
        return -ENOMEM;
    sleep_lock_take(&parent->lock);
    mm_catch_up(parent);
    int error = thread_prepare_fork(thread_current(), thread);
    if (!error) {
        adopt(child, (*thread)->space);
        parent->forking = child;
        error = thread_fork(thread_current(), *thread);
        mm_catch_up(parent);
        parent->forking = NULL;
    }
    if (error)
        mm_put(child);
    else
        inherit(child, parent);
    sleep_lock_release(&parent->lock);
    *mm = error ? NULL : child;
    return error;
}

void mm_publish_shortcuts(struct mm *mm)
{
    mm->space->shared_area->memory_shortcuts = !platform_is_strict() && !mm->limited &&
                                               !mm->has_locked && !mm->guards_writes &&
                                               !mm->deny_write_execute;
}

int64_t mm_run_locked(struct mm *mm, struct batch *batch, const struct loan *loans)
{
    if (loans)
        memcpy(mm->loans, loans, sizeof(mm->loans));
    int64_t result = thread_run_batch(thread_current(), batch);
    mm_catch_up(mm);
    memset(mm->loans, 0, sizeof(mm->loans));
    return result;
}

int64_t mm_run(struct mm *mm, struct batch *batch, const struct loan *loans)
{
    sleep_lock_take(&mm->lock);
    mm_catch_up(mm);
    int64_t result = mm_run_locked(mm, batch, loans);
    sleep_lock_release(&mm->lock);
    return result;
}

int64_t mm_host_call(struct mm *mm, long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                     uint64_t e)
{
    struct batch batch;
    batch_begin(&batch);
    batch_add(&batch, number, a, b, c, d, e, 0);
    return mm_run(mm, &batch, NULL);
}

guest_address mm_break_start(const struct mm *mm)
{
    return mm->space->shared_area->break_start;
}

guest_address mm_break_end(const struct mm *mm)
{
    return mm->space->shared_area->break_end;
}

const char *mm_area_name(const struct mm *mm, const struct area *area)
{
    if (area->flags & AREA_STACK)
        return "[stack]";
    if (area->flags & (AREA_VDSO | AREA_VVAR))
        return area->flags & AREA_VDSO ? "[vdso]" : "[vvar]";
    bool is_heap = !area->file && area->start < mm_break_end(mm) && area->end > mm_break_start(mm);
    return is_heap ? "[heap]" : "";
}

bool mm_has_shared_writes(const struct mm *mm)
{
    return mm_total_bytes(mm, AREA_SHARED, PROT_WRITE) > 0;
}

size_t mm_count_mappings(const struct file *file, unsigned flags)
{
    size_t count = 0;
    LIST_FOR_EACH(struct mm, mm, &all_mms, link) {
        if (mm->space)
            mm_catch_up(mm);
        for (size_t i = 0; i < mm->area_count; i++)
            count += mm->areas[i].file == file && (mm->areas[i].flags & flags) == flags;
    }
    return count;
}
