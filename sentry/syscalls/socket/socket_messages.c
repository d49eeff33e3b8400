/* The socket syscalls that move data. Each builds a struct socket_message from its arguments. */
#include "sentry/syscalls/syscall.h"
#include "sockets.h"

#include <limits.h>
#include <stdlib.h>

/* struct msghdr and struct mmsghdr, as the guest lays them out. */
struct guest_header {
    guest_address name;
    int32_t name_length;
    guest_address vectors;
    uint64_t vector_count;
    guest_address control;
    uint64_t control_length;
    int32_t flags;
};

struct guest_batch_entry {
    struct guest_header header;
    uint32_t length;
};

/* Marks a call from a 32-bit program. Linux refuses it from any other. */
#define MSG_COMPATIBLE 0x80000000U

long sys_sendto(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    struct io io;
    struct socket_message message = {.io = &io, .flags = call->arguments[3]};
    int result = io_from_guest(&io, call->arguments[1], MIN(call->arguments[2], IO_BYTES_MAX));
    if (result == 0)
        result = socket_lookup(call->arguments[0], &file, &socket);
    if (result == 0 && call->arguments[4])
        result = socket_address_read(&message.address, call->arguments[4], call->arguments[5]);
    return result < 0 ? result : socket_send(socket, &message);
}

long sys_recvfrom(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    struct io io;
    struct socket_message message = {.io = &io, .flags = call->arguments[3]};
    int result = io_from_guest(&io, call->arguments[1], MIN(call->arguments[2], IO_BYTES_MAX));
    if (result == 0)
        result = socket_lookup(call->arguments[0], &file, &socket);
    if (result < 0)
        return result;
    ssize_t count = socket_receive(socket, &message);
    if (count >= 0 && call->arguments[4])
        result = socket_address_write(&message.address, call->arguments[4], call->arguments[5]);
    return result < 0 ? result : count;
}

/* On success, io must be released. address is NULL when receiving. */
static int read_header(guest_address from, struct guest_header *header, struct io *io,
                       struct socket_address *address)
{
    if (guest_read(header, from, sizeof(*header)) < 0)
        return -EFAULT;
    if (header->name && header->name_length < 0)
        return -EINVAL;
    if (header->name && address) {
        int length = MIN(header->name_length, (int)sizeof(address->bytes));
        int result = socket_address_read(address, header->name, length);
        if (result < 0)
            return result;
    }
    if (header->vector_count > IO_VECTORS_MAX)
        return -EMSGSIZE;
    return io_from_guest_vectors(io, header->vectors, header->vector_count);
}

static ssize_t send_with_control(struct socket *socket, struct socket_message *message,
                                 const struct guest_header *header)
{
    if (header->control_length == 0)
        return socket_send(socket, message);
    char *control =
        header->control_length < SOCKET_CONTROL_MAX ? malloc(header->control_length) : NULL;
    if (!control)
        return -ENOBUFS;
    message->control = control;
    message->control_length = header->control_length;
    ssize_t result = guest_read(control, header->control, header->control_length);
    if (result == 0)
        result = socket_send(socket, message);
    free(control);
    return result;
}

/* whole says whether every byte went. */
static ssize_t send_message(struct socket *socket, guest_address from, int flags, bool *whole)
{
    struct guest_header header;
    struct io io;
    struct socket_message message = {.io = &io, .flags = flags};
    ssize_t result = read_header(from, &header, &io, &message.address);
    if (result < 0)
        return result;
    size_t length = io.remaining;
    result = send_with_control(socket, &message, &header);
    *whole = result == (ssize_t)length;
    io_release(&io);
    return result;
}

static int write_results(guest_address to, const struct guest_header *header,
                         const struct socket_message *message)
{
    if (header->name) {
        int result = socket_address_write(&message->address, header->name,
                                          to + offsetof(struct guest_header, name_length));
        if (result < 0)
            return result;
    }
    struct guest_header results = {
        .control_length = message->control_next - header->control,
        .flags = message->result_flags | (message->flags & MSG_CMSG_CLOEXEC),
    };
    size_t start = offsetof(struct guest_header, control_length);
    size_t end = offsetof(struct guest_header, flags) + sizeof(results.flags);
    return guest_write(to + start, (char *)&results + start, end - start);
}

static ssize_t receive_message(struct socket *socket, guest_address at, int flags, bool *urgent)
{
    struct guest_header header;
    struct io io;
    ssize_t count = read_header(at, &header, &io, NULL);
    if (count < 0)
        return count;
    struct socket_message message = {
        .io = &io,
        .flags = flags,
        .control_next = header.control,
        .control_room = header.control ? MIN(header.control_length, INT_MAX) : 0,
    };
    count = socket_receive(socket, &message);
    io_release(&io);
    *urgent = message.result_flags & MSG_OOB;
    int result = count < 0 ? 0 : write_results(at, &header, &message);
    return result < 0 ? result : count;
}

static int lookup_for_messages(const struct syscall *call, unsigned flags, struct file **file,
                               struct socket **socket)
{
    return flags & MSG_COMPATIBLE ? -EINVAL : socket_lookup(call->arguments[0], file, socket);
}

long sys_sendmsg(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    bool whole = false;
    int result = lookup_for_messages(call, call->arguments[2], &file, &socket);
    if (result < 0)
        return result;
    return send_message(socket, call->arguments[1], call->arguments[2], &whole);
}

long sys_recvmsg(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    bool urgent = false;
    int result = lookup_for_messages(call, call->arguments[2], &file, &socket);
    if (result < 0)
        return result;
    return receive_message(socket, call->arguments[1], call->arguments[2], &urgent);
}

/* Stores the length of a message that went through, or passes its error on. */
static int finish_entry(guest_address entry, ssize_t result)
{
    uint32_t length = result;
    if (result < 0)
        return result;
    return guest_write(entry + offsetof(struct guest_batch_entry, length), &length, sizeof(length));
}

long sys_sendmmsg(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    unsigned wanted = MIN((unsigned)call->arguments[2], IO_VECTORS_MAX);
    int flags = call->arguments[3];
    int result = lookup_for_messages(call, flags, &file, &socket);

    unsigned done = 0;
    for (bool whole = true; result == 0 && whole && done < wanted;) {
        guest_address entry = call->arguments[1] + done * sizeof(struct guest_batch_entry);
        result = finish_entry(entry, send_message(socket, entry, flags, &whole));
        done += result == 0;
    }
    return done > 0 ? (long)done : result;
}

/* As on Linux, the deadline is looked at only after each message. */
static long receive_batch(struct socket *socket, const struct syscall *call, int64_t deadline)
{
    unsigned wanted = call->arguments[2];
    int flags = call->arguments[3];
    int result = flags & MSG_ERRQUEUE ? 0 : socket_take_error(socket);

    unsigned done = 0;
    for (bool urgent = false; result == 0 && !urgent && done < wanted;) {
        guest_address entry = call->arguments[1] + done * sizeof(struct guest_batch_entry);
        result = finish_entry(entry, receive_message(socket, entry, flags, &urgent));
        done += result == 0;
        if (flags & MSG_WAITFORONE)
            flags |= MSG_DONTWAIT;
        if (clock_monotonic() >= deadline)
            break;
        if (result == 0 && done % IO_VECTORS_MAX == 0)
            result = wait_breathe();
    }
    if (done == 0)
        return result;
    if (result < 0 && result != -EAGAIN && result != -ERESTARTSYS && result != -EINTR)
        socket_defer_error(socket, result);
    return done;
}

long sys_recvmmsg(const struct syscall *call)
{
    SCOPED_FILE *file = NULL;
    struct socket *socket = NULL;
    guest_address timeout = call->arguments[4];
    int64_t duration = DEADLINE_NEVER;
    int result = timeout ? timespec_read(timeout, &duration) : 0;
    if (result == 0)
        result = lookup_for_messages(call, call->arguments[3], &file, &socket);
    if (result < 0)
        return result;

    int64_t deadline = deadline_after(duration);
    long done = receive_batch(socket, call, deadline);
    if (done <= 0 || !timeout)
        return done;
    int64_t left = deadline - clock_monotonic();
    struct timespec time = timespec_from_nanoseconds(MAX(left, 0));
    return guest_write(timeout, &time, sizeof(time)) < 0 ? -EFAULT : done;
}
