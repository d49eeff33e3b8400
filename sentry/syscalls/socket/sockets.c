/* The socket syscalls that move no data. They copy arguments in and out, in Linux's order. */
#include "sockets.h"
#include "sentry/syscalls/syscall.h"

#include <fcntl.h>

#define TYPE_MASK 0xf
#define OPEN_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

int socket_lookup(int descriptor, struct file **file, struct socket **socket)
{
    *file = descriptor_get(descriptor);
    if (!*file)
        return -EBADF;
    *socket = socket_of(*file);
    return *socket ? 0 : -ENOTSOCK;
}

int socket_address_read(struct socket_address *address, guest_address from, int length)
{
    if (length < 0 || (size_t)length > sizeof(address->bytes))
        return -EINVAL;
    *address = (struct socket_address){.length = length, .bytes = {0}};
    return length > 0 ? guest_read(address->bytes, from, length) : 0;
}

int socket_address_write(const struct socket_address *address, guest_address to,
                         guest_address length)
{
    int room = 0;
    if (guest_read(&room, length, sizeof(room)) < 0)
        return -EFAULT;
    if (room < 0)
        return -EINVAL;
    size_t count = MIN((uint32_t)room, address->length);
    if (count > 0 && guest_write(to, address->bytes, count) < 0)
        return -EFAULT;
    if ((uint32_t)room == address->length)
        return 0;
    return guest_write(length, &address->length, sizeof(address->length));
}

static int open_from_arguments(const struct syscall *call, struct file **file)
{
    int type = call->arguments[1];
    if (type & ~(TYPE_MASK | OPEN_FLAGS))
        return -EINVAL;
    return socket_open(call->arguments[0], type & TYPE_MASK, call->arguments[2], type & O_NONBLOCK,
                       file);
}

long sys_socket(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    int result = open_from_arguments(call, &file);
    return result < 0 ? result : descriptor_install(file, call->arguments[1] & SOCK_CLOEXEC);
}

long sys_socketpair(const struct syscall *call)
{
    SCOPED_FILE *first = NULL;
    SCOPED_FILE *second = NULL;
    int result = open_from_arguments(call, &first);
    if (result == 0)
        result = open_from_arguments(call, &second);
    if (result == 0)
        result = socket_pair(socket_of(first), socket_of(second));
    if (result < 0)
        return result;

    bool close_on_exec = call->arguments[1] & SOCK_CLOEXEC;
    int descriptors[2] = {descriptor_install(first, close_on_exec)};
    if (descriptors[0] < 0)
        return descriptors[0];
    result = descriptors[1] = descriptor_install(second, close_on_exec);
    if (result >= 0) {
        result = guest_write(call->arguments[3], descriptors, sizeof(descriptors));
        if (result == 0)
            return 0;
        descriptor_close(descriptors[1]);
    }
    descriptor_close(descriptors[0]);
    return result;
}

long sys_bind(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    struct socket_address address;
    int result = socket_lookup(call->arguments[0], &file, &socket);
    if (result == 0)
        result = socket_address_read(&address, call->arguments[1], call->arguments[2]);
    return result < 0 ? result : socket_bind(socket, &address);
}

long sys_connect(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    struct socket_address address;
    int found = socket_lookup(call->arguments[0], &file, &socket);
    if (found == -EBADF)
        return found;
    /* Unlike bind, connect looks at the address before it minds that the file is no socket. */
    int result = socket_address_read(&address, call->arguments[1], call->arguments[2]);
    if (result < 0)
        return result;
    return found < 0 ? found : socket_connect(socket, &address);
}

long sys_listen(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    int result = socket_lookup(call->arguments[0], &file, &socket);
    return result < 0 ? result : socket_listen(socket, call->arguments[1]);
}

static long accept_with_flags(const struct syscall *call, int flags)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    int result = socket_lookup(call->arguments[0], &file, &socket);
    if (result != -EBADF && (flags & ~OPEN_FLAGS))
        return -EINVAL;
    if (result < 0)
        return result;

    struct socket_address peer = {0};
    int descriptor = socket_accept(socket, flags, &peer);
    if (descriptor < 0 || !call->arguments[1])
        return descriptor;
    result = socket_address_write(&peer, call->arguments[1], call->arguments[2]);
    if (result == 0)
        return descriptor;
    descriptor_close(descriptor);
    return result;
}

long sys_accept(const struct syscall *call)
{
    return accept_with_flags(call, 0);
}

long sys_accept4(const struct syscall *call)
{
    return accept_with_flags(call, call->arguments[3]);
}

static long get_name(const struct syscall *call, bool peer)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    struct socket_address address;
    int result = socket_lookup(call->arguments[0], &file, &socket);
    if (result == 0)
        result = socket_name(socket, peer, &address);
    if (result < 0)
        return result;
    return socket_address_write(&address, call->arguments[1], call->arguments[2]);
}

long sys_getsockname(const struct syscall *call)
{
    return get_name(call, false);
}

long sys_getpeername(const struct syscall *call)
{
    return get_name(call, true);
}

long sys_shutdown(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    int result = socket_lookup(call->arguments[0], &file, &socket);
    return result < 0 ? result : socket_shutdown(socket, call->arguments[1]);
}

static struct socket_option option_from_arguments(const struct syscall *call, int length)
{
    return (struct socket_option){call->arguments[1], call->arguments[2], call->arguments[3],
                                  length};
}

long sys_setsockopt(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    int result = socket_lookup(call->arguments[0], &file, &socket);
    if (result < 0)
        return result;
    struct socket_option option = option_from_arguments(call, call->arguments[4]);
    return option.length < 0 ? -EINVAL : socket_set_option(socket, &option);
}

long sys_getsockopt(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    int room = 0;
    int result = socket_lookup(call->arguments[0], &file, &socket);
    if (result == 0)
        result = guest_read(&room, call->arguments[4], sizeof(room));
    if (result < 0)
        return result;
    if (room < 0)
        return -EINVAL;

    struct socket_option option = option_from_arguments(call, room);
    result = socket_get_option(socket, &option);
    if (option.length != room && guest_write(call->arguments[4], &option.length, sizeof(int)) < 0)
        return -EFAULT;
    return result;
}
