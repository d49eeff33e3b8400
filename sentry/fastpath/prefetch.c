/*
 * Sending sheets. Each name on one costs host calls whether or not it is used, so a task pays for
 * names with credits. It earns a few for each name that it uses, and a fraction of one for each
 * lookup that a sheet could have saved.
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
#define OPENS_MAX 16             /* in mid-scan, so that another thread finds some left to fetch */
#define SHEETS_WITH_FILES_MAX 16 /* in the sandbox */

_Static_assert(SHEET_ENTRIES <= NEIGHBOURS_MAX, "a sheet is filled at once");

static struct list with_files;
static size_t with_files_count;
static uint64_t closings; /* of all sheets at once */

struct file *sheet_take_file(struct leases *leases, unsigned entry)
{
    if (!leases->sheets || entry >= SHEETS * SHEET_ENTRIES)
        return NULL;
    struct sheet_files *sheet = &leases->sheets[entry / SHEET_ENTRIES];
    struct file *file = sheet->files[entry % SHEET_ENTRIES];
    sheet->files[entry % SHEET_ENTRIES] = NULL;
    if (file)
        file_reveal(file);
    return file;
}

static void withdraw(struct sheet_files *sheet)
{
    struct leases *leases = sheet->leases;
    struct ahead *ahead = &leases->commons->ahead;
    size_t number = sheet - leases->sheets;
    ahead->sheets[number].version = 0;
    if (!list_is_linked(&sheet->link))
        return;
    list_remove(&sheet->link);
    with_files_count--;
    for (size_t i = 0; i < LEASES; i++) {
        if (!leases->claims[i].claim.table)
            continue;
        unsigned entry = lease_entry(atomic_fetch_add(&ahead->leases[i].state, LEASE_TURN));
        if (entry && (entry - 1) / SHEET_ENTRIES == number)
            descriptor_claim_end(&leases->claims[i].claim);
    }
    for (size_t i = 0; i < SHEET_ENTRIES; i++) {
        if (sheet->files[i])
            scan_put_file(sheet->files[i], sheet->are_transient[i]);
        sheet->files[i] = NULL;
    }
}

void sheets_release(struct leases *leases)
{
    for (size_t i = 0; leases->sheets && i < SHEETS; i++)
        withdraw(&leases->sheets[i]);
    free(leases->sheets);
    leases->sheets = NULL;
}

static void keep_files_of(size_t count)
{
    while (with_files_count > count)
        withdraw(LIST_ITEM(with_files.first, struct sheet_files, link));
}

void sheets_close_all(void)
{
    closings++;
    keep_files_of(0);
}

/* An empty sheet, or NULL. */
static struct sheet_files *take_sheet(struct leases *leases)
{
    if (!leases->sheets && (leases->sheets = calloc(SHEETS, sizeof(*leases->sheets)))) {
        for (size_t i = 0; i < SHEETS; i++)
            leases->sheets[i].leases = leases;
        leases->commons->ahead.has_sheets = true;
    }
    struct sheet_files *sheet =
        leases->sheets ? &leases->sheets[leases->next_sheet++ % SHEETS] : NULL;
    if (!sheet || sheet->is_being_filled)
        return NULL;
    withdraw(sheet);
    return sheet;
}

/* Returns the path's tag, or 0 if it is too long. */
static uint8_t write_path(struct sheet_entry *entry, const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    size_t prefix = slash ? slash + 1 - path : 0;
    size_t length = prefix + strlen(name);
    uint64_t words[SHEET_PATH_WORDS];
    size_t count = length / sizeof(*words) + 1;
    if (count > SHEET_PATH_WORDS)
        return 0;
    words[count - 1] = 0;
    memcpy(mempcpy(words, path, prefix), name, length - prefix);
    memcpy(entry->path, words, count * sizeof(*words));
    return path_tag(path_hash(words, count));
}

/* Reads the files that fit, without the kernel lock. Returns a bit for each that was read whole. */
static uint32_t read_files(const struct thread *thread, struct sheet_contents *contents,
                           const struct neighbour *neighbours, size_t count, uint64_t generation)
{
    int readers[SHEET_ENTRIES];
    int flags = neighbours->file->flags;
    for (size_t i = 0; i < count; i++)
        readers[i] = neighbours[i].file->operations->quiet_reader(neighbours[i].file);
    uint32_t whole = 0;
    size_t used = 0;
    kernel_unlock();
    for (size_t i = 0; i < count; i++) {
        size_t size = neighbours[i].status.stx_size;
        if (readers[i] < 0 || size >= SHEET_BYTES - used ||
            host_read(readers[i], contents->bytes + used, size + 1, 0, 0) != (ssize_t)size)
            continue;
        struct sheet_entry *entry = &contents->entries[i];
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
static void keep_files(struct sheet_files *sheet, const struct neighbour *neighbours, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sheet->files[i] = neighbours[i].file;
        sheet->are_transient[i] = neighbours[i].is_transient;
    }
    /* Most of the host's descriptors are left for files that the guest has really opened. */
    keep_files_of(MIN(host_descriptor_limit() / SHEET_ENTRIES / 8, SHEETS_WITH_FILES_MAX - 1));
    list_append(&with_files, &sheet->link);
    with_files_count++;
    sheet->leases->has_opened_ahead = true;
}

static void fill(struct task *task, struct sheet_files *sheet, const struct scan_request *request,
                 const struct neighbour *neighbours, size_t count, uint64_t scan)
{
    static uint64_t last_version;
    struct leases *leases = sheet->leases;
    struct sheet *shared = &leases->commons->ahead.sheets[sheet - leases->sheets];
    struct sheet_contents *contents = &leases->commons->store.contents[sheet - leases->sheets];
    uint64_t generation = lease_generation(GENERATION_ALL);
    uint8_t tags[SHEET_ENTRIES] = {0};
    for (size_t i = 0; i < count; i++) {
        tags[i] = write_path(&contents->entries[i], request->path, neighbours[i].name);
        lease_write_status(&contents->entries[i].status, &neighbours[i].status);
    }
    uint32_t unopened = 0;
    if (request->open_flags >= 0) {
        uint64_t closings_before = closings;
        sheet->is_being_filled = true;
        unopened = read_files(task->thread, contents, neighbours, count, generation);
        sheet->is_being_filled = false;
        if (closings != closings_before)
            unopened = 0;
        keep_files(sheet, neighbours, count);
    }
    shared->generation = generation;
    shared->scan = scan;
    shared->flags = request->open_flags;
    memcpy(shared->tags, tags, sizeof(tags));
    atomic_store_explicit(&shared->unopened, unopened, memory_order_relaxed);
    atomic_store_explicit(&shared->version, ++last_version, memory_order_release);
}

/* How many names the task can pay for. */
static size_t collect_credits(struct task *task, enum sheet_use use)
{
    volatile uint32_t *counter = &task->thread->slot->sheet_uses[use];
    uint64_t credits = task->scanning.credits[use] + (uint64_t)*counter * CREDITS_PER_USE;
    *counter = 0;
    task->scanning.credits[use] = MIN(credits, CREDITS_MAX);
    return task->scanning.credits[use] / CREDITS_PER_NAME;
}

static void fetch_and_fill(struct task *task, struct scan_request *request, enum sheet_use use)
{
    uint64_t scan = 0;
    if (request->directory != AT_FDCWD && *request->path != '/') {
        const struct file *start =
            descriptor_table_peek(task->descriptors, request->directory, NULL);
        if (!start || !(scan = scan_serial(start->dentry)))
            return;
    }
    struct neighbour neighbours[SHEET_ENTRIES];
    request->size_limit = PARCEL_BYTES;
    size_t count = scan_neighbours(request, neighbours);
    task->scanning.credits[use] -= request->count * CREDITS_PER_NAME;
    struct sheet_files *sheet = count ? take_sheet(task->mm->leases) : NULL;
    if (sheet)
        fill(task, sheet, request, neighbours, count, scan);
    for (size_t i = 0; !sheet && i < count; i++)
        file_put(neighbours[i].file);
}

void sheet_send(struct task *task, int directory, const char *path, int open_flags)
{
    enum sheet_use use = open_flags < 0 ? SHEET_STATUS : SHEET_OPEN;
    task->scanning.credits[use]++;
    size_t affordable = collect_credits(task, use);
    if (affordable < NAMES_MIN || !(lease_shares(task) & SHARES_SHEETS))
        return;
    if (use == SHEET_OPEN) {
        task->scanning.open_flags = open_flags;
        task->scanning.is_by_descriptor = directory != AT_FDCWD && *path != '/';
    }
    size_t count = MIN(affordable, use == SHEET_OPEN ? OPENS_MAX : SHEET_ENTRIES);
    fetch_and_fill(task, &(struct scan_request){directory, path, open_flags, count, 0}, use);
}

void sheet_send_first(struct task *task, int descriptor, int directory, const char *path)
{
    char start[SHEET_PATH_WORDS * sizeof(uint64_t)];
    struct scan_request request = {directory, start, task->scanning.open_flags, SHEET_ENTRIES, 0};
    if (collect_credits(task, SHEET_OPEN) < 2 * SHEET_ENTRIES ||
        !(lease_shares(task) & SHARES_SHEETS))
        return;
    if (task->scanning.is_by_descriptor) {
        request.directory = descriptor;
        request.path = ".";
    } else if ((size_t)snprintf(start, sizeof(start), "%s/.", path) >= sizeof(start)) {
        return;
    }
    fetch_and_fill(task, &request, SHEET_OPEN);
}
