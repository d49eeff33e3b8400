/* Small files and directory trees on the host. Nothing here blocks on a FIFO or a device. */
#include "host/support.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READING (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static void close_keeping_errno(int descriptor)
{
    int error = errno;
    close(descriptor);
    errno = error;
}

static char *read_all(int descriptor, size_t limit, size_t *length)
{
    struct stat status;
    if (fstat(descriptor, &status) < 0)
        return NULL;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return NULL;
    }
    /* The size is only a hint: files in /proc give 0. */
    size_t capacity = MIN(MAX((size_t)status.st_size, 2 * KIB), limit) + 1;
    char *content = allocate(capacity + 1, 1);
    size_t used = 0;
    for (ssize_t got; (got = read(descriptor, content + used, capacity - used)) != 0;) {
        if (got < 0)
            return NULL;
        used += got;
        if (used > limit) {
            errno = EFBIG;
            return NULL;
        }
        if (used == capacity) {
            capacity *= 2;
            content = memcpy(allocate(capacity + 1, 1), content, used);
        }
    }
    if (length)
        *length = used;
    return content;
}

char *file_load_descriptor(int descriptor, const char *path, size_t limit, size_t *length)
{
    char *content = read_all(descriptor, limit, length);
    if (!content && errno == EFBIG)
        error_set("%s is larger than the limit of %s", path, text_size(limit));
    else if (!content && errno == EINVAL)
        error_set("%s is not a regular file", path);
    else if (!content)
        error_set_errno("read", path);
    return content;
}

static int open_to_read(int directory, const char *path, int flags)
{
    int descriptor = openat(directory, path, READING | flags);
    return descriptor < 0 ? error_set_errno("read", path) : descriptor;
}

char *file_load(int directory, const char *path, int flags, size_t limit, size_t *length)
{
    int descriptor = open_to_read(directory, path, flags);
    if (descriptor < 0)
        return NULL;
    char *content = file_load_descriptor(descriptor, path, limit, length);
    close_keeping_errno(descriptor);
    return content;
}

/* As Windows Notepad and PowerShell write it. */
static char *from_utf16(char *bytes, size_t *length)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return NULL;
    size_t room = 2 * *length;
    char *text = allocate(room + 1, 1);
    char *end = text;
    size_t result = iconv(converter, &bytes, length, &end, &room);
    iconv_close(converter);
    *length = end - text;
    return result == (size_t)-1 ? NULL : text;
}

/* Trust records hold this text, so a change to what it is for any file would revoke them. */
const char *file_load_text_descriptor(int descriptor, const char *path, size_t limit)
{
    size_t length = 0;
    char *text = file_load_descriptor(descriptor, path, limit, &length);
    if (!text)
        return NULL;
    if (text_after(text, "\xff\xfe") || text_after(text, "\xfe\xff"))
        text = from_utf16(text, &length);
    if (!text || strlen(text) != length) {
        errno = EILSEQ;
        error_set(text ? "%s holds NUL bytes; save it as UTF-8 text"
                       : "%s: cannot read it as UTF-16; save it as UTF-8",
                  path);
        return NULL;
    }
    /* Old Macs end lines with CR alone, which would let a comment swallow the rest. */
    for (char *at = text; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? '\r' : '\n';
    return text_skip_mark(text);
}

const char *file_load_text(const char *path, size_t limit)
{
    int descriptor = open_to_read(AT_FDCWD, path, 0);
    if (descriptor < 0)
        return NULL;
    const char *text = file_load_text_descriptor(descriptor, path, limit);
    close_keeping_errno(descriptor);
    return text;
}

int kernel_file_write(const char *directory, const char *name, const char *text)
{
    const char *path = path_join(directory, name);
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_set_errno("write", path);
    ssize_t written = write(descriptor, text, strlen(text));
    close_keeping_errno(descriptor);
    return written < 0 ? error_set_errno("write", path) : 0;
}

int file_open_log(const char *path, int flags)
{
    if (!text_equal(path_parent(path), "/dev") && !path_is_within(path, "/dev/fd") &&
        !path_is_within(path, "/proc"))
        flags |= O_NOFOLLOW;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | flags, 0600);
    if (descriptor < 0 && errno == ELOOP)
        return error_set("%s is a symlink", path);
    return descriptor < 0 ? error_set_errno("write", path) : descriptor;
}

int file_replace(const char *path, const char *content)
{
    char *temporary = text_format("%s/.new-XXXXXX", path_parent(path));
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return error_set_errno("write", path);
    errno = ENOSPC; /* what a short write means */
    bool written = write(descriptor, content, strlen(content)) == (ssize_t)strlen(content);
    close_keeping_errno(descriptor);
    if (written && rename(temporary, path) == 0)
        return 0;
    int error = errno;
    unlink(temporary);
    errno = error;
    return error_set_errno("write", path);
}

/* Each string is its length, a space, its bytes and a newline. */
int list_file_write(const char *path, const char *header, const struct strings *list)
{
    struct strings lines = {0};
    for (size_t i = 0; i < list->count; i++)
        strings_add(&lines, text_format("%zu %s\n", strlen(list->items[i]), list->items[i]));
    return file_replace(path, text_format("%s\n%s", header, strings_join(&lines, "")));
}

int list_file_load(const char *path, const char *header, struct strings *list)
{
    *list = (struct strings){0};
    const char *text = file_load(AT_FDCWD, path, O_NOFOLLOW, 64 * MIB, NULL);
    if (!text)
        return -1;
    /* A crash of the machine can leave a new file empty. */
    const char *at = *text ? text_after(text, text_format("%s\n", header)) : text;
    while (at && *at) {
        char *start;
        size_t length = strtoul(at, &start, 10);
        bool whole = *start++ == ' ' && strnlen(start, length) == length && start[length] == '\n';
        if (whole)
            strings_add(list, text_copy(start, length));
        at = whole ? start + length + 1 : NULL;
    }
    if (at)
        return 0;
    errno = EBADMSG;
    return error_set("%s is damaged, or from a newer interpose; upgrade, or remove it", path);
}

static int create_with_parents(const char *path)
{
    if (mkdir(path, S_IRWXU) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || !strchr(path + 1, '/') || create_with_parents(path_parent(path)) < 0)
        return -1;
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST ? 0 : -1;
}

int directory_create(const char *path)
{
    return create_with_parents(path) < 0 ? error_set_errno("create", path) : 0;
}

static bool is_dots(const char *name)
{
    return text_equal(name, ".") || text_equal(name, "..");
}

/* The mode is changed through a descriptor, so that a symlink is never followed. */
static int allow_access(int directory, const char *name)
{
    int handle = openat(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return -1;
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
    int result = chmod(path, S_IRWXU);
    close_keeping_errno(handle);
    return result;
}

static DIR *open_for_removal(int directory, const char *name)
{
    if (allow_access(directory, name) < 0)
        return NULL;
    int descriptor = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!stream && descriptor >= 0)
        close_keeping_errno(descriptor);
    return stream;
}

/* Moves a directory up to the top of the tree, under a name that is free there. */
static int hoist(int directory, const char *name, int top)
{
    static unsigned long serial;
    if (allow_access(directory, name) < 0)
        return -1;
    for (;;) {
        char moved[32];
        snprintf(moved, sizeof(moved), "deep-%lu", serial++);
        if (renameat(directory, name, top, moved) == 0)
            return 0;
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            return -1;
    }
}

/* What lies too deep is hoisted for a later pass, which bounds the stack and the descriptors. */
static int remove_entry(int directory, const char *name, int top, int depth_left)
{
    if (unlinkat(directory, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;
    if (depth_left == 0)
        return hoist(directory, name, top);
    DIR *stream = open_for_removal(directory, name);
    if (!stream)
        return -1;
    int own = dirfd(stream);
    int result = 0;
    for (bool found = true; found && result == 0; rewinddir(stream)) {
        found = false;
        for (const struct dirent *entry; result == 0 && (entry = readdir(stream));) {
            if (is_dots(entry->d_name))
                continue;
            found = true;
            result = remove_entry(own, entry->d_name, top < 0 ? own : top, depth_left - 1);
        }
    }
    int error = errno;
    closedir(stream);
    errno = error;
    return result < 0 ? -1 : unlinkat(directory, name, AT_REMOVEDIR);
}

int tree_remove(int directory, const char *name)
{
    const int depth = 32;
    return remove_entry(directory, name, -1, depth) < 0 ? error_set_errno("remove", name) : 0;
}

struct strings directory_names(const char *path)
{
    struct strings names = {0};
    DIR *stream = opendir(path);
    if (!stream)
        return names;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (!is_dots(entry->d_name))
            strings_add(&names, text_copy(entry->d_name, strlen(entry->d_name)));
    }
    closedir(stream);
    return strings_sort(names);
}
