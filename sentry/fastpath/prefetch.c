/*
 * Sending prefetches. Each name in one costs host calls whether or not it is used, so a task pays
 * for names with credits. It earns a few for each name that it uses, and a fraction of one for each
 * lookup that a prefetch could have saved.
 */
#include "delegation.h"
#include "kernel/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CREDITS_PER_NAME 4
#define CREDITS_PER_USE (3 * CREDITS_PER_NAME)
#define CREDITS_MAX (256 * CREDITS_PER_NAME)
#define NAMES_MIN 4
#define OPENS_MAX 16 /* in mid-scan, so that another thread finds some left to fetch */
#define PREFETCHES_WITH_FILES_MAX 16 /* in the sandbox */

_Static_assert(PREFETCH_ENTRIES <= NEIGHBOURS_MAX, "a prefetch is filled at once");

static struct list with_files;
static size_t with_files_count;
static uint64_t closings; /* of all prefetches at once */

struct file *prefetch_take_file(struct delegations *delegations, unsigned entry)
{
    if (!delegations->prefetches || entry >= PREFETCHES * PREFETCH_ENTRIES)
        return NULL;
    struct prefetch_files *prefetch = &delegations->prefetches[entry / PREFETCH_ENTRIES];
    struct file *file = prefetch->files[entry % PREFETCH_ENTRIES];
    prefetch->files[entry % PREFETCH_ENTRIES] = NULL;
    if (file)
        file_reveal(file);
    return file;
}

static void withdraw(struct prefetch_files *prefetch)
{
    struct delegations *delegations = prefetch->delegations;
    struct fastpath *fastpath = &delegations->shared_area->fastpath;
    size_t number = prefetch - delegations->prefetches;
    fastpath->prefetches[number].version = 0;
    if (!list_is_linked(&prefetch->link))
        return;
    list_remove(&prefetch->link);
    with_files_count--;
    for (size_t i = 0; i < DELEGATIONS; i++) {
        if (!delegations->claims[i].claim.table)
            continue;
        unsigned entry =
            delegation_entry(atomic_fetch_add(&fastpath->delegations[i].state, DELEGATION_TURN));
        if (entry && (entry - 1) / PREFETCH_ENTRIES == number)
            descriptor_claim_end(&delegations->claims[i].claim);
    }
    for (size_t i = 0; i < PREFETCH_ENTRIES; i++) {
        if (prefetch->files[i])
            scan_put_file(prefetch->files[i], prefetch->are_transient[i]);
        prefetch->files[i] = NULL;
    }
}

void prefetches_release(struct delegations *delegations)
{
    for (size_t i = 0; delegations->prefetches && i < PREFETCHES; i++)
        withdraw(&delegations->prefetches[i]);
    free(delegations->prefetches);
    delegations->prefetches = NULL;
}

static void keep_files_of(size_t count)
{
    while (with_files_count > count)
        withdraw(LIST_ITEM(with_files.first, struct prefetch_files, link));
}

void prefetches_close_all(void)
{
    closings++;
    keep_files_of(0);
}

/* An empty prefetch, or NULL. */
static struct prefetch_files *take_prefetch(struct delegations *delegations)
{
    if (!delegations->prefetches &&
        (delegations->prefetches = calloc(PREFETCHES, sizeof(*delegations->prefetches)))) {
        for (size_t i = 0; i < PREFETCHES; i++)
            delegations->prefetches[i].delegations = delegations;
        delegations->shared_area->fastpath.has_prefetches = true;
    }
    struct prefetch_files *prefetch =
        delegations->prefetches
            ? &delegations->prefetches[delegations->next_prefetch++ % PREFETCHES]
            : NULL;
    if (!prefetch || prefetch->is_being_filled)
        return NULL;
    withdraw(prefetch);
    return prefetch;
}

/* Returns the path's tag, or 0 if it is too long. */
static uint8_t write_path(struct prefetch_entry *entry, const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    size_t prefix = slash ? slash + 1 - path : 0;
    size_t length = prefix + strlen(name);
    uint64_t words[PREFETCH_PATH_WORDS];
    size_t count = length / sizeof(*words) + 1;
    if (count > PREFETCH_PATH_WORDS)
        return 0;
    words[count - 1] = 0;
    memcpy(mempcpy(words, path, prefix), name, length - prefix);
    memcpy(entry->path, words, count * sizeof(*words));
    return path_tag(path_hash(words, count));
}

/* Reads the files that fit, without the kernel lock. Returns a bit for each that was read whole. */
static uint32_t read_files(const struct thread *thread, struct prefetch_contents *contents,
                           const struct neighbour *neighbours, size_t count, uint64_t generation)
{
    int readers[PREFETCH_ENTRIES];
    int flags = neighbours->file->flags;
    for (size_t i = 0; i < count; i++)
        readers[i] = neighbours[i].file->operations->quiet_reader(neighbours[i].file);
    uint32_t whole = 0;
    size_t used = 0;
    kernel_unlock();
    for (size_t i = 0; i < count; i++) {
        size_t size = neighbours[i].status.stx_size;
        if (readers[i] < 0 || size >= PREFETCH_BYTES - used ||
            host_read(readers[i], contents->bytes + used, size + 1, 0, 0) != (ssize_t)size)
            continue;
        struct prefetch_entry *entry = &contents->entries[i];
        entry->offer = (struct offer){
            .kind = OFFER_BYTES,
            .flags = flags,
            .generation = generation,
            .status = thread_address_of(thread, &entry->status),
            .length = size,
            .bytes = thread_address_of(thread, contents->bytes + used),
            .end = size,
        };
        whole |= 1U << i;
        used += size;
    }
    kernel_lock();
    return whole;
}

/* Takes over the neighbours' files. */
static void keep_files(struct prefetch_files *prefetch, const struct neighbour *neighbours,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        prefetch->files[i] = neighbours[i].file;
        prefetch->are_transient[i] = neighbours[i].is_transient;
    }
    /* Most of the host's descriptors are left for files that the guest has really opened. */
    keep_files_of(
        MIN(host_descriptor_limit() / PREFETCH_ENTRIES / 8, PREFETCHES_WITH_FILES_MAX - 1));
    list_append(&with_files, &prefetch->link);
    with_files_count++;
    prefetch->delegations->has_prefetched_files = true;
}

static void fill(struct task *task, struct prefetch_files *prefetch,
                 const struct scan_request *request, const struct neighbour *neighbours,
                 size_t count, uint64_t scan)
{
    static uint64_t last_version;
    struct delegations *delegations = prefetch->delegations;
    struct prefetch *shared =
        &delegations->shared_area->fastpath.prefetches[prefetch - delegations->prefetches];
    struct prefetch_contents *contents =
        &delegations->shared_area->buffers.contents[prefetch - delegations->prefetches];
    uint64_t generation = delegation_generation(GENERATION_ALL);
    uint8_t tags[PREFETCH_ENTRIES] = {0};
    for (size_t i = 0; i < count; i++) {
        tags[i] = write_path(&contents->entries[i], request->path, neighbours[i].name);
        delegation_write_status(&contents->entries[i].status, &neighbours[i].status);
    }
    uint32_t unopened = 0;
    if (request->open_flags >= 0) {
        uint64_t closings_before = closings;
        prefetch->is_being_filled = true;
        unopened = read_files(task->thread, contents, neighbours, count, generation);
        prefetch->is_being_filled = false;
        if (closings != closings_before)
            unopened = 0;
        keep_files(prefetch, neighbours, count);
    }
    shared->generation = generation;
    shared->scan = scan;
    shared->flags = request->open_flags;
    memcpy(shared->tags, tags, sizeof(tags));
    atomic_store_explicit(&shared->unopened, unopened, memory_order_relaxed);
    atomic_store_explicit(&shared->version, ++last_version, memory_order_release);
}

/* How many names the task can pay for. */
static size_t collect_credits(struct task *task, enum prefetch_use use)
{
    volatile uint32_t *counter = &task->thread->slot->prefetch_uses[use];
    uint64_t credits = task->scanning.credits[use] + (uint64_t)*counter * CREDITS_PER_USE;
    *counter = 0;
    task->scanning.credits[use] = MIN(credits, CREDITS_MAX);
    return task->scanning.credits[use] / CREDITS_PER_NAME;
}

static void fetch_and_fill(struct task *task, struct scan_request *request, enum prefetch_use use)
{
    uint64_t scan = 0;
    if (request->directory != AT_FDCWD && *request->path != '/') {
        const struct file *start =
            descriptor_table_peek(task->descriptors, request->directory, NULL);
        if (!start || !(scan = scan_serial(start->dentry)))
            return;
    }
    struct neighbour neighbours[PREFETCH_ENTRIES];
    request->size_limit = INLINE_FILE_BYTES;
    size_t count = scan_neighbours(request, neighbours);
    task->scanning.credits[use] -= request->count * CREDITS_PER_NAME;
    struct prefetch_files *prefetch = count ? take_prefetch(task->mm->delegations) : NULL;
    if (prefetch)
        fill(task, prefetch, request, neighbours, count, scan);
    for (size_t i = 0; !prefetch && i < count; i++)
        file_put(neighbours[i].file);
}

void prefetch_send(struct task *task, int directory, const char *path, int open_flags)
{
    enum prefetch_use use = open_flags < 0 ? PREFETCH_STATUS : PREFETCH_OPEN;
    task->scanning.credits[use]++;
    size_t affordable = collect_credits(task, use);
    if (affordable < NAMES_MIN || !(delegation_shares(task) & SHARES_PREFETCHES))
        return;
    if (use == PREFETCH_OPEN) {
        task->scanning.open_flags = open_flags;
        task->scanning.is_by_descriptor = directory != AT_FDCWD && *path != '/';
    }
    size_t count = MIN(affordable, use == PREFETCH_OPEN ? OPENS_MAX : PREFETCH_ENTRIES);
    fetch_and_fill(task, &(struct scan_request){directory, path, open_flags, count, 0}, use);
}

void prefetch_send_first(struct task *task, int descriptor, int directory, const char *path)
{
    char start[PREFETCH_PATH_WORDS * sizeof(uint64_t)];
    struct scan_request request = {directory, start, task->scanning.open_flags, PREFETCH_ENTRIES,
                                   0};
    if (collect_credits(task, PREFETCH_OPEN) < 2 * PREFETCH_ENTRIES ||
        !(delegation_shares(task) & SHARES_PREFETCHES))
        return;
    if (task->scanning.is_by_descriptor) {
        request.directory = descriptor;
        request.path = ".";
    } else if ((size_t)snprintf(start, sizeof(start), "%s/.", path) >= sizeof(start)) {
        return;
    }
    fetch_and_fill(task, &request, PREFETCH_OPEN);
}
