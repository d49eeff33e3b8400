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

uint64_t delegation_generation(enum generation kind)
{
    return vfs_generation() + (kind == GENERATION_ALL ? vfs_content_changes : 0);
}

void delegation_write_status(struct file_status *to, const struct statx *status)
{
    struct stat converted = stat_from_statx(status);
    memcpy(to->statx, status, sizeof(*status));
    memcpy(to->stat, &converted, sizeof(converted));
}

static struct delegation_claim *own(struct descriptor_claim *claim)
{
    return CONTAINER_OF(claim, struct delegation_claim, claim);
}

static struct delegation *shared(const struct delegation_claim *claim)
{
    return &claim->delegations->shared_area->fastpath
                .delegations[claim - claim->delegations->claims];
}

static void publish_none_free_below(struct delegations *delegations, int descriptor)
{
    if (delegations->none_free_below != descriptor)
        delegations->shared_area->fastpath.none_free_below = delegations->none_free_below =
            descriptor;
}

static bool is_closed(struct descriptor_claim *claim)
{
    return shared(own(claim))->state & DELEGATION_CLOSED;
}

static struct file *settle(struct descriptor_claim *base, struct file *file, bool *close_on_exec)
{
    struct delegation_claim *claim = own(base);
    struct delegations *delegations = claim->delegations;
    /* The number may be about to become free, and the stub must not pass it over meanwhile. */
    publish_none_free_below(delegations, MIN(delegations->none_free_below, base->descriptor));
    uint64_t state = atomic_fetch_and(&shared(claim)->state, delegation_turn(UINT64_MAX));
    int64_t offset = (int64_t)(state & DELEGATION_OFFSET);
    *close_on_exec = state & DELEGATION_CLOSE_ON_EXEC;
    if (claim->kind == OFFER_WRITE_BUFFER) {
        delegations->write_buffer_claim = NULL;
        pipe_end_write_buffer(file, delegations->shared_area->buffers.write_buffer,
                              MIN((size_t)offset, WRITE_BUFFER_BYTES));
        return file;
    }
    if (claim->kind == OFFER_READ_BUFFER) {
        delegations->read_buffer_claim = NULL;
        socket_end_read_buffer(socket_of(file), delegations->shared_area->buffers.read_buffer,
                               offset);
        return file;
    }
    if (state & DELEGATION_CLOSED)
        return NULL;
    if (delegation_entry(state))
        file = prefetch_take_file(delegations, delegation_entry(state) - 1);
    if (file &&
        (delegation_entry(state) || claim->kind == OFFER_BYTES || claim->kind == OFFER_LISTING))
        file->offset = offset;
    return file;
}

static void end_claims(struct delegations *delegations, const struct thread *store)
{
    for (size_t i = 0; delegations && i < DELEGATIONS; i++) {
        if (!store || delegations->claims[i].store == store)
            descriptor_claim_end(&delegations->claims[i].claim);
    }
}

void delegation_leave_thread(struct task *task)
{
    end_claims(task->mm->delegations, task->thread);
    task->read_map.name = 0;
}

void delegation_end_all(struct mm *mm)
{
    if (!mm->delegations)
        return;
    end_claims(mm->delegations, NULL);
    prefetches_release(mm->delegations);
    free(mm->delegations);
    mm->delegations = NULL;
}

static unsigned shares_of(const struct delegations *delegations, const struct task *task)
{
    if (!delegations || delegations->descriptors != task->descriptors)
        return 0;
    bool sees_the_same =
        delegations->fs == task->fs && delegations->credentials == task->credentials;
    return SHARES_DELEGATIONS | (sees_the_same ? SHARES_PREFETCHES : 0);
}

/* The space's delegations, if the task may use them. One that is alone there makes them its own. */
static struct delegations *delegations_for(struct task *task)
{
    struct mm *mm = task->mm;
    if (!mm->delegations && !task->borrows_thread &&
        (mm->delegations = calloc(1, sizeof(*mm->delegations))))
        mm->delegations->shared_area = mm->space->shared_area;
    struct delegations *delegations = mm->delegations;
    if (delegations && (!delegations->descriptors || mm->users == 1) &&
        !(shares_of(delegations, task) & SHARES_PREFETCHES)) {
        end_claims(delegations, NULL);
        prefetches_release(delegations);
        delegations->descriptors = task->descriptors;
        delegations->fs = task->fs;
        delegations->credentials = task->credentials;
    }
    return shares_of(delegations, task) ? delegations : NULL;
}

unsigned delegation_shares(struct task *task)
{
    return shares_of(delegations_for(task), task);
}

void delegation_publish(struct task *task)
{
    struct delegations *delegations = task->mm->delegations;
    unsigned shares = shares_of(delegations, task);
    if (task->mirror->shares != shares)
        task->mirror->shares = shares;
    if (!shares || !delegations->has_prefetched_files)
        return;
    /* Another process with the same table could free a number, and this space would not hear. */
    bool is_private = descriptor_table_users(task->descriptors) == task->process->task_count;
    publish_none_free_below(delegations, is_private ? descriptor_lowest_empty() : 0);
}

/* A delegation in the making. */
struct grant {
    struct delegation_claim *claim;
    struct file *file;
    int descriptor;
    bool close_on_exec;
    struct offer offer;
    const struct thread *store;
};

/* Returns false if the descriptor can have no delegation of any kind. */
static bool begin_grant(struct grant *grant, struct task *task, int descriptor)
{
    struct delegations *delegations = delegations_for(task);
    *grant = (struct grant){.descriptor = descriptor};
    grant->file = descriptor_table_peek(task->descriptors, descriptor, &grant->close_on_exec);
    if (!delegations || !grant->file)
        return false;
    grant->claim = &delegations->claims[descriptor % DELEGATIONS];
    grant->claim->delegations = delegations;
    grant->offer.flags = grant->file->references == 1 ? grant->file->flags : -1;
    grant->offer.scan = scan_serial(grant->file->dentry);
    return true;
}

/* Nothing may have parked since begin_grant. */
static void finish_grant(struct grant *grant)
{
    struct delegation_claim *claim = grant->claim;
    descriptor_claim_end(&claim->claim);
    claim->kind = grant->offer.kind;
    claim->store = grant->store;
    claim->claim.holder = claim->delegations;
    claim->claim.is_closed = is_closed;
    claim->claim.settle = settle;
    descriptor_claim_begin(&claim->claim, grant->descriptor);

    struct delegation *delegation = shared(claim);
    grant->offer.generation = delegation_generation(GENERATION_ALL);
    delegation->descriptor = grant->descriptor;
    delegation->offer = grant->offer;
    uint64_t state = (delegation_turn(delegation->state) + DELEGATION_TURN) | DELEGATION_HELD |
                     (grant->close_on_exec ? DELEGATION_CLOSE_ON_EXEC : 0) |
                     (claim->kind == OFFER_BYTES ? grant->file->offset : 0);
    atomic_store_explicit(&delegation->state, state, memory_order_release);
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
           (uint64_t)file->offset <= DELEGATION_OFFSET;
}

static void fill_inline_file(struct grant *grant, struct task *task)
{
    struct inline_file *inline_file = &task->thread->slot->inline_file;
    struct file *file = grant->file;
    struct statx status;
    if (dentry_stat(file->dentry, &status) < 0)
        return;
    end_claims(task->mm->delegations, task->thread);
    grant->store = task->thread;
    delegation_write_status(&inline_file->status, &status);
    grant->offer.status = thread_address_of(task->thread, &inline_file->status);
    grant->offer.bytes = thread_address_of(task->thread, inline_file->bytes);
    if (file->references == 1)
        grant->offer.length =
            file_show_listing(file, inline_file->bytes, INLINE_FILE_BYTES, &grant->offer.end);
    if (grant->offer.length)
        grant->offer.kind = OFFER_LISTING;
    if (!owns_offset(file))
        return;

    size_t wanted =
        status.stx_size < INLINE_FILE_BYTES ? status.stx_size + 1 : LARGE_FILE_START_BYTES;
    int reader = file->operations->quiet_reader(file);
    ssize_t count = reader < 0 ? reader : host_read(reader, inline_file->bytes, wanted, 0, 0);
    grant->offer.kind = OFFER_BYTES;
    grant->offer.length = MAX(count, 0);
    grant->offer.end = count >= 0 && (size_t)count < wanted ? (uint64_t)count : UINT64_MAX;
}

void delegation_after_open(struct task *task, int descriptor)
{
    struct grant grant;
    if (!begin_grant(&grant, task, descriptor) || !is_quiet(grant.file))
        return;
    fill_inline_file(&grant, task);
    finish_grant(&grant);
}

void delegation_after_use(struct task *task, int descriptor)
{
    struct grant grant;
    if (!begin_grant(&grant, task, descriptor) || !is_quiet(grant.file))
        return;
    if (file_is_at_end_of_directory(grant.file))
        grant.offer.kind = OFFER_LISTED;
    finish_grant(&grant);
}

void delegation_after_write(struct task *task, int descriptor)
{
    struct grant grant;
    if (!begin_grant(&grant, task, descriptor))
        return;
    struct file *file = grant.file;
    struct delegations *delegations = task->mm->delegations;
    if (file->operations->is_sink && file_is_writable(file) && file->dentry &&
        dentry_is_unobserved(file->dentry)) {
        grant.offer.kind = OFFER_SINK;
        finish_grant(&grant);
    } else if (!delegations->write_buffer_claim && pipe_of(file)) {
        descriptor_claim_end(&grant.claim->claim);
        if (!pipe_begin_write_buffer(file, &grant.claim->claim, WRITE_BUFFER_BYTES))
            return;
        grant.offer.kind = OFFER_WRITE_BUFFER;
        grant.offer.length = WRITE_BUFFER_BYTES;
        delegations->write_buffer_claim = grant.claim;
        finish_grant(&grant);
    }
}

bool delegation_after_receive(struct task *task, int descriptor, size_t count)
{
    struct grant grant;
    if (!begin_grant(&grant, task, descriptor))
        return false;
    struct delegations *delegations = task->mm->delegations;
    struct socket *socket = socket_of(grant.file);
    if (!socket || delegations->read_buffer_claim || grant.file->references > 1)
        return false;
    grant.offer.kind = OFFER_READ_BUFFER;
    grant.offer.length = socket_begin_read_buffer(socket, &grant.claim->claim,
                                                  delegations->shared_area->buffers.read_buffer,
                                                  READ_BUFFER_BYTES, count);
    if (!grant.offer.length)
        return false;
    delegations->read_buffer_claim = grant.claim;
    finish_grant(&grant);
    return true;
}

static guest_address read_map_address(const struct task *task)
{
    return STUB_READ_MAPS + (guest_address)task->thread->index * STUB_READ_MAP_BYTES;
}

static bool has_read_map(const struct task *task, const struct file *file)
{
    return file->read_map_name && file->read_map_name == task->read_map.name &&
           file->read_map_writer_opens == file->node->writer_opens;
}

/* A large read through the slot copies twice. From the second one on, the stub copies once. */
static void make_read_map(struct task *task, struct file *file, uint64_t offset)
{
    static uint64_t last_name;
    if (!file->read_map_name || file->read_map_writer_opens != file->node->writer_opens) {
        file->read_map_name = ++last_name;
        file->read_map_writer_opens = file->node->writer_opens;
        return;
    }
    struct read_map read_map = {file->read_map_name, offset - offset % STUB_READ_MAP_BYTES};
    struct mapping_source source;
    if ((has_read_map(task, file) && task->read_map.start == read_map.start) ||
        task->thread->index >= STUB_READ_MAP_COUNT ||
        file->operations->map(file, false, &source) < 0)
        return;
    SCOPED_FILE *held = file_get(file);
    struct batch batch;
    batch_begin(&batch);
    batch_lend(&batch, 0, source.descriptor);
    batch_add(&batch, SYS_mmap, read_map_address(task), STUB_READ_MAP_BYTES, PROT_READ,
              MAP_PRIVATE | MAP_FIXED, 0, read_map.start);
    end_claims(task->mm->delegations, task->thread);
    task->read_map =
        result_is_error(mm_run(task->mm, &batch, NULL)) ? (struct read_map){0} : read_map;
}

static bool begin_reader(struct grant *grant, struct task *task, int descriptor)
{
    return begin_grant(grant, task, descriptor) && is_quiet(grant->file) &&
           owns_offset(grant->file);
}

void delegation_after_read(struct task *task, int descriptor, int64_t offset, size_t count,
                           size_t wanted)
{
    struct grant grant;
    if (!begin_reader(&grant, task, descriptor))
        return;
    bool moves_offset = offset < 0;
    int64_t next = moves_offset ? grant.file->offset : offset;
    if (count >= INLINE_FILE_BYTES && next < grant.file->node->attributes.size) {
        make_read_map(task, grant.file, next);
        if (!begin_reader(&grant, task, descriptor))
            return;
    }
    const struct file *file = grant.file;
    uint64_t size = file->node->attributes.size;
    grant.offer.kind = OFFER_BYTES;
    if (has_read_map(task, file) && size > task->read_map.start) {
        grant.store = task->thread;
        grant.offer.start = task->read_map.start;
        grant.offer.length = MIN(size - task->read_map.start, STUB_READ_MAP_BYTES);
        grant.offer.bytes = read_map_address(task);
    }
    bool is_at_end = moves_offset && count < wanted && (uint64_t)file->offset == size;
    grant.offer.end = is_at_end ? size : UINT64_MAX;
    finish_grant(&grant);
}

void delegation_after_map(struct task *task, int descriptor, guest_address address, size_t length)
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
        grant.offer.end = task->mm->space->map_log_tail;
    }
    finish_grant(&grant);
}
