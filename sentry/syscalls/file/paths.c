/* What the file syscalls share in reading their arguments. */
#include "paths.h"

int path_read(char path[PATH_MAX], guest_address address)
{
    ssize_t length = guest_read_string(path, address, PATH_MAX);
    return MIN(length, 0);
}

int path_find(int directory, guest_address address, int flags, struct dentry **dentry)
{
    char path[PATH_MAX];
    int error = path_read(path, address);
    return error ? error : vfs_find(directory, path, flags, dentry);
}

int path_of_descriptor(int descriptor, struct dentry **dentry)
{
    SCOPED_FILE *file = descriptor_get(descriptor);
    return file ? vfs_find(descriptor, "", AT_EMPTY_PATH, dentry) : -EBADF;
}

int extensible_read(void *to, size_t known, guest_address from, uint64_t size)
{
    if (size < known)
        return -EINVAL;
    if (size > PAGE_BYTES)
        return -E2BIG;
    char rest[PAGE_BYTES];
    if (guest_read(rest, from + known, size - known) < 0)
        return -EFAULT;
    for (size_t i = 0; i < size - known; i++) {
        if (rest[i])
            return -E2BIG;
    }
    return guest_read(to, from, known);
}
