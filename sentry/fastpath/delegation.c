#include "delegation.h"

#include "kernel/host.h"
#include "kernel/netstack.h"
#include "kernel/streams.h"
#include "sentry/syscalls/file/paths.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Of a larger file the start is sent, which is what a loader or a search for a type reads. */
#define LARGE_FILE_START_BYTES KIB

_Static_assert(sizeof(struct stat) == STAT_BYTES && sizeof(struct statx) == STATX_BYTES, "sizes");

uint64_t lease_generation(enum generation kind)
{
    return vfs_generation() + (kind == GENERATION_ALL ? vfs_content_changes : 0);
}

void lease_write_status(struct file_status *to, const struct statx *status)
{
    struct stat converted = stat_from_statx(status);
    memcpy(to->statx, status, sizeof(*status));
    memcpy(to->stat, &converted, sizeof(converted));
}

static struct lease_claim *own(struct descriptor_claim *claim)
{
    return CONTAINER_OF(claim, struct lease_claim, claim);
}

static struct lease *shared(const struct lease_claim *claim)
{
    return &claim->leases->commons->ahead.leases[claim - claim->leases->claims];
}

static void publish_none_free_below(struct leases *leases, int descriptor)
{
    if (leases->none_free_below != descriptor)
        leases->commons->ahead.none_free_below = leases->none_free_below = descriptor;
}

static bool is_closed(struct descriptor_claim *claim)
{
    return shared(own(claim))->state & LEASE_CLOSED;
}

static struct file *settle(struct descriptor_claim *base, struct file *file, bool *close_on_exec)
{
    struct lease_claim *claim = own(base);
    struct leases *leases = claim->leases;
    /* The number may be about to become free, and the stub must not pass it over meanwhile. */
    publish_none_free_below(leases, MIN(leases->none_free_below, base->descriptor));
    uint64_t state = atomic_fetch_and(&shared(claim)->state, lease_turn(UINT64_MAX));
    int64_t offset = (int64_t)(state & LEASE_OFFSET);
    *close_on_exec = state & LEASE_CLOSE_ON_EXEC;
    if (claim->kind == OFFER_SPOOL) {
        leases->spooling = NULL;
        pipe_end_spool(file, leases->commons->store.spool, MIN((size_t)offset, SPOOL_BYTES));
        return file;
    }
    if (claim->kind == OFFER_INTAKE) {
        leases->taking_in = NULL;
        socket_end_intake(socket_of(file), leases->commons->store.intake, offset);
        return file;
    }
    if (state & LEASE_CLOSED)
        return NULL;
    if (lease_entry(state))
        file = sheet_take_file(leases, lease_entry(state) - 1);
    if (file && (lease_entry(state) || claim->kind == OFFER_BYTES || claim->kind == OFFER_LISTING))
        file->offset = offset;
    return file;
}

static void end_claims(struct leases *leases, const struct thread *store)
{
    for (size_t i = 0; leases && i < LEASES; i++) {
        if (!store || leases->claims[i].store == store)
            descriptor_claim_end(&leases->claims[i].claim);
    }
}

void lease_leave_thread(struct task *task)
{
    end_claims(task->mm->leases, task->thread);
    task->view.name = 0;
}

void lease_end_all(struct mm *mm)
{
    if (!mm->leases)
        return;
    end_claims(mm->leases, NULL);
    sheets_release(mm->leases);
    free(mm->leases);
    mm->leases = NULL;
}

static unsigned shares_of(const struct leases *leases, const struct task *task)
{
    if (!leases || leases->descriptors != task->descriptors)
        return 0;
    bool sees_the_same = leases->fs == task->fs && leases->credentials == task->credentials;
    return SHARES_LEASES | (sees_the_same ? SHARES_SHEETS : 0);
}

/* The space's leases, if the task may use them. One that is alone there makes them its own. */
static struct leases *leases_for(struct task *task)
{
    struct mm *mm = task->mm;
    if (!mm->leases && !task->borrows_thread && (mm->leases = calloc(1, sizeof(*mm->leases))))
        mm->leases->commons = mm->space->commons;
    struct leases *leases = mm->leases;
    if (leases && (!leases->descriptors || mm->users == 1) &&
        !(shares_of(leases, task) & SHARES_SHEETS)) {
        end_claims(leases, NULL);
        sheets_release(leases);
        leases->descriptors = task->descriptors;
        leases->fs = task->fs;
        leases->credentials = task->credentials;
    }
    return shares_of(leases, task) ? leases : NULL;
}

unsigned lease_shares(struct task *task)
{
    return shares_of(leases_for(task), task);
}

void lease_publish(struct task *task)
{
    struct leases *leases = task->mm->leases;
    unsigned shares = shares_of(leases, task);
    if (task->mirror->shares != shares)
        task->mirror->shares = shares;
    if (!shares || !leases->has_opened_ahead)
        return;
    /* Another process with the same table could free a number, and this space would not hear. */
    bool is_private = descriptor_table_users(task->descriptors) == task->process->task_count;
    publish_none_free_below(leases, is_private ? descriptor_lowest_empty() : 0);
}

/* A lease in the making. */
struct grant {
    struct lease_claim *claim;
    struct file *file;
    int descriptor;
    bool close_on_exec;
    struct offer offer;
    const struct thread *store;
};

/* Returns false if the descriptor can have no lease of any kind. */
static bool begin_grant(struct grant *grant, struct task *task, int descriptor)
{
    struct leases *leases = leases_for(task);
    *grant = (struct grant){.descriptor = descriptor};
    grant->file = descriptor_table_peek(task->descriptors, descriptor, &grant->close_on_exec);
    if (!leases || !grant->file)
        return false;
    grant->claim = &leases->claims[descriptor % LEASES];
    grant->claim->leases = leases;
    grant->offer.flags = grant->file->references == 1 ? grant->file->flags : -1;
    grant->offer.scan = scan_serial(grant->file->dentry);
    return true;
}

/* Nothing may have parked since begin_grant. */
static void finish_grant(struct grant *grant)
{
    struct lease_claim *claim = grant->claim;
    descriptor_claim_end(&claim->claim);
    claim->kind = grant->offer.kind;
    claim->store = grant->store;
    claim->claim.holder = claim->leases;
    claim->claim.is_closed = is_closed;
    claim->claim.settle = settle;
    descriptor_claim_begin(&claim->claim, grant->descriptor);

    struct lease *lease = shared(claim);
    grant->offer.generation = lease_generation(GENERATION_ALL);
    lease->descriptor = grant->descriptor;
    lease->offer = grant->offer;
    uint64_t state = (lease_turn(lease->state) + LEASE_TURN) | LEASE_HELD |
                     (grant->close_on_exec ? LEASE_CLOSE_ON_EXEC : 0) |
                     (claim->kind == OFFER_BYTES ? grant->file->offset : 0);
    atomic_store_explicit(&lease->state, state, memory_order_release);
}

/* Nobody else may be able to tell when it is read or closed. */
static bool is_quiet(const struct file *file)
{
    bool is_reader = (file->operations->quiet_reader || S_ISDIR(file->node->attributes.mode)) &&
                     (file->flags & (O_ACCMODE | O_PATH | O_DIRECT)) == O_RDONLY;
    return is_reader && !file->node->writers && file->dentry && dentry_is_unobserved(file->dentry);
}

static bool owns_offset(const struct file *file)
{
    return file->operations->quiet_reader && file->references == 1 &&
           (uint64_t)file->offset <= LEASE_OFFSET;
}

static void fill_parcel(struct grant *grant, struct task *task)
{
    struct parcel *parcel = &task->thread->slot->parcel;
    struct file *file = grant->file;
    struct statx status;
    if (dentry_stat(file->dentry, &status) < 0)
        return;
    end_claims(task->mm->leases, task->thread);
    grant->store = task->thread;
    lease_write_status(&parcel->status, &status);
    grant->offer.status = thread_address_of(task->thread, &parcel->status);
    grant->offer.bytes = thread_address_of(task->thread, parcel->bytes);
    if (file->references == 1)
        grant->offer.length =
            file_show_listing(file, parcel->bytes, PARCEL_BYTES, &grant->offer.end);
    if (grant->offer.length)
        grant->offer.kind = OFFER_LISTING;
    if (!owns_offset(file))
        return;

    size_t wanted = status.stx_size < PARCEL_BYTES ? status.stx_size + 1 : LARGE_FILE_START_BYTES;
    int reader = file->operations->quiet_reader(file);
    ssize_t count = reader < 0 ? reader : host_read(reader, parcel->bytes, wanted, 0, 0);
    grant->offer.kind = OFFER_BYTES;
    grant->offer.length = MAX(count, 0);
    grant->offer.end = count >= 0 && (size_t)count < wanted ? (uint64_t)count : UINT64_MAX;
}

void lease_after_open(struct task *task, int descriptor)
{
    struct grant grant;
    if (!begin_grant(&grant, task, descriptor) || !is_quiet(grant.file))
        return;
    fill_parcel(&grant, task);
    finish_grant(&grant);
}

void lease_after_use(struct task *task, int descriptor)
{
    struct grant grant;
    if (!begin_grant(&grant, task, descriptor) || !is_quiet(grant.file))
        return;
    if (file_is_at_end_of_directory(grant.file))
        grant.offer.kind = OFFER_LISTED;
    finish_grant(&grant);
}

void lease_after_write(struct task *task, int descriptor)
{
    struct grant grant;
    if (!begin_grant(&grant, task, descriptor))
        return;
    struct file *file = grant.file;
    struct leases *leases = task->mm->leases;
    if (file->operations->is_sink && file_is_writable(file) && file->dentry &&
        dentry_is_unobserved(file->dentry)) {
        grant.offer.kind = OFFER_SINK;
        finish_grant(&grant);
    } else if (!leases->spooling && pipe_of(file)) {
        descriptor_claim_end(&grant.claim->claim);
        if (!pipe_begin_spool(file, &grant.claim->claim, SPOOL_BYTES))
            return;
        grant.offer.kind = OFFER_SPOOL;
        grant.offer.length = SPOOL_BYTES;
        leases->spooling = grant.claim;
        finish_grant(&grant);
    }
}

bool lease_after_receive(struct task *task, int descriptor, size_t count)
{
    struct grant grant;
    if (!begin_grant(&grant, task, descriptor))
        return false;
    struct leases *leases = task->mm->leases;
    struct socket *socket = socket_of(grant.file);
    if (!socket || leases->taking_in || grant.file->references > 1)
        return false;
    grant.offer.kind = OFFER_INTAKE;
    grant.offer.length = socket_begin_intake(socket, &grant.claim->claim,
                                             leases->commons->store.intake, INTAKE_BYTES, count);
    if (!grant.offer.length)
        return false;
    leases->taking_in = grant.claim;
    finish_grant(&grant);
    return true;
}

static guest_address view_address(const struct task *task)
{
    return STUB_VIEWS + (guest_address)task->thread->index * STUB_VIEW_BYTES;
}

static bool has_view(const struct task *task, const struct file *file)
{
    return file->view_name && file->view_name == task->view.name &&
           file->view_writer_opens == file->node->writer_opens;
}

/* A large read through the slot copies twice. From the second one on, the stub copies once. */
static void map_view(struct task *task, struct file *file, uint64_t offset)
{
    static uint64_t last_name;
    if (!file->view_name || file->view_writer_opens != file->node->writer_opens) {
        file->view_name = ++last_name;
        file->view_writer_opens = file->node->writer_opens;
        return;
    }
    struct view view = {file->view_name, offset - offset % STUB_VIEW_BYTES};
    struct mapping_source source;
    if ((has_view(task, file) && task->view.start == view.start) ||
        task->thread->index >= STUB_VIEW_COUNT || file->operations->map(file, false, &source) < 0)
        return;
    SCOPED_FILE *held = file_get(file);
    struct batch batch;
    batch_begin(&batch);
    batch_lend(&batch, 0, source.descriptor);
    batch_add(&batch, SYS_mmap, view_address(task), STUB_VIEW_BYTES, PROT_READ,
              MAP_PRIVATE | MAP_FIXED, 0, view.start);
    end_claims(task->mm->leases, task->thread);
    task->view = result_is_error(mm_run(task->mm, &batch, NULL)) ? (struct view){0} : view;
}

static bool begin_reader(struct grant *grant, struct task *task, int descriptor)
{
    return begin_grant(grant, task, descriptor) && is_quiet(grant->file) &&
           owns_offset(grant->file);
}

void lease_after_read(struct task *task, int descriptor, int64_t offset, size_t count,
                      size_t wanted)
{
    struct grant grant;
    if (!begin_reader(&grant, task, descriptor))
        return;
    bool moves_offset = offset < 0;
    int64_t next = moves_offset ? grant.file->offset : offset;
    if (count >= PARCEL_BYTES && next < grant.file->node->attributes.size) {
        map_view(task, grant.file, next);
        if (!begin_reader(&grant, task, descriptor))
            return;
    }
    const struct file *file = grant.file;
    uint64_t size = file->node->attributes.size;
    grant.offer.kind = OFFER_BYTES;
    if (has_view(task, file) && size > task->view.start) {
        grant.store = task->thread;
        grant.offer.start = task->view.start;
        grant.offer.length = MIN(size - task->view.start, STUB_VIEW_BYTES);
        grant.offer.bytes = view_address(task);
    }
    bool is_at_end = moves_offset && count < wanted && (uint64_t)file->offset == size;
    grant.offer.end = is_at_end ? size : UINT64_MAX;
    finish_grant(&grant);
}

void lease_after_map(struct task *task, int descriptor, guest_address address, size_t length)
{
    struct grant grant;
    if (!begin_grant(&grant, task, descriptor) || !is_quiet(grant.file))
        return;
    const struct area *area = mm_find(task->mm, address);
    if (area && area->start <= address && area->file == grant.file &&
        !(area->flags & (AREA_SHARED | AREA_WRITTEN)) && !(area->protection & PROT_WRITE) &&
        !area->patched) {
        grant.offer.kind = OFFER_MAPPING;
        grant.offer.bytes = address;
        grant.offer.start = area->offset + (address - area->start);
        grant.offer.length = MIN(page_up(length), area->end - address);
        grant.offer.end = task->mm->space->journal_tail;
    }
    finish_grant(&grant);
}
