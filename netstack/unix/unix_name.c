/*
 * The names of Unix sockets.
 *
 * A path leads to a node of the file tree, and the node's key to the socket, so a renamed or linked
 * node still works. An abstract name is its bytes and the socket's type. Neither kind can reach a
 * socket of the host's. A socket is in the table from bind to close.
 */
#include "unix.h"

#include "kernel/vfs.h"

#include <stdio.h>
#include <string.h>

#define BUCKETS 1024
#define PATH_START offsetof(struct sockaddr_un, sun_path)
#define AUTOMATIC_NAMES 0x100000

static struct list table[BUCKETS];

static const char *path_of(const struct socket_address *address)
{
    /* Not sun_path: a path that fills it ends in the zero that follows. */
    return address->bytes + PATH_START;
}

static bool is_abstract(const struct socket_address *address)
{
    return path_of(address)[0] == '\0';
}

static struct list *bucket_of_name(const struct socket_address *address)
{
    uint32_t hash = 0;
    for (size_t i = PATH_START; i < address->length; i++)
        hash = hash * 31 + (unsigned char)address->bytes[i];
    return &table[hash % BUCKETS];
}

static struct unix_socket *find_abstract(const struct socket_address *address, int type)
{
    LIST_FOR_EACH(struct unix_socket, other, bucket_of_name(address), name_link) {
        if (other->socket.type == type && other->name.length == address->length &&
            memcmp(other->name.bytes, address->bytes, address->length) == 0)
            return other;
    }
    return NULL;
}

static struct unix_socket *find_node(uint64_t key)
{
    LIST_FOR_EACH(struct unix_socket, other, &table[key % BUCKETS], name_link) {
        if (!is_abstract(&other->name) && other->node_key == key)
            return other;
    }
    return NULL;
}

static bool has_name(const struct unix_socket *self)
{
    return self->name.length > 0 || self->binding;
}

static int bind_abstract(struct unix_socket *self, const struct socket_address *address)
{
    if (has_name(self))
        return -EINVAL;
    if (find_abstract(address, self->socket.type))
        return -EADDRINUSE;
    self->name = *address;
    list_append(bucket_of_name(address), &self->name_link);
    return 0;
}

static int bind_automatically(struct unix_socket *self)
{
    static unsigned next;
    if (has_name(self))
        return 0;
    for (unsigned tries = 0; tries < AUTOMATIC_NAMES; tries++) {
        struct socket_address address = {.bytes = {0}};
        address.family = AF_UNIX;
        address.length = PATH_START + 1 +
                         snprintf(address.local.sun_path + 1, 6, "%05x", next++ % AUTOMATIC_NAMES);
        if (bind_abstract(self, &address) == 0)
            return 0;
    }
    return -ENOSPC;
}

static int bind_path(struct unix_socket *self, const struct socket_address *address)
{
    uint64_t key = 0;
    if (has_name(self))
        return vfs_find_socket_node(path_of(address), &key) == 0 ? -EADDRINUSE : -EINVAL;

    self->binding = true;
    int result = vfs_create_socket_node(path_of(address), &key);
    self->binding = false;
    if (result < 0)
        return result;
    size_t length = strlen(path_of(address));
    self->name.family = AF_UNIX;
    self->name.length = PATH_START + length + 1;
    memcpy(self->name.bytes + PATH_START, path_of(address), length);
    self->node_key = key;
    list_append(&table[key % BUCKETS], &self->name_link);
    return 0;
}

static bool is_valid(const struct socket_address *address)
{
    return address->length > PATH_START && address->length <= sizeof(address->local) &&
           address->family == AF_UNIX;
}

int unix_bind(struct socket *socket, const struct socket_address *address)
{
    struct unix_socket *self = unix_of(socket);
    if (address->length == PATH_START && address->family == AF_UNIX)
        return bind_automatically(self);
    if (!is_valid(address))
        return -EINVAL;
    return is_abstract(address) ? bind_abstract(self, address) : bind_path(self, address);
}

int unix_bind_for_credentials(struct unix_socket *self)
{
    return self->socket.options.pass_credentials ? bind_automatically(self) : 0;
}

int unix_find(const struct socket_address *address, int type, struct unix_socket **found)
{
    struct unix_socket *other = NULL;
    if (!is_valid(address))
        return -EINVAL;
    if (is_abstract(address)) {
        other = find_abstract(address, type);
    } else {
        uint64_t key = 0;
        int result = vfs_find_socket_node(path_of(address), &key);
        if (result < 0)
            return result;
        other = find_node(key);
    }
    if (!other)
        return -ECONNREFUSED;
    if (other->socket.type != type)
        return -EPROTOTYPE;
    *found = unix_of(socket_get(&other->socket));
    return 0;
}
