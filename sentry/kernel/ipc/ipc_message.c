/* Message queues. A message sent while a receiver sleeps for it goes straight to that receiver. */
#include "ipc_object.h"
#include "kernel/caller.h"
#include "kernel/node.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/msg.h>

#define MUST_SLEEP 1
/* Constants that Linux still reports. */
#define POOL_KIB (MESSAGE_QUEUES_MAX * (MESSAGE_QUEUE_BYTES / 1024))
#define PIECE_BYTES 16
#define PIECES_MAX 0xffff

struct message {
    struct list_link link;
    size_t length;
    long type; /* with the text, as the guest lays them out */
    char text[];
};

struct message_queue {
    struct ipc_object object;
    struct list messages;
    struct list receivers;
    struct wait_queue senders;
    size_t count, bytes, capacity;
    time_t send_time, receive_time;
    pid_t send_pid, receive_pid;
};

/* It lives on the stack of the task that made it. */
struct receiver {
    struct list_link link;
    long type;
    int flags;
    size_t room;
    pid_t pid;
    int result;
    struct message *message;
    struct wait_queue done;
};

static struct ipc_table table;

static int create_queue(UNUSED uint64_t size, UNUSED int flags, struct ipc_object **object)
{
    struct message_queue *queue = ipc_allocate(sizeof(*queue));
    if (!queue)
        return -ENOMEM;
    queue->capacity = MESSAGE_QUEUE_BYTES;
    *object = &queue->object;
    return 0;
}

static void finish(struct receiver *receiver, int result)
{
    receiver->result = result;
    list_remove(&receiver->link);
    wait_queue_wake(&receiver->done, WAIT_ANY);
}

static void wake_everyone(struct message_queue *queue, int result)
{
    LIST_FOR_EACH_SAFE(struct receiver, receiver, &queue->receivers, link)
        finish(receiver, result);
    wait_queue_wake(&queue->senders, WAIT_ANY);
}

static void remove_queue(struct ipc_object *object)
{
    struct message_queue *queue = (struct message_queue *)object;
    wake_everyone(queue, -EIDRM);
    /* The senders remove their waiters when they run, by which time the queue has gone. */
    while (list_pop(&queue->senders.waiters))
        continue;
    LIST_FOR_EACH_SAFE(struct message, message, &queue->messages, link)
        ipc_free(message);
    ipc_forget(&message_queue_kind, object);
    ipc_free(queue);
}

const struct ipc_kind message_queue_kind = {&table, MESSAGE_QUEUES_MAX, create_queue, NULL,
                                            remove_queue};

int message_queue_get(key_t key, int flags)
{
    return ipc_get(&message_queue_kind, key, 0, flags);
}

static bool wants(const struct receiver *receiver, const struct message *message)
{
    if (receiver->type < 0)
        return -message->type >= receiver->type;
    return receiver->type == 0 ||
           (message->type == receiver->type) == !(receiver->flags & MSG_EXCEPT);
}

static int hand_over(struct message_queue *queue, struct receiver *receiver,
                     struct message *message)
{
    if (message->length > receiver->room && !(receiver->flags & MSG_NOERROR))
        return -E2BIG;
    receiver->message = message;
    queue->receive_pid = receiver->pid;
    queue->receive_time = ipc_now();
    return 0;
}

static void deliver(struct message_queue *queue, struct message *message)
{
    queue->send_pid = caller->pid();
    queue->send_time = ipc_now();
    LIST_FOR_EACH_SAFE(struct receiver, receiver, &queue->receivers, link) {
        if (wants(receiver, message))
            finish(receiver, hand_over(queue, receiver, message));
        if (receiver->message)
            return;
    }
    list_append(&queue->messages, &message->link);
    queue->count++;
    queue->bytes += message->length;
}

static int send_when_there_is_room(int id, struct message *message, int flags)
{
    for (bool slept = false;; slept = true) {
        struct message_queue *queue = ipc_find(&message_queue_kind, id);
        if (!queue)
            return slept ? -EIDRM : -EINVAL;
        if (!ipc_permits(&queue->object, IPC_MAY_WRITE))
            return -EACCES;
        if (queue->bytes + message->length <= queue->capacity && queue->count < queue->capacity) {
            deliver(queue, message);
            return 0;
        }
        if (flags & IPC_NOWAIT)
            return -EAGAIN;
        if (wait_on(&queue->senders, WAIT_ANY, DEADLINE_NEVER) < 0)
            return -ERESTARTNOHAND;
    }
}

int message_queue_send(int id, guest_address from, size_t length, int flags)
{
    long type = 0;
    if (guest_read(&type, from, sizeof(type)) < 0)
        return -EFAULT;
    if (length > MESSAGE_BYTES_MAX || id < 0 || type < 1)
        return -EINVAL;
    struct message *message = ipc_allocate(sizeof(*message) + length);
    if (!message)
        return -ENOMEM;
    message->type = type;
    message->length = length;
    int error = length ? guest_read(message->text, from + sizeof(type), length) : 0;
    if (!error)
        error = send_when_there_is_room(id, message, flags);
    if (error)
        ipc_free(message);
    return error;
}

/* The oldest that is wanted; for a negative type, the oldest of the lowest type. */
static struct message *choose(const struct message_queue *queue, const struct receiver *receiver)
{
    struct message *best = NULL;
    LIST_FOR_EACH(struct message, message, &queue->messages, link) {
        if (wants(receiver, message) && (!best || message->type < best->type))
            best = message;
        if (best && receiver->type >= 0)
            break;
    }
    return best;
}

static ssize_t copy_out(const struct message *message, guest_address to, size_t room)
{
    size_t length = MIN(room, message->length);
    return guest_write(to, &message->type, sizeof(long) + length) < 0 ? -EFAULT : (ssize_t)length;
}

/* MSG_COPY: the type is a position, and the message stays. */
static ssize_t peek(const struct message_queue *queue, const struct receiver *receiver,
                    guest_address to)
{
    long position = 0;
    LIST_FOR_EACH(struct message, message, &queue->messages, link) {
        if (position++ != receiver->type)
            continue;
        if (message->length > receiver->room)
            return receiver->flags & MSG_NOERROR ? -EINVAL : -E2BIG;
        return copy_out(message, to, receiver->room);
    }
    return -ENOMSG;
}

/* The queue may be gone afterwards. -EAGAIN means that its permissions have changed. */
static int take(struct message_queue *queue, struct receiver *receiver)
{
    struct message *message = choose(queue, receiver);
    if (message) {
        int error = hand_over(queue, receiver, message);
        if (error)
            return error;
        list_remove(&message->link);
        queue->count--;
        queue->bytes -= message->length;
        wait_queue_wake(&queue->senders, WAIT_ANY);
        return 0;
    }
    if (receiver->flags & IPC_NOWAIT)
        return -ENOMSG;
    int error = 0;
    receiver->result = MUST_SLEEP;
    list_append(&queue->receivers, &receiver->link);
    while (!error && receiver->result == MUST_SLEEP)
        error = wait_on(&receiver->done, WAIT_ANY, DEADLINE_NEVER);
    list_remove(&receiver->link);
    return receiver->result == MUST_SLEEP ? -ERESTARTNOHAND : receiver->result;
}

ssize_t message_queue_receive(int id, guest_address to, size_t room, long type, int flags)
{
    if (room > LONG_MAX ||
        ((flags & MSG_COPY) && (flags & (MSG_EXCEPT | IPC_NOWAIT)) != IPC_NOWAIT))
        return -EINVAL;
    struct receiver receiver = {.type = type, .flags = flags, .room = room, .pid = caller->pid()};
    ssize_t result = 0;
    do {
        struct message_queue *queue = ipc_find(&message_queue_kind, id);
        if (!queue)
            return result ? -EIDRM : -EINVAL;
        if (!ipc_permits(&queue->object, IPC_MAY_READ))
            return -EACCES;
        if (flags & MSG_COPY)
            return peek(queue, &receiver, to);
        result = take(queue, &receiver);
    } while (result == -EAGAIN);
    if (receiver.message)
        result = copy_out(receiver.message, to, room);
    ipc_free(receiver.message);
    return result;
}

static int write_info(bool usage, guest_address to)
{
    struct msginfo info = {0};
    info.msgpool = usage ? table.count : POOL_KIB;
    info.msgmap = info.msgtql = usage ? 0 : MESSAGE_QUEUE_BYTES;
    info.msgmax = MESSAGE_BYTES_MAX;
    info.msgmnb = MESSAGE_QUEUE_BYTES;
    info.msgmni = MESSAGE_QUEUES_MAX;
    info.msgssz = PIECE_BYTES;
    info.msgseg = PIECES_MAX;
    for (int i = 0; usage && i < table.end; i++) {
        const struct message_queue *queue = ipc_at(&message_queue_kind, i);
        info.msgmap += queue ? queue->count : 0;
        info.msgtql += queue ? queue->bytes : 0;
    }
    return ipc_write_info(&message_queue_kind, to, &info, sizeof(info));
}

static int write_status(int number, enum ipc_lookup lookup, guest_address to)
{
    struct ipc_object *object = NULL;
    int result = ipc_find_for_status(&message_queue_kind, number, lookup, &object);
    if (result < 0)
        return result;
    const struct message_queue *queue = (struct message_queue *)object;
    struct msqid_ds status = {.msg_perm = object->permissions,
                              .msg_stime = queue->send_time,
                              .msg_rtime = queue->receive_time,
                              .msg_ctime = object->change_time,
                              .msg_cbytes = queue->bytes,
                              .msg_qnum = queue->count,
                              .msg_qbytes = queue->capacity,
                              .msg_lspid = queue->send_pid,
                              .msg_lrpid = queue->receive_pid};
    return guest_write(to, &status, sizeof(status)) < 0 ? -EFAULT : result;
}

static int set_status(int id, guest_address from)
{
    struct msqid_ds status;
    if (guest_read(&status, from, sizeof(status)) < 0)
        return -EFAULT;
    struct message_queue *queue = ipc_find(&message_queue_kind, id);
    if (!queue)
        return -EINVAL;
    if (status.msg_qbytes > MESSAGE_QUEUE_BYTES &&
        !credentials_capable(caller->credentials(), CAP_SYS_RESOURCE))
        return -EPERM;
    int error = ipc_set_permissions(&queue->object, &status.msg_perm);
    if (error)
        return error;
    queue->capacity = status.msg_qbytes;
    wake_everyone(queue, -EAGAIN);
    return 0;
}

int message_queue_control(int id, int command, guest_address argument)
{
    if (id < 0)
        return -EINVAL;
    switch (command) {
    case IPC_INFO:
    case MSG_INFO:
        return write_info(command == MSG_INFO, argument);
    case IPC_STAT:
        return write_status(id, IPC_BY_ID, argument);
    case MSG_STAT:
        return write_status(id, IPC_BY_INDEX, argument);
    case MSG_STAT_ANY:
        return write_status(id, IPC_BY_INDEX_UNCHECKED, argument);
    case IPC_SET:
        return set_status(id, argument);
    case IPC_RMID:
        return ipc_remove(&message_queue_kind, id);
    default:
        return -EINVAL;
    }
}

void message_queue_show_all(struct text *text)
{
    text_printf(text, "%10s %10s %5s  %10s %10s %5s %5s %5s %5s %5s %5s %10s %10s %10s\n", "key",
                "msqid", "perms", "cbytes", "qnum", "lspid", "lrpid", "uid", "gid", "cuid", "cgid",
                "stime", "rtime", "ctime");
    for (int i = 0; i < table.end; i++) {
        const struct message_queue *queue = ipc_at(&message_queue_kind, i);
        if (!queue)
            continue;
        const struct ipc_perm *owner = &queue->object.permissions;
        text_printf(text, "%10d %10d  %4o  %10zu %10zu %5d %5d %5u %5u %5u %5u %10ld %10ld %10ld\n",
                    owner->__key, queue->object.id, owner->mode, queue->bytes, queue->count,
                    queue->send_pid, queue->receive_pid, owner->uid, owner->gid, owner->cuid,
                    owner->cgid, queue->send_time, queue->receive_time, queue->object.change_time);
    }
}
