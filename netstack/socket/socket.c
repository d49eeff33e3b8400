/*
 * The life of a socket, its file, and the calls that every protocol shares.
 *
 * socket->file is no reference: the file owns the socket. A call in progress holds the file, so a
 * socket is never closed under a task that waits on it.
 */
#include "socket.h"

#include "kernel/caller.h"
#include "kernel/report.h"
#include "netstack/inet/inet.h"
#include "netstack/inet/interface.h"
#include "netstack/netlink/netlink.h"
#include "netstack/unix/unix.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/sockios.h>
#include <signal.h>
#include <sys/ioctl.h>

#define FAMILY_COUNT 46
#define TYPE_COUNT 11

struct socket *socket_create(const struct socket_operations *operations, int family, int type,
                             int protocol)
{
    struct socket *socket = netstack_allocate(operations->size, 0);
    if (!socket)
        return NULL;
    socket->references = 1;
    socket->operations = operations;
    socket->family = family;
    socket->type = type;
    socket->protocol = protocol;
    socket->options = (struct socket_options){
        .send_buffer = SOCKET_BUFFER_DEFAULT,
        .receive_buffer = SOCKET_BUFFER_DEFAULT,
        .send_timeout = DEADLINE_NEVER,
        .receive_timeout = DEADLINE_NEVER,
        .receive_low_water = 1,
        .peek_offset = -1,
        .incoming_cpu = -1,
        .pacing_rate = -1,
    };
    list_append(operations->all, &socket->link);
    if (operations->initialize)
        operations->initialize(socket);
    return socket;
}

struct socket *socket_get(struct socket *socket)
{
    socket->references++;
    return socket;
}

void socket_put(struct socket *socket)
{
    if (--socket->references > 0)
        return;
    list_remove(&socket->link);
    if (socket->operations->destroy)
        socket->operations->destroy(socket);
    packet_queue_clear(&socket->received);
    netstack_free(socket, socket->operations->size);
}

static int flags_for_message(int file_flags)
{
    return file_flags & O_NONBLOCK ? MSG_DONTWAIT : 0;
}

int socket_file_flags(const struct socket *socket)
{
    return flags_for_message(socket->file->flags);
}

static ssize_t read_file(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct socket *socket = file->object;
    struct socket_message message = {.io = io, .flags = flags_for_message(flags)};
    return io->remaining == 0 ? 0 : socket->operations->receive(socket, &message);
}

static ssize_t write_file(struct file *file, struct io *io, UNUSED int64_t *offset, int flags)
{
    struct socket *socket = file->object;
    struct socket_message message = {.io = io, .flags = flags_for_message(flags)};
    return socket->operations->send(socket, &message);
}

static uint32_t poll_file(struct file *file)
{
    struct socket *socket = file->object;
    return socket->operations->poll(socket);
}

static struct wait_queue *queue_of_file(struct file *file)
{
    struct socket *socket = file->object;
    return &socket->queue;
}

static long write_last_arrival(const struct socket *socket, int unit, guest_address to)
{
    int64_t time = socket->last_arrival;
    int64_t parts[2] = {time / NANOSECONDS_PER_SECOND, time % NANOSECONDS_PER_SECOND / unit};
    if (socket->family != AF_INET && socket->family != AF_INET6)
        return -ENOTTY;
    return time ? guest_write(to, parts, sizeof(parts)) : -ENOENT;
}

static long ioctl_file(struct file *file, unsigned request, guest_address argument)
{
    struct socket *socket = file->object;
    int value = 0;
    switch (request) {
    case FIOSETOWN:
    case SIOCSPGRP:
        return guest_read(&value, argument, sizeof(value)) < 0 ? -EFAULT
                                                               : file_set_owner(file, value);
    case FIOGETOWN:
    case SIOCGPGRP:
        value = file_get_owner(file);
        return guest_write(argument, &value, sizeof(value));
    case SIOCGSTAMP:
    case SIOCGSTAMPNS:
        return write_last_arrival(socket, request == SIOCGSTAMP ? 1000 : 1, argument);
    case SIOCINQ:
    case SIOCOUTQ:
    case SIOCOUTQNSD:
    case SIOCATMARK:
        value =
            socket->operations->measure ? socket->operations->measure(socket, request) : -ENOTTY;
        return value < 0 ? value : guest_write(argument, &value, sizeof(value));
    default:
        return interface_ioctl(socket->family, request, argument);
    }
}

static void release_file(struct file *file)
{
    struct socket *socket = file->object;
    if (!socket)
        return;
    socket->file = NULL;
    socket->inode_number = 0;
    if (socket->operations->close)
        socket->operations->close(socket);
    socket_put(socket);
}

static const struct file_operations socket_file_operations = {
    .kind = "socket",
    .read = read_file,
    .write = write_file,
    .poll = poll_file,
    .queue = queue_of_file,
    .ioctl = ioctl_file,
    .release = release_file,
};

struct socket *socket_of(const struct file *file)
{
    return file->operations == &socket_file_operations ? file->object : NULL;
}

/* The file starts with no socket, so that dropping it closes nothing. */
static int create_file(int flags, uint64_t inode_number, struct file **file)
{
    return file_create_anonymous(&socket_file_operations, NULL, O_RDWR | (flags & O_NONBLOCK),
                                 S_IFSOCK | 0777, inode_number, file);
}

/* The file takes over the caller's reference. */
static void attach(struct socket *socket, struct file *file, uint64_t inode_number)
{
    file->object = socket;
    socket->file = file;
    socket->inode_number = inode_number;
    socket->uid = caller->credentials()->fsuid;
}

static int choose_operations(int family, int *type, int *protocol,
                             const struct socket_operations **operations)
{
    if (family < 0 || family >= FAMILY_COUNT)
        return -EAFNOSUPPORT;
    if (*type >= TYPE_COUNT)
        return -EINVAL;
    switch (family) {
    case AF_UNIX:
        return unix_choose(type, protocol, operations);
    case AF_INET:
    case AF_INET6:
        return inet_choose(family, *type, protocol, operations);
    case AF_NETLINK:
        return netlink_choose(*type, *protocol, operations);
    case AF_PACKET:
        if (!credentials_capable(caller->credentials(), CAP_NET_RAW))
            return -EPERM;
        report_unsupported("packet sockets");
        return -EAFNOSUPPORT;
    default:
        return -EAFNOSUPPORT;
    }
}

int socket_open(int family, int type, int protocol, int flags, struct file **file)
{
    const struct socket_operations *operations = NULL;
    int result = choose_operations(family, &type, &protocol, &operations);
    if (result < 0)
        return result;
    struct socket *socket = socket_create(operations, family, type, protocol);
    if (!socket)
        return -ENOBUFS;
    uint64_t inode_number = file_next_inode_number();
    result = create_file(flags, inode_number, file);
    if (result < 0)
        socket_put(socket);
    else
        attach(socket, *file, inode_number);
    return result;
}

int socket_pair(struct socket *first, struct socket *second)
{
    if (!first->operations->pair)
        return -EOPNOTSUPP;
    first->operations->pair(first, second);
    return 0;
}

int socket_bind(struct socket *socket, const struct socket_address *address)
{
    return socket->operations->bind(socket, address);
}

int socket_connect(struct socket *socket, const struct socket_address *address)
{
    if (address->length < sizeof(address->family))
        return -EINVAL;
    return socket->operations->connect(socket, address);
}

int socket_listen(struct socket *socket, int backlog)
{
    if (!socket->operations->listen)
        return -EOPNOTSUPP;
    socket->backlog = MIN((unsigned)backlog, SOCKET_BACKLOG_MAX);
    return socket->operations->listen(socket);
}

void socket_add_pending(struct socket *listener, struct socket *child)
{
    list_append(&listener->pending, &child->pending_link);
    listener->pending_count++;
    socket_wake(listener, EVENTS_DATA);
}

struct socket *socket_take_pending(struct socket *listener)
{
    struct socket *child = LIST_ITEM(list_pop(&listener->pending), struct socket, pending_link);
    if (child)
        listener->pending_count--;
    return child;
}

static int wait_for_pending(struct socket *socket)
{
    int flags = socket_file_flags(socket);
    int64_t deadline = socket_deadline(socket->options.receive_timeout, flags);
    while (socket->pending_count == 0) {
        if (!socket->listening || (deadline != 0 && (socket->shutdown & SHUTDOWN_RECEIVE)))
            return -EINVAL;
        int result = socket_wait(&socket->queue, POLLIN, deadline);
        if (result < 0)
            return result;
    }
    return 0;
}

int socket_accept(struct socket *socket, int flags, struct socket_address *peer)
{
    if (!socket->operations->listen)
        return -EOPNOTSUPP;
    if (!descriptor_is_available())
        return -EMFILE;
    int result = wait_for_pending(socket);
    if (result < 0)
        return result;

    SCOPED_FILE *file = NULL;
    uint64_t inode_number = file_next_inode_number();
    result = create_file(flags, inode_number, &file);
    if (result == 0)
        result = descriptor_install(file, flags & O_CLOEXEC);
    if (result < 0)
        return result;
    struct socket *child = socket_take_pending(socket);
    attach(child, file, inode_number);
    socket->operations->accepted(socket, child, peer);
    return result;
}

int socket_name(struct socket *socket, bool peer, struct socket_address *address)
{
    *address = (struct socket_address){.bytes = {0}};
    return socket->operations->name(socket, peer, address);
}

int socket_shutdown(struct socket *socket, int how)
{
    if (!socket->operations->shutdown)
        return -EOPNOTSUPP;
    if (how < SHUT_RD || how > SHUT_RDWR)
        return -EINVAL;
    return socket->operations->shutdown(socket, how + 1);
}

ssize_t socket_send(struct socket *socket, struct socket_message *message)
{
    message->flags |= socket_file_flags(socket);
    return socket->operations->send(socket, message);
}

ssize_t socket_receive(struct socket *socket, struct socket_message *message)
{
    message->flags |= socket_file_flags(socket);
    return socket->operations->receive(socket, message);
}

int socket_take_error(struct socket *socket)
{
    int error = socket->error;
    socket->error = 0;
    return error;
}

void socket_defer_error(struct socket *socket, int error)
{
    socket->error = error;
}

int64_t socket_deadline(int64_t timeout, int flags)
{
    if ((flags & MSG_DONTWAIT) || timeout == 0)
        return 0;
    return timeout == DEADLINE_NEVER ? DEADLINE_NEVER : deadline_after(timeout);
}

int socket_wait(struct wait_queue *queue, uint32_t events, int64_t deadline)
{
    if (deadline == 0)
        return -EAGAIN;
    int result = wait_on(queue, events, deadline);
    if (result == -ETIMEDOUT)
        return -EAGAIN;
    /* A call with a timeout is never restarted, whatever SA_RESTART says. */
    return result == -ERESTARTSYS && deadline != DEADLINE_NEVER ? -EINTR : result;
}

int socket_wait_for_room(struct socket *sender, struct wait_queue *queue, int64_t deadline)
{
    sender->file->found_full = true;
    return socket_wait(queue, POLLOUT, deadline);
}

ssize_t socket_signal_broken_pipe(ssize_t result, int flags)
{
    if (result == -EPIPE && !(flags & MSG_NOSIGNAL))
        caller->raise(SIGPIPE);
    return result;
}

void socket_signal_urgent(struct socket *socket)
{
    if (socket->file)
        file_signal_urgent(socket->file);
}

uint32_t socket_poll_state(const struct socket *socket)
{
    uint32_t events = socket->error ? POLLERR : 0;
    if (socket->shutdown == SHUTDOWN_BOTH)
        events |= POLLHUP;
    if (socket->shutdown & SHUTDOWN_RECEIVE)
        events |= EVENTS_READABLE | POLLRDHUP;
    return events;
}
