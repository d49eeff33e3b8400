/*
 * What a Unix packet carries beside its bytes: its sender, credentials and descriptors.
 *
 * A packet waits in its receiver's queue but counts against its sender's buffer until it is freed.
 * That is all the back-pressure that a stream has.
 */
#include "unix.h"

#include "kernel/caller.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>

/* What a receiver is told of a sender who gave no credentials. */
#define OVERFLOW_ID 65534

static int check_credentials(const struct ucred *claimed)
{
    const struct credentials *own = caller->credentials();
    if (claimed->uid == (uid_t)-1 || claimed->gid == (gid_t)-1)
        return -EINVAL;
    bool own_pid = claimed->pid == caller->pid();
    bool own_uid =
        claimed->uid == own->uid || claimed->uid == own->euid || claimed->uid == own->suid;
    bool own_gid =
        claimed->gid == own->gid || claimed->gid == own->egid || claimed->gid == own->sgid;
    if (!(own_pid || credentials_capable(own, CAP_SYS_ADMIN)) ||
        !(own_uid || credentials_capable(own, CAP_SETUID)) ||
        !(own_gid || credentials_capable(own, CAP_SETGID)))
        return -EPERM;
    return own_pid || caller->owner_exists(F_OWNER_PID, claimed->pid) ? 0 : -ESRCH;
}

static int read_credentials(const struct control_item *item, struct ucred *credentials)
{
    if (item->length != sizeof(*credentials))
        return -EINVAL;
    memcpy(credentials, item->data, sizeof(*credentials));
    return check_credentials(credentials);
}

static int read_descriptors(const struct control_item *item, int *descriptors, size_t *count)
{
    size_t more = item->length / sizeof(int);
    if (more > RIGHTS_PER_MESSAGE_MAX - *count)
        return -EINVAL;
    memcpy(descriptors + *count, item->data, more * sizeof(int));
    *count += more;
    return 0;
}

int unix_read_extras(const struct socket_message *message, struct unix_extras *extras)
{
    int descriptors[RIGHTS_PER_MESSAGE_MAX];
    size_t count = 0;
    size_t position = 0;
    struct control_item item;
    int result = 0;
    *extras = (struct unix_extras){.credentials = {0, OVERFLOW_ID, OVERFLOW_ID}};
    while (result == 0 && (result = control_next(message, &position, &item)) > 0) {
        if (item.level != SOL_SOCKET)
            result = 0;
        else if (item.type == SCM_RIGHTS)
            result = read_descriptors(&item, descriptors, &count);
        else if (item.type == SCM_CREDENTIALS)
            result = read_credentials(&item, &extras->credentials);
        else
            result = -EINVAL;
    }
    return result < 0 || count == 0 ? result : rights_create(descriptors, count, &extras->rights);
}

static size_t weight_of(const struct packet *packet)
{
    return packet->capacity + PACKET_OVERHEAD;
}

static void dispose(struct packet *packet)
{
    struct unix_socket *sender = packet->local.sender;
    sender->sent_weight -= weight_of(packet);
    if (unix_is_writable(sender))
        socket_wake(&sender->socket, EVENTS_WRITABLE);
    socket_put(&sender->socket);
    rights_release(packet->local.rights);
}

static int wait_for_buffer(struct unix_socket *self, int64_t deadline)
{
    struct socket *socket = &self->socket;
    for (;;) {
        if (socket->error)
            return socket_take_error(socket);
        if (socket->shutdown & SHUTDOWN_SEND)
            return -EPIPE;
        if (self->sent_weight < (size_t)socket->options.send_buffer)
            return 0;
        int result = socket_wait_for_room(socket, &socket->queue, deadline);
        if (result < 0)
            return result;
    }
}

int unix_make_packet(struct unix_socket *self, struct socket_message *message, size_t length,
                     struct unix_extras *extras, int64_t deadline, struct packet **packet)
{
    int result = wait_for_buffer(self, deadline);
    if (result == 0)
        result = packet_from_io(message->io, length, packet);
    if (result < 0)
        return result;
    (*packet)->dispose = dispose;
    (*packet)->local.sender = unix_of(socket_get(&self->socket));
    (*packet)->local.credentials = extras->credentials;
    (*packet)->local.rights = extras->rights;
    extras->rights = NULL;
    self->sent_weight += weight_of(*packet);
    return 0;
}

void unix_deliver(struct unix_socket *receiver, struct packet *packet)
{
    struct socket *socket = &receiver->socket;
    /* Before accept, nobody can have said yet whether the receiver wants credentials. */
    bool wanted = socket->options.pass_credentials || !socket->file ||
                  packet->local.sender->socket.options.pass_credentials;
    if (wanted && packet->local.credentials.pid == 0) {
        const struct credentials *own = caller->credentials();
        packet->local.credentials = (struct ucred){caller->pid(), own->uid, own->gid};
    }
    packet_queue_append(&socket->received, packet);
    socket_wake(socket, EVENTS_DATA);
}

void unix_put_credentials(const struct socket *socket, struct socket_message *message,
                          const struct ucred *credentials)
{
    if (socket->options.pass_credentials)
        control_put(message, SOL_SOCKET, SCM_CREDENTIALS, credentials, sizeof(*credentials));
}

static void install_descriptors(const struct rights *rights, struct socket_message *message)
{
    int descriptors[RIGHTS_PER_MESSAGE_MAX];
    size_t room = message->control_room > CMSG_LEN(0) ? message->control_room - CMSG_LEN(0) : 0;
    size_t count = 0;
    for (; count < MIN(rights->count, room / sizeof(int)); count++) {
        descriptors[count] =
            descriptor_install(rights->files[count], message->flags & MSG_CMSG_CLOEXEC);
        if (descriptors[count] < 0)
            break;
    }
    guest_address before = message->control_next;
    if (count > 0)
        control_put(message, SOL_SOCKET, SCM_RIGHTS, descriptors, count * sizeof(int));
    /* After a fault the guest would not know the numbers, and could never close them. */
    while (count > 0 && message->control_next == before)
        descriptor_close(descriptors[--count]);
    if (count < rights->count)
        message->result_flags |= MSG_CTRUNC;
}

void unix_put_rights(struct packet *packet, struct socket_message *message)
{
    struct rights *rights = packet->local.rights;
    if (!rights)
        return;
    install_descriptors(rights, message);
    if (!(message->flags & MSG_PEEK)) {
        packet->local.rights = NULL;
        rights_release(rights);
    }
}
