#include "zygote.h"

#include "kernel/file_calls.h"
#include "platform/sched/scheduler.h"

#include <string.h>

#define USES_BEFORE_ZYGOTE 6 /* more than the zygote's own interpreter has had */
#define SPARES 2

struct loaded {
    struct mm *mm;
    struct thread *thread;
};

static struct fiber *zygote_fiber;
static struct wait_queue fiber_gone;
static bool is_leaving;
static unsigned misses;

static struct elf_image image; /* it holds a reference to its file while the fiber lives */
static struct timespec changed;
static uint64_t writer_opens;
static struct loaded spares[SPARES];
static unsigned spare_count;

static void release(struct loaded *loaded)
{
    thread_release(loaded->thread);
    mm_put(loaded->mm);
}

static int add_spare(struct mm *zygote)
{
    struct loaded spare;
    if (platform_patches())
        mm_patch_known_sites(zygote, image.bias + image.header.e_entry);
    int error = mm_fork(zygote, &spare.mm, &spare.thread);
    if (error)
        return error;
    if (!thread_await_birth(spare.thread)) {
        release(&spare);
        return -1;
    }
    spares[spare_count++] = spare;
    return 0;
}

/* Any failure ends it. Execs then take empty spaces, until they have asked for another zygote. */
static void keep_spares(UNUSED void *owner)
{
    struct loaded zygote;
    if (mm_create(&zygote.mm, &zygote.thread) == 0) {
        thread_set_current(zygote.thread);
        for (int error = elf_load_interpreter(zygote.mm, &image); !error && !is_leaving;) {
            if (spare_count < SPARES)
                error = add_spare(zygote.mm);
            else
                fiber_park();
        }
        thread_set_current(NULL);
        release(&zygote);
    }
    while (spare_count)
        release(&spares[--spare_count]);
    file_put(image.file);
    zygote_fiber = NULL;
    wait_queue_wake(&fiber_gone, WAIT_ANY);
}

static bool has_zygote(const struct elf_image *interpreter)
{
    const struct node *node = interpreter->file->node;
    return zygote_fiber && !is_leaving && image.file->dentry == interpreter->file->dentry &&
           writer_opens == node->writer_opens &&
           memcmp(&changed, &node->attributes.changed, sizeof(changed)) == 0;
}

bool zygote_take(struct elf_image *interpreter, struct mm **mm, struct thread **thread)
{
    while (spare_count && has_zygote(interpreter)) {
        struct loaded *spare = &spares[--spare_count];
        if (!spare->mm->space->dead) {
            *mm = spare->mm;
            *thread = spare->thread;
            interpreter->bias = image.bias;
            return true;
        }
        release(spare);
    }
    return false;
}

static void dismiss(void)
{
    is_leaving = true;
    fiber_wake(zygote_fiber);
}

/* The zygote has a hidden file of its own, so that the guest can still write to it or lease it. */
static void start(const struct elf_image *interpreter)
{
    struct file *file;
    if (vfs_open_hidden(interpreter->file->dentry, O_RDONLY, &file) < 0)
        return;
    zygote_fiber = fiber_create(keep_spares, NULL);
    if (!zygote_fiber) {
        file_put(file);
        return;
    }
    image = *interpreter;
    image.file = file;
    changed = file->node->attributes.changed;
    writer_opens = file->node->writer_opens;
    is_leaving = false;
    fiber_wake(zygote_fiber);
}

void zygote_note_use(const struct elf_image *interpreter)
{
    if (has_zygote(interpreter)) {
        misses -= misses > 0;
        fiber_wake(zygote_fiber);
    } else if (++misses >= USES_BEFORE_ZYGOTE && zygote_fiber) {
        dismiss();
    } else if (misses >= USES_BEFORE_ZYGOTE) {
        misses = 0;
        start(interpreter);
    }
}

void zygote_stop(void)
{
    if (zygote_fiber)
        dismiss();
    while (zygote_fiber)
        wait_on_uninterruptibly(&fiber_gone);
}
