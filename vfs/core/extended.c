/*
 * Extended attributes. A node keeps them packed, each as a name, a NUL, a 32-bit length and the
 * value. The bytes may come from an overlay's journal, so every step through them is checked.
 */
#include "kernel/report.h"
#include "permission.h"
#include "vfs/file/regular.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#define NODE_BYTES_MAX (96 * KIB)
#define TOTAL_BYTES_MAX (256 * MIB)

struct packed_attribute {
    const char *name;
    const char *value;
    uint32_t length;
    size_t start, end; /* within the node's bytes */
};

static size_t total_bytes;

void extended_replace(struct node *node, char *bytes, size_t length)
{
    total_bytes += length - node->extended.length;
    free(node->extended.bytes);
    node->extended = (struct extended_attributes){bytes, length};
}

/* Moves on from the attribute that is there, or from a zeroed one to the first. */
static bool next_attribute(const struct node *node, struct packed_attribute *attribute)
{
    size_t left = node->extended.length - attribute->end;
    if (!left)
        return false;
    const char *name = node->extended.bytes + attribute->end;
    size_t head = strnlen(name, left) + 1 + sizeof(attribute->length);
    if (head > left)
        return false;
    memcpy(&attribute->length, name + head - sizeof(attribute->length), sizeof(attribute->length));
    attribute->name = name;
    attribute->value = name + head;
    attribute->start = attribute->end;
    attribute->end += head + attribute->length;
    return attribute->length <= left - head;
}

static bool find_attribute(const struct node *node, const char *name,
                           struct packed_attribute *found)
{
    for (*found = (struct packed_attribute){0}; next_attribute(node, found);) {
        if (strcmp(found->name, name) == 0)
            return true;
    }
    *found = (struct packed_attribute){0};
    return false;
}

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static int check_user_access(const struct node *node, int access, int refusal)
{
    mode_t mode = node->attributes.mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode))
        return refusal;
    if (access == W_OK && S_ISDIR(mode) && mode & S_ISVTX && !permission_owns(node))
        return -EPERM;
    return permission_check(node, access);
}

static int check_access(const struct node *node, const char *name, int access)
{
    int refusal = access == W_OK ? -EPERM : -ENODATA;
    int error = -EOPNOTSUPP;
    if (access == W_OK && node->filesystem->read_only)
        return -EROFS;
    if (has_prefix(name, "user."))
        error = check_user_access(node, access, refusal);
    else if (has_prefix(name, "trusted."))
        error = permission_capable(CAP_SYS_ADMIN) ? 0 : refusal;
    else if (strcmp(name, "security.capability") == 0)
        error = access == R_OK || permission_capable(CAP_SETFCAP) ? 0 : refusal;
    else if (has_prefix(name, "security."))
        error = access == R_OK || permission_capable(CAP_SYS_ADMIN) ? 0 : refusal;
    if (error)
        return error;
    /* Only the file systems in which the guest can make files have any. */
    if (!node->operations->create)
        return -EOPNOTSUPP;
    return strchr(name, '.')[1] ? 0 : -EINVAL;
}

ssize_t vfs_get_extended(struct dentry *dentry, const char *name, const void **value)
{
    struct packed_attribute attribute;
    int error = check_access(dentry->node, name, R_OK);
    if (error || !find_attribute(dentry->node, name, &attribute))
        return error ? error : -ENODATA;
    *value = attribute.value;
    return attribute.length;
}

size_t vfs_list_extended(struct dentry *dentry, char *names)
{
    char *end = names;
    for (struct packed_attribute attribute = {0}; next_attribute(dentry->node, &attribute);) {
        if (!has_prefix(attribute.name, "trusted.") || permission_capable(CAP_SYS_ADMIN))
            end = stpcpy(end, attribute.name) + 1;
    }
    return end - names;
}

/* The node's attributes without old, and with the new one if there is a value. */
static int repack(const struct node *node, const struct packed_attribute *old, const char *name,
                  const void *value, uint32_t size, struct extended_attributes *packed)
{
    size_t kept = node->extended.length - (old->end - old->start);
    packed->length = kept + (value ? strlen(name) + 1 + sizeof(size) + size : 0);
    if (value && total_bytes + packed->length > TOTAL_BYTES_MAX) {
        report_limit("extended attributes (%lu MiB)", TOTAL_BYTES_MAX / MIB);
        return -ENOSPC;
    }
    if (value && packed->length > NODE_BYTES_MAX)
        return -ENOSPC;
    char *end = packed->bytes = malloc(packed->length + 1);
    if (!end)
        return -ENOMEM;
    if (kept) {
        end = mempcpy(end, node->extended.bytes, old->start);
        end = mempcpy(end, node->extended.bytes + old->end, kept - old->start);
    }
    if (value)
        memcpy(mempcpy(stpcpy(end, name) + 1, &size, sizeof(size)), value, size);
    return 0;
}

int vfs_set_extended(struct dentry *dentry, const char *name, const void *value, size_t size,
                     int flags)
{
    struct node *node = dentry->node;
    int error = check_access(node, name, W_OK);
    /* This may park, to copy the file up. What follows does not, so nobody sees it half done. */
    if (!error)
        error = attributes_change(dentry, &node->attributes, 0);
    if (error)
        return error;
    struct packed_attribute old;
    bool exists = find_attribute(node, name, &old);
    if (flags & (exists ? XATTR_CREATE : XATTR_REPLACE))
        return exists ? -EEXIST : -ENODATA;
    struct extended_attributes before = node->extended;
    struct extended_attributes after;
    error = repack(node, &old, name, value, size, &after);
    if (error)
        return error;
    node->extended = after;
    error = attributes_change(dentry, &node->attributes, CHANGE_EXTENDED);
    node->extended = before;
    if (error)
        free(after.bytes);
    else
        extended_replace(node, after.bytes, after.length);
    return error;
}
