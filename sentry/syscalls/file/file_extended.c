/* The calls on extended attributes. Each comes in three forms, which differ in finding the file. */
#include "paths.h"

#include <linux/limits.h>
#include <stdlib.h>
#include <sys/xattr.h>

enum form {
    BY_PATH,
    BY_LINK,
    BY_DESCRIPTOR,
};

static int find_file(const struct syscall *call, enum form form, struct dentry **dentry)
{
    if (form == BY_DESCRIPTOR)
        return path_of_descriptor(call->arguments[0], dentry);
    int flags = form == BY_LINK ? AT_SYMLINK_NOFOLLOW : 0;
    return path_find(AT_FDCWD, call->arguments[0], flags, dentry);
}

static int find_attribute(const struct syscall *call, enum form form, struct dentry **dentry,
                          char name[XATTR_NAME_MAX + 1])
{
    ssize_t length = guest_read_string(name, call->arguments[1], XATTR_NAME_MAX + 1);
    if (length <= 0)
        return length == -EFAULT ? -EFAULT : -ERANGE;
    return find_file(call, form, dentry);
}

/* A size of 0 asks for the length alone. */
static long give(guest_address address, size_t size, const void *bytes, ssize_t length)
{
    if (length <= 0 || !size)
        return length;
    if ((size_t)length > size)
        return -ERANGE;
    return guest_write(address, bytes, length) < 0 ? -EFAULT : length;
}

static long extended_getxattr(const struct syscall *call, enum form form)
{
    char name[XATTR_NAME_MAX + 1];
    SCOPED_DENTRY *dentry = NULL;
    int error = find_attribute(call, form, &dentry, name);
    if (error)
        return error;
    const void *value = NULL;
    ssize_t length = vfs_get_extended(dentry, name, &value);
    return give(call->arguments[2], call->arguments[3], value, length);
}

static long extended_setxattr(const struct syscall *call, enum form form)
{
    char name[XATTR_NAME_MAX + 1];
    size_t size = call->arguments[3];
    int flags = call->arguments[4];
    if (flags & ~(XATTR_CREATE | XATTR_REPLACE))
        return -EINVAL;
    SCOPED_DENTRY *dentry = NULL;
    int error = find_attribute(call, form, &dentry, name);
    if (error || size > XATTR_SIZE_MAX)
        return error ? error : -E2BIG;
    char *value = malloc(size + 1);
    error = value ? guest_read(value, call->arguments[2], size) : -ENOMEM;
    if (!error)
        error = vfs_set_extended(dentry, name, value, size, flags);
    free(value);
    return error;
}

static long extended_removexattr(const struct syscall *call, enum form form)
{
    char name[XATTR_NAME_MAX + 1];
    SCOPED_DENTRY *dentry = NULL;
    int error = find_attribute(call, form, &dentry, name);
    return error ? error : vfs_set_extended(dentry, name, NULL, 0, XATTR_REPLACE);
}

static long extended_listxattr(const struct syscall *call, enum form form)
{
    SCOPED_DENTRY *dentry = NULL;
    int error = find_file(call, form, &dentry);
    if (error)
        return error;
    char *names = malloc(dentry->node->extended.length + 1);
    if (!names)
        return -ENOMEM;
    size_t length = vfs_list_extended(dentry, names);
    bool too_long = length > XATTR_LIST_MAX && call->arguments[2] >= XATTR_LIST_MAX;
    long result = too_long ? -E2BIG : give(call->arguments[1], call->arguments[2], names, length);
    free(names);
    return result;
}

#define FORM(prefix, name, form) \
    long sys_##prefix##name(const struct syscall *call) \
    { \
        return extended_##name(call, form); \
    }
#define THREE_FORMS(name) FORM(, name, BY_PATH) FORM(l, name, BY_LINK) FORM(f, name, BY_DESCRIPTOR)

THREE_FORMS(getxattr)
THREE_FORMS(setxattr)
THREE_FORMS(removexattr)
THREE_FORMS(listxattr)
