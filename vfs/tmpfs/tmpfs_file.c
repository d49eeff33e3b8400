/*
 * The contents of tmpfs files.
 *
 * A small file lives in the sentry's heap, so that it costs no host descriptor. Once it is large,
 * sparse, mapped or sealed it moves to a host file in memory, and the host enforces its
 * seals. Such a file is charged for all that is written to it; when the allowance runs out, the
 * host is asked what each really holds.
 */
#include "kernel/host.h"
#include "kernel/report.h"
#include "kernel/vfs.h"
#include "tmpfs.h"
#include "vfs/file/regular.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HEAP_FILE_BYTES_MAX ((int64_t)(256 * KIB))
#define DEFAULT_ALLOWANCE_MIN (256 * MIB)
#define DEFAULT_ALLOWANCE_MAX (8 * GIB)
#define BLOCK_BYTES 512
#define SHORTAGE_ALLOWANCE_MIN ((int64_t)(16 * MIB))
#define SHORTAGE_NANOSECONDS NANOSECONDS_PER_SECOND

static struct list hosted_nodes;
static int64_t total_charged;
static int64_t shortage_allowance, shortage_end;

/* Half of what the host had to spare at the start, so that filling it leaves the host alive. */
static uint64_t default_allowance(void)
{
    uint64_t half = DEFAULT_ALLOWANCE_MAX;
    LAUNCH_FOR_EACH(record, "machine") {
        if (strcmp(record->fields[0], "available") == 0)
            half = strtoull(record->fields[1], NULL, 10) / 2 / KIB * MIB;
    }
    return MIN(MAX(half, DEFAULT_ALLOWANCE_MIN), DEFAULT_ALLOWANCE_MAX);
}

static int64_t allowance(void)
{
    static int64_t bytes;
    if (!bytes) {
        uint64_t limit = launch_limit("memory", default_allowance());
        bytes = MIN(limit, INT64_MAX / 4);
    }
    return bytes;
}

static void set_charge(struct tmpfs_node *node, int64_t bytes)
{
    total_charged += bytes - node->charged;
    node->charged = bytes;
    node->node.attributes.blocks = page_up(bytes) / BLOCK_BYTES;
}

void tmpfs_settle(struct tmpfs_node *node)
{
    struct statx status;
    if (host_stat(node->descriptor, "", &status) == 0)
        set_charge(node, status.stx_blocks * BLOCK_BYTES);
}

static void settle_all(void)
{
    LIST_FOR_EACH(struct tmpfs_node, node, &hosted_nodes, hosted)
        tmpfs_settle(node);
}

void vfs_note_memory_shortage(void)
{
    settle_all();
    shortage_allowance = MAX(total_charged, SHORTAGE_ALLOWANCE_MIN);
    shortage_end = deadline_after(SHORTAGE_NANOSECONDS);
}

static bool shortage_forbids(int64_t bytes)
{
    return shortage_end && bytes > shortage_allowance - total_charged &&
           clock_monotonic() < shortage_end;
}

static int charge(struct tmpfs_node *node, int64_t bytes)
{
    if (bytes > allowance() - total_charged || shortage_forbids(bytes))
        settle_all();
    if (shortage_forbids(bytes)) {
        report_limit("files in memory, such as /tmp (the rest of the memory is left to the host)");
        return -ENOSPC;
    }
    if (bytes > allowance() - total_charged) {
        report_limit("files in memory, such as /tmp (%lu MiB; see --memory)", allowance() / MIB);
        return -ENOSPC;
    }
    set_charge(node, node->charged + bytes);
    return 0;
}

void tmpfs_count_blocks(struct statfs *usage)
{
    settle_all();
    usage->f_blocks = allowance() / PAGE_BYTES;
    usage->f_bfree = usage->f_bavail = MAX(allowance() - total_charged, 0) / PAGE_BYTES;
}

int tmpfs_refresh(struct dentry *dentry)
{
    struct tmpfs_node *node = tmpfs_node_of(dentry->node);
    if (node->descriptor >= 0)
        tmpfs_settle(node);
    return 0;
}

static void free_bytes(struct tmpfs_node *node)
{
    free(node->bytes);
    node->bytes = NULL;
    node->capacity = 0;
}

void tmpfs_release_contents(struct tmpfs_node *node)
{
    set_charge(node, 0);
    free_bytes(node);
    tmpfs_free_extents(node);
    list_remove(&node->idle);
    list_remove(&node->hosted);
    if (node->descriptor >= 0)
        host_close(node->descriptor);
}

/* Makes the heap hold at least length bytes, with zeros from the present size up to length. */
static int extend_bytes(struct tmpfs_node *node, int64_t length)
{
    if ((size_t)length > node->capacity) {
        size_t capacity = MAX((size_t)length, 2 * node->capacity);
        int error = charge(node, capacity - node->capacity);
        char *bytes = error ? NULL : realloc(node->bytes, capacity);
        if (!bytes) {
            set_charge(node, node->capacity);
            return -ENOSPC;
        }
        node->bytes = bytes;
        node->capacity = capacity;
    }
    int64_t size = node->node.attributes.size;
    if (length > size)
        memset(node->bytes + size, 0, length - size);
    return 0;
}

int tmpfs_set_text(struct tmpfs_node *node, const char *text)
{
    size_t length = strlen(text);
    int error = extend_bytes(node, length);
    if (error || !length)
        return error;
    memcpy(node->bytes, text, length);
    node->node.attributes.size = length;
    return 0;
}

void tmpfs_adopt_descriptor(struct tmpfs_node *node, int descriptor)
{
    node->descriptor = descriptor;
    list_append(&hosted_nodes, &node->hosted);
}

static int move_to_host(struct tmpfs_node *node)
{
    if (node->descriptor >= 0)
        return 0;
    int descriptor = regular_memory_file(node->bytes, node->node.attributes.size);
    if (descriptor < 0)
        return descriptor;
    tmpfs_adopt_descriptor(node, descriptor);
    free_bytes(node);
    return node->node.filesystem->read_only ? regular_freeze(descriptor) : 0;
}

/* For a change that leaves zeros up to start, and makes the file at least end long. */
static int make_room(struct tmpfs_node *node, int64_t start, int64_t end)
{
    bool leaves_hole = page_down(start) > page_up(node->node.attributes.size);
    return leaves_hole || end > HEAP_FILE_BYTES_MAX ? move_to_host(node) : 0;
}

static ssize_t tmpfs_read(struct file *file, struct io *io, int64_t *offset, int flags)
{
    struct tmpfs_node *node = tmpfs_node_of(file->node);
    struct attributes *attributes = &file->node->attributes;
    if (io->remaining)
        node_note_access(file->node, flags);
    if (node->descriptor >= 0)
        return regular_read_host(node->descriptor, io, offset, attributes->size);
    return regular_read_memory(node->bytes, attributes->size, io, offset);
}

static ssize_t write_contents(struct tmpfs_node *node, struct io *io, int64_t *offset)
{
    int64_t end = *offset + io->remaining;
    int error = make_room(node, *offset, end);
    if (error)
        return error;
    if (node->descriptor >= 0) {
        error = charge(node, page_up(end) - page_down(*offset));
        return error ? error : regular_write_host(node->descriptor, io, offset, 0);
    }
    error = extend_bytes(node, end);
    if (error)
        return error;
    ssize_t moved = io_take(io, node->bytes + *offset, io->remaining);
    *offset += MAX(moved, 0);
    return moved;
}

static ssize_t tmpfs_write(struct file *file, struct io *io, int64_t *offset, int flags)
{
    if (!io->remaining)
        return 0;
    int error = regular_begin_write(file, io, offset, flags);
    if (error)
        return error;
    ssize_t moved = write_contents(tmpfs_node_of(file->node), io, offset);
    if (moved > 0) {
        file->node->attributes.size = MAX(file->node->attributes.size, *offset);
        node_touch(file->node);
    }
    return moved;
}

static int64_t tmpfs_seek(struct file *file, int64_t offset, int whence)
{
    return regular_seek(file, offset, whence, file->node->attributes.size,
                        tmpfs_node_of(file->node)->descriptor);
}

static int tmpfs_truncate(struct file *file, int64_t length)
{
    struct tmpfs_node *node = tmpfs_node_of(file->node);
    int error = make_room(node, length, length);
    if (error)
        return error;
    if (node->descriptor >= 0) {
        error = host_truncate(node->descriptor, length);
    } else if (length) {
        error = extend_bytes(node, length);
    } else {
        free_bytes(node);
        set_charge(node, 0);
    }
    if (error)
        return error;
    file->node->attributes.size = length;
    node_touch(file->node);
    return 0;
}

static int tmpfs_allocate(struct file *file, int mode, int64_t offset, int64_t length)
{
    struct tmpfs_node *node = tmpfs_node_of(file->node);
    if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE))
        return -EOPNOTSUPP;
    int error = move_to_host(node);
    if (!error && !(mode & FALLOC_FL_PUNCH_HOLE))
        error = charge(node, length);
    if (!error)
        error = host_allocate(node->descriptor, mode, offset, length);
    if (error)
        return error;
    if (!(mode & FALLOC_FL_KEEP_SIZE))
        file->node->attributes.size = MAX(file->node->attributes.size, offset + length);
    node_touch(file->node);
    return 0;
}

static int tmpfs_sync(UNUSED struct file *file)
{
    return 0;
}

/* A host file in memory cannot be opened again read-only, so this is the one descriptor there is.
 */
static int tmpfs_map(struct file *file, bool shared_write, struct mapping_source *source)
{
    struct tmpfs_node *node = tmpfs_node_of(file->node);
    int error = move_to_host(node);
    node_note_access(file->node, file->flags);
    *source = (struct mapping_source){node->descriptor, shared_write};
    return error;
}

static long tmpfs_control(struct file *file, int command, uint64_t argument)
{
    struct tmpfs_node *node = tmpfs_node_of(file->node);
    if (command == F_GET_SEALS) {
        if (!node->sealable)
            return F_SEAL_SEAL;
        return node->descriptor < 0 ? 0 : host_control(node->descriptor, F_GET_SEALS, 0);
    }
    if (command != F_ADD_SEALS)
        return -EINVAL;
    if (!node->sealable)
        return -EPERM;
    int error = move_to_host(node);
    return error ? error : host_control(node->descriptor, F_ADD_SEALS, (unsigned)argument);
}

static void tmpfs_close(struct file *file)
{
    tmpfs_note_close(tmpfs_node_of(file->node));
}

static const struct file_operations tmpfs_file_operations = {
    .read = tmpfs_read,
    .write = tmpfs_write,
    .seek = tmpfs_seek,
    .control = tmpfs_control,
    .map = tmpfs_map,
    .truncate = tmpfs_truncate,
    .allocate = tmpfs_allocate,
    .sync = tmpfs_sync,
    .release = tmpfs_close,
};

int tmpfs_open(struct file *file)
{
    int error = tmpfs_note_open(tmpfs_node_of(file->node));
    if (!error)
        file->operations = &tmpfs_file_operations;
    return error;
}
