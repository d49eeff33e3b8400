/* See tree.h. A tree holds two descriptors however deep it is. */
#include "tree.h"

#include "flush.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES (64 * KIB)
#define MEASURED_DEPTH_MAX 4096
#define DIRECTORY_FLAGS (O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

void close_if_open(const int *descriptor)
{
    int error = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    errno = error;
}

static int fail_with(int error)
{
    errno = error;
    return -1;
}

void tree_start(struct tree *tree, int root)
{
    *tree = (struct tree){.root = root, .current = -1};
}

void tree_forget(struct tree *tree)
{
    close_if_open(&tree->current);
    free(tree->current_path);
    tree_start(tree, tree->root);
}

void tree_close(struct tree *tree)
{
    tree_forget(tree);
    close_if_open(&tree->root);
    tree->root = -1;
}

/* Opens the directory at rest, which is not empty, below start. */
static int walk(int start, const char *rest)
{
    int directory = start;
    while (*rest && directory >= 0) {
        size_t length = strcspn(rest, "/");
        char name[NAME_MAX + 1] = "";
        if (length <= NAME_MAX)
            *(char *)mempcpy(name, rest, length) = '\0';
        int next = name_is_plain(name, strlen(name))
                       ? openat(directory, name, O_PATH | DIRECTORY_FLAGS)
                       : fail_with(EINVAL);
        if (directory != start)
            close_if_open(&directory);
        directory = next;
        rest += length + (rest[length] == '/');
    }
    return directory;
}

static int directory_at(struct tree *tree, const char *path, size_t length)
{
    if (tree->root < 0)
        return fail_with(ENOENT);
    if (length == 0)
        return tree->root;
    const char *current = tree->current_path;
    if (current && strncmp(current, path, length) == 0 && !current[length])
        return tree->current;
    char *wanted = strndup(path, length);
    if (!wanted)
        return -1;
    const char *rest = current ? path_below(wanted, current) : NULL;
    int directory = rest ? walk(tree->current, rest) : walk(tree->root, wanted);
    if (directory < 0) {
        free(wanted);
        return -1;
    }
    tree_forget(tree);
    tree->current = directory;
    tree->current_path = wanted;
    return directory;
}

int tree_directory(struct tree *tree, const char *path)
{
    return directory_at(tree, path, strlen(path));
}

int tree_parent(struct tree *tree, const char *path)
{
    const char *name = path_name(path);
    if (*path && !name_is_plain(name, strlen(name)))
        return fail_with(EINVAL);
    return directory_at(tree, path, name == path ? 0 : (size_t)(name - path - 1));
}

int tree_stat(struct tree *tree, const char *path, struct statx *status)
{
    int parent = tree_parent(tree, path);
    if (parent >= 0 && statx(parent, path_name(path), AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
                             STATX_BASIC_STATS | STATX_BTIME, status) == 0)
        return 0;
    *status = (struct statx){0};
    return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
}

mode_t tree_type(struct tree *tree, const char *path)
{
    struct statx status;
    return tree_stat(tree, path, &status) < 0 ? 0 : status.stx_mode & S_IFMT;
}

int tree_open_file(struct tree *tree, const char *path)
{
    struct statx before;
    if (tree_stat(tree, path, &before) < 0)
        return -1;
    if (!S_ISREG(before.stx_mode))
        return fail_with(before.stx_mode ? EINVAL : ENOENT);
    /* A running sandbox can swap the file between the two looks. */
    int file = openat(tree_parent(tree, path), path_name(path),
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || (fstat(file, &status) == 0 && S_ISREG(status.st_mode)))
        return file;
    close(file);
    return fail_with(EINVAL);
}

int tree_read(struct tree *tree, const char *path, size_t limit, struct buffer *content)
{
    int parent = tree_parent(tree, path);
    if (parent < 0)
        return -1;
    char target[PATH_MAX];
    ssize_t length = readlinkat(parent, path_name(path), target, sizeof target);
    if (length >= 0) {
        buffer_append(content, target, length);
        return 0;
    }
    CLOSED int file = tree_open_file(tree, path);
    return file < 0 ? -1 : file_read_all(file, limit, content);
}

static void add_entry(struct tree_listing *listing, int directory, const char *name, unsigned type)
{
    if (!name_is_plain(name, strlen(name)))
        return;
    struct stat status;
    if (type == DT_UNKNOWN && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        type = IFTODT(status.st_mode);
    tree_listing_add(listing, text_copy(name, strlen(name)), DTTOIF(type));
}

void tree_listing_add(struct tree_listing *listing, const char *name, mode_t type)
{
    listing->items = grow(listing->items, listing->count, sizeof *listing->items);
    listing->items[listing->count++] = (struct listed){name, type};
}

int tree_list(struct tree *tree, const char *path, struct tree_listing *listing)
{
    int handle = tree_directory(tree, path);
    CLOSED int directory = handle < 0 ? -1 : openat(handle, ".", O_RDONLY | DIRECTORY_FLAGS);
    if (directory < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    _Alignas(struct dirent64) char bytes[32 * KIB];
    ssize_t length;
    while ((length = getdents64(directory, bytes, sizeof bytes)) > 0) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(bytes + at);
            const char *name = bytes + at + offsetof(struct dirent64, d_name);
            add_entry(listing, directory, name, entry->d_type);
            at += entry->d_reclen;
        }
    }
    return length < 0 && errno != ENOENT ? -1 : 0;
}

int entry_set_mode(int parent, const char *name, mode_t mode)
{
    CLOSED int file = openat(parent, name, O_RDONLY | DIRECTORY_FLAGS);
    /* glibc's form without following needs /proc, so it is only the second choice. */
    return file >= 0 ? fchmod(file, mode) : fchmodat(parent, name, mode, AT_SYMLINK_NOFOLLOW);
}

/* Leaves the set-group-id bit as it is. */
int tree_set_directory_mode(struct tree *tree, const char *path, mode_t keep, mode_t add)
{
    struct statx status;
    if (tree_stat(tree, path, &status) < 0)
        return -1;
    mode_t mode = (status.stx_mode & (keep | S_ISGID)) | add;
    if (!S_ISDIR(status.stx_mode) || mode == (status.stx_mode & ALLPERMS))
        return 0;
    int parent = tree_parent(tree, path);
    const char *name = *path ? path_name(path) : ".";
    if (entry_set_mode(parent, name, mode) < 0)
        return -1;
    flush_later(parent, name);
    return 0;
}

static uint64_t disk_use(struct tree *tree, const char *path, size_t depth)
{
    struct statx status;
    if (tree_stat(tree, path, &status) < 0)
        return 0;
    uint64_t bytes = status.stx_blocks * S_BLKSIZE;
    if (!S_ISDIR(status.stx_mode))
        return bytes / MAX(status.stx_nlink, 1);
    struct tree_listing listing = {0};
    if (depth < MEASURED_DEPTH_MAX)
        tree_list(tree, path, &listing);
    for (size_t i = 0; i < listing.count; i++)
        bytes += disk_use(tree, path_child(path, listing.items[i].name), depth + 1);
    return bytes;
}

uint64_t tree_disk_use(const char *path)
{
    struct tree tree;
    tree_start(&tree, open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
    uint64_t bytes = disk_use(&tree, "", 0);
    tree_close(&tree);
    return bytes;
}

bool error_is_full_disk(int error)
{
    return error == ENOSPC || error == EDQUOT;
}

int file_read_all(int descriptor, size_t limit, struct buffer *content)
{
    struct stat status;
    if (fstat(descriptor, &status) < 0)
        return -1;
    char chunk[CHUNK_BYTES];
    for (size_t total = 0; MAX(total, (size_t)status.st_size) <= limit;) {
        ssize_t length = read(descriptor, chunk, sizeof chunk);
        if (length <= 0)
            return (int)length;
        buffer_append(content, chunk, length);
        total += length;
    }
    return fail_with(EFBIG);
}

int file_write_all(int descriptor, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, length - done);
        if (written < 0 && errno != EINTR)
            return -1;
        done += MAX(written, 0);
    }
    return 0;
}

int file_store(int directory, const char *name, const void *bytes, size_t length)
{
    const char *temporary = text_format("%s.new", name);
    if (tree_remove(directory, temporary) < 0)
        return -1;
    CLOSED int file = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || file_write_all(file, bytes, length) < 0 || fsync(file) < 0 ||
        renameat(directory, temporary, directory, name) < 0) {
        int error = errno;
        unlinkat(directory, temporary, 0);
        return fail_with(error);
    }
    flush_later(directory, ".");
    return flush_now();
}

/* Where data next begins. A file system that cannot tell has no holes. */
static off_t next_data(int file, off_t offset, off_t size)
{
    off_t found = lseek(file, offset, SEEK_DATA);
    if (found >= 0)
        return found;
    return errno == ENXIO ? size : offset;
}

static int copy_range(int from, int to, off_t offset, off_t end)
{
    if (lseek(to, offset, SEEK_SET) < 0)
        return -1;
    while (offset < end && copy_file_range(from, &offset, to, NULL, end - offset, 0) > 0)
        continue;
    char chunk[CHUNK_BYTES];
    while (offset < end) {
        ssize_t length = pread(from, chunk, MIN(sizeof chunk, (size_t)(end - offset)), offset);
        if (length <= 0)
            return length < 0 ? -1 : fail_with(EIO);
        if (file_write_all(to, chunk, length) < 0)
            return -1;
        offset += length;
    }
    return 0;
}

int file_copy(int from, int to)
{
    struct stat status;
    if (fstat(from, &status) < 0)
        return -1;
    off_t size = status.st_size;
    if (status.st_blocks * S_BLKSIZE >= size)
        return copy_range(from, to, 0, size);
    for (off_t offset = next_data(from, 0, size); offset < size;) {
        off_t hole = lseek(from, offset, SEEK_HOLE);
        off_t end = hole > offset ? MIN(hole, size) : size;
        if (copy_range(from, to, offset, end) < 0)
            return -1;
        offset = next_data(from, end, size);
    }
    return ftruncate(to, size);
}

int file_equal(int left, int right)
{
    off_t size = lseek(left, 0, SEEK_END);
    off_t right_size = lseek(right, 0, SEEK_END);
    if (size < 0 || right_size < 0)
        return -1;
    if (size != right_size)
        return 0;
    char left_bytes[CHUNK_BYTES];
    char right_bytes[CHUNK_BYTES];
    for (off_t offset = 0; offset < size;) {
        ssize_t left_length = pread(left, left_bytes, CHUNK_BYTES, offset);
        ssize_t right_length = pread(right, right_bytes, CHUNK_BYTES, offset);
        if (left_length < 0 || right_length < 0)
            return -1;
        if (left_length == 0 || left_length != right_length ||
            memcmp(left_bytes, right_bytes, left_length) != 0)
            return 0;
        offset += left_length;
        if (offset < size) {
            off_t left_data = next_data(left, offset, size);
            off_t right_data = next_data(right, offset, size);
            offset = MIN(left_data, right_data);
        }
    }
    return 1;
}
