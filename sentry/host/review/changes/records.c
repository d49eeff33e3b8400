/* See records.h. */
#include "records.h"

#include "changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int records_load(int directory, struct overlay_journal *journal)
{
    struct tree layer;
    tree_start(&layer, directory);
    CLOSED int file = tree_open_file(&layer, OVERLAY_JOURNAL);
    BUFFER(content);
    bool whole = file >= 0 && file_read_all(file, OVERLAY_JOURNAL_MAX, &content) == 0;
    ssize_t result =
        whole ? overlay_journal_load(journal, buffer_string(&content), content.length) : -EBADMSG;
    if (result != -EBADMSG)
        return (int)MIN(result, 0);
    int error = overlay_journal_salvage(journal, buffer_string(&content), content.length);
    return error ? error : 1;
}

/* Takes no new block. The zeros read as a torn tail, so a kill after the write does no harm. */
static int overwrite_journal(int layer, const void *bytes, size_t length)
{
    CLOSED int file =
        openat(layer, OVERLAY_JOURNAL, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size < length || (size_t)status.st_size > OVERLAY_JOURNAL_MAX ||
        status.st_nlink > 2) {
        errno = ENOSPC;
        return -1;
    }
    void *padded = memcpy(allocate(status.st_size, 1), bytes, length);
    if (file_write_all(file, padded, status.st_size) < 0 || ftruncate(file, (off_t)length) < 0)
        return -1;
    return fsync(file) < 0 ? -1 : 1;
}

int records_store(int layer, const struct overlay_journal *journal)
{
    size_t length;
    void *bytes = overlay_journal_serialise(journal, &length);
    if (!bytes)
        return -1;
    int result = file_store(layer, OVERLAY_JOURNAL, bytes, length);
    if (result < 0 && error_is_full_disk(errno))
        result = overwrite_journal(layer, bytes, length);
    free(bytes);
    return result;
}

const char *base_path(const struct overlay_record *lower)
{
    char name[OVERLAY_BASE_NAME_BYTES];
    overlay_base_name(lower, name);
    return path_child(OVERLAY_BASE, name);
}

static bool read_text(struct tree *tree, const char *path, int64_t size, struct buffer *content)
{
    CLOSED int file = tree_open_file(tree, path);
    return file >= 0 && file_read_all(file, size, content) == 0 &&
           (int64_t)content->length == size && buffer_is_text(content);
}

bool base_read(int layer, const struct overlay_record *lower, struct buffer *content)
{
    CLEANUP(tree_forget) struct tree tree;
    tree_start(&tree, layer);
    return overlay_record_can_have_base(lower) &&
           read_text(&tree, base_path(lower), lower->size, content);
}

void base_keep(int layer, const struct overlay_record *lower, struct tree *host, const char *path)
{
    BUFFER(content);
    if (!overlay_record_can_have_base(lower) || !read_text(host, path, lower->size, &content) ||
        !host_still_has(host, path, lower, false))
        return;
    CLEANUP(tree_forget) struct tree tree;
    tree_start(&tree, layer);
    mkdirat(layer, OVERLAY_BASE, S_IRWXU);
    CLOSED int file = openat(tree_directory(&tree, OVERLAY_BASE), path_name(base_path(lower)),
                             O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (file >= 0)
        file_write_all(file, buffer_string(&content), content.length);
}
