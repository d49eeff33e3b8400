/*
 * What all kinds of socket have in common. A protocol's own struct begins with a struct socket.
 *
 * The file, a listener's queue, a live TCP connection, a Unix peer and a Unix packet each hold a
 * reference. When the file goes the protocol's close runs; the memory goes with the last reference.
 */
#pragma once

#include "kernel/netstack.h"
#include "packet.h"

#include <errno.h>
#include <poll.h>

#define SOCKET_BACKLOG_MAX 4096
#define SOCKET_BUFFER_DEFAULT 212992
#define SOCKET_BUFFER_MAX 4194304

#define EVENTS_READABLE (POLLIN | POLLRDNORM)
#define EVENTS_WRITABLE (POLLOUT | POLLWRNORM | POLLWRBAND)
#define EVENTS_DATA (EVENTS_READABLE | POLLPRI | POLLRDBAND)

enum {
    SHUTDOWN_RECEIVE = 1,
    SHUTDOWN_SEND = 2,
    SHUTDOWN_BOTH = 3,
};

/* The options of SOL_SOCKET. An accepted TCP socket starts with its listener's. */
struct socket_options {
    int send_buffer, receive_buffer;
    bool send_buffer_set;
    int64_t send_timeout, receive_timeout; /* DEADLINE_NEVER for none */
    struct linger linger;
    int receive_low_water;
    int peek_offset; /* negative when not in use */
    int timestamp;   /* 0, or the option that asked for timestamps */
    int device;      /* the index of the only interface to use, or 0 */
    int reuse_address, reuse_port, broadcast, keep_alive, urgent_inline, pass_credentials;
    int debug, no_route, no_checksum, priority, mark, incoming_cpu, busy_poll, select_errors;
    int tells_drops, pass_security, pacing_rate;
};

struct socket {
    unsigned references;
    const struct socket_operations *operations;
    struct file *file; /* NULL before accept and after close */
    int family, type, protocol;
    uid_t uid;
    uint64_t inode_number;
    struct list_link link; /* in operations->all */

    struct wait_queue queue;
    int error; /* a negative errno that the next call reports, or 0 */
    unsigned shutdown;
    struct packet_queue received;
    struct socket_options options;
    int64_t last_arrival; /* of the datagram that was received last, or 0 */

    bool listening;
    unsigned backlog, pending_count;
    struct list pending; /* connections that wait for accept */
    struct list_link pending_link;
};

/* A member that may be NULL says what happens then. */
struct socket_operations {
    size_t size;
    struct list *all;
    /* These three may be NULL. */
    void (*initialize)(struct socket *socket);
    void (*close)(struct socket *socket);
    void (*destroy)(struct socket *socket);

    int (*bind)(struct socket *socket, const struct socket_address *address);
    int (*connect)(struct socket *socket, const struct socket_address *address);
    void (*pair)(struct socket *first, struct socket *second); /* NULL: -EOPNOTSUPP */
    int (*listen)(struct socket *socket);                      /* NULL: -EOPNOTSUPP */
    /* child has left the queue. Gives its peer's address, even if it has been reset since. */
    void (*accepted)(struct socket *listener, struct socket *child, struct socket_address *peer);
    int (*name)(struct socket *socket, bool peer, struct socket_address *address);
    int (*shutdown)(struct socket *socket, unsigned directions); /* NULL: -EOPNOTSUPP */

    ssize_t (*send)(struct socket *socket, struct socket_message *message);
    ssize_t (*receive)(struct socket *socket, struct socket_message *message);
    uint32_t (*poll)(struct socket *socket);
    /* The answer to SIOCINQ, SIOCOUTQ, SIOCOUTQNSD or SIOCATMARK. NULL: -ENOTTY. */
    long (*measure)(struct socket *socket, unsigned request);

    /* Other levels, and the options of SOL_SOCKET that socket_options.c does not know. */
    int (*set_option)(struct socket *socket, const struct socket_option *option);
    int (*get_option)(struct socket *socket, struct socket_option *option);
};

/* socket.c */

/* Returns the one reference, or NULL if memory is short. It needs no caller. */
struct socket *socket_create(const struct socket_operations *operations, int family, int type,
                             int protocol);
struct socket *socket_get(struct socket *socket);
void socket_put(struct socket *socket);

/* The queue takes over the caller's reference to child; taking one out hands it back. */
void socket_add_pending(struct socket *listener, struct socket *child);
struct socket *socket_take_pending(struct socket *listener);

static inline bool socket_backlog_is_full(const struct socket *listener)
{
    return listener->pending_count > listener->backlog;
}

static inline void socket_wake(struct socket *socket, uint32_t events)
{
    wait_queue_wake(&socket->queue, events);
}

/* MSG_DONTWAIT if the file is non-blocking. */
int socket_file_flags(const struct socket *socket);
/* When a call with these MSG_ flags gives up; 0 if it may not wait at all. */
int64_t socket_deadline(int64_t timeout, int flags);
/* Parks. Returns 0 when it is worth looking again, or else the error for the guest. */
MUST_CHECK int socket_wait(struct wait_queue *queue, uint32_t events, int64_t deadline);
/* The same for a sender, who from then on is also sent SIGIO when there is room. */
MUST_CHECK int socket_wait_for_room(struct socket *sender, struct wait_queue *queue,
                                    int64_t deadline);
/* Raises SIGPIPE if result is -EPIPE and the flags allow it. Returns result. */
ssize_t socket_signal_broken_pipe(ssize_t result, int flags);
/* Sends SIGURG to the file's owner, if it has one. */
void socket_signal_urgent(struct socket *socket);
/* The poll bits that follow from the error and from shutdown. */
uint32_t socket_poll_state(const struct socket *socket);

/* socket_receive.c */

/* How many bytes of a stream a receive should wait for. */
size_t socket_receive_target(const struct socket *socket, const struct socket_message *message);
/* How many bytes a receive with these flags passes over, under SO_PEEK_OFF. */
size_t socket_peek_skip(const struct socket *socket, int flags);
/* Keeps SO_PEEK_OFF in step after length bytes were read or peeked at. */
void socket_peek_advance(struct socket *socket, int flags, size_t length);

/* Adds what a protocol has to say of a datagram: its sender's address and control messages. */
typedef void datagram_describe(struct socket *socket, struct packet *packet,
                               struct socket_message *message);
/* Parks. The whole of a receive, for sockets that keep message boundaries. */
ssize_t socket_receive_datagram(struct socket *socket, struct socket_message *message,
                                datagram_describe *describe);

/* control.c */

struct control_item {
    int level, type;
    const char *data; /* not aligned */
    size_t length;
};

/* Steps through a sent message. Returns 1 for an item, 0 at the end, or -EINVAL. */
MUST_CHECK int control_next(const struct socket_message *message, size_t *position,
                            struct control_item *item);
/* Checks an item of SOL_SOCKET, for the protocols that take neither rights nor credentials. */
MUST_CHECK int control_check_plain(const struct control_item *item);
/* Adds an item to a received message, or as much as fits, and then sets MSG_CTRUNC. */
void control_put(struct socket_message *message, int level, int type, const void *data,
                 size_t length);
void control_put_int(struct socket_message *message, int level, int type, int value);
void control_put_timestamp(struct socket_message *message, const struct socket *socket,
                           int64_t time);
