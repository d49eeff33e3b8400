#include "zygote.h"

#include "kernel/file_calls.h"
#include "platform/sched/scheduler.h"

#include <string.h>

#define USES_BEFORE_SEEDING 6 /* more than the seed's own interpreter has had */
#define SPARES 2

struct loaded {
    struct mm *mm;
    struct thread *thread;
};

static struct fiber *gardener;
static struct wait_queue gardener_gone;
static bool is_leaving;
static unsigned misses;

static struct elf_image image; /* it holds a reference to its file while there is a gardener */
static struct timespec changed;
static uint64_t writer_opens;
static struct loaded spares[SPARES];
static unsigned spare_count;

static void release(struct loaded *loaded)
{
    thread_release(loaded->thread);
    mm_put(loaded->mm);
}

static int add_spare(struct mm *seed)
{
    struct loaded spare;
    if (platform_patches())
        mm_patch_known_sites(seed, image.bias + image.header.e_entry);
    int error = mm_fork(seed, &spare.mm, &spare.thread);
    if (error)
        return error;
    if (!thread_await_birth(spare.thread)) {
        release(&spare);
        return -1;
    }
    spares[spare_count++] = spare;
    return 0;
}

/* Any failure ends it. Execs then take empty spaces, until they have asked for another seed. */
static void garden(UNUSED void *owner)
{
    struct loaded seed;
    if (mm_create(&seed.mm, &seed.thread) == 0) {
        thread_set_current(seed.thread);
        for (int error = elf_load_interpreter(seed.mm, &image); !error && !is_leaving;) {
            if (spare_count < SPARES)
                error = add_spare(seed.mm);
            else
                fiber_park();
        }
        thread_set_current(NULL);
        release(&seed);
    }
    while (spare_count)
        release(&spares[--spare_count]);
    file_put(image.file);
    gardener = NULL;
    wait_queue_wake(&gardener_gone, WAIT_ANY);
}

static bool is_seeded(const struct elf_image *interpreter)
{
    const struct node *node = interpreter->file->node;
    return gardener && !is_leaving && image.file->dentry == interpreter->file->dentry &&
           writer_opens == node->writer_opens &&
           memcmp(&changed, &node->attributes.changed, sizeof(changed)) == 0;
}

bool seed_take(struct elf_image *interpreter, struct mm **mm, struct thread **thread)
{
    while (spare_count && is_seeded(interpreter)) {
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
    fiber_wake(gardener);
}

/* The seed has a hidden file of its own, so that the guest can still write to it or lease it. */
static void plant(const struct elf_image *interpreter)
{
    struct file *file;
    if (vfs_open_hidden(interpreter->file->dentry, O_RDONLY, &file) < 0)
        return;
    gardener = fiber_create(garden, NULL);
    if (!gardener) {
        file_put(file);
        return;
    }
    image = *interpreter;
    image.file = file;
    changed = file->node->attributes.changed;
    writer_opens = file->node->writer_opens;
    is_leaving = false;
    fiber_wake(gardener);
}

void seed_note_use(const struct elf_image *interpreter)
{
    if (is_seeded(interpreter)) {
        misses -= misses > 0;
        fiber_wake(gardener);
    } else if (++misses >= USES_BEFORE_SEEDING && gardener) {
        dismiss();
    } else if (misses >= USES_BEFORE_SEEDING) {
        misses = 0;
        plant(interpreter);
    }
}

void seed_stop(void)
{
    if (gardener)
        dismiss();
    while (gardener)
        wait_on_uninterruptibly(&gardener_gone);
}
