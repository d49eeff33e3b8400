/*
 * TCP at the socket level: Linux's states and errors, with no segments and no loss.
 *
 * A write goes to the socket's own send queue. Its link moves that on to the far end, which is
 * another socket of the sandbox, a stream to the proxy, or the resolver, and feeds the tcp_input
 * functions. Any of those may end the connection, so their callers hold a reference.
 */
#pragma once

#include "netstack/inet/inet.h"

#include <netinet/tcp.h>

#define TCP_PACKET_BYTES (64 * KIB)
#define TCP_TIME_WAITS_MAX 4096
#define TCP_CONGESTION_NAME_BYTES 16

struct tcp_socket;

struct tcp_link {
    /* Moves what it can of the send queue, and then the FIN if one is due. */
    void (*transmit)(struct tcp_socket *self);
    /* The receive queue has shrunk. */
    void (*refill)(struct tcp_socket *self);
    /* The connection is over for self, which is in TCP_CLOSE already. */
    void (*leave)(struct tcp_socket *self, bool reset);
    /* What SO_SNDBUF becomes, unless the guest has set it. */
    int send_buffer;
    /* Reads what lies behind the receive queue. Returns the count, 0 or -EFAULT. May be NULL. */
    ssize_t (*read_directly)(struct tcp_socket *self, struct io *io);
};

struct tcp_options {
    int no_delay, cork, quick_acknowledge, segment_max, keep_idle, keep_interval, keep_count;
    int syn_count, linger_seconds, defer_accept, window_clamp, user_timeout, unsent_low_water;
    int fast_open, fast_open_connect, thin_timeouts, tells_queue;
    char congestion[TCP_CONGESTION_NAME_BYTES];
};

struct tcp_socket {
    struct inet_socket inet;
    struct tcp_options options;
    int state; /* TCP_*. In any but CLOSE and LISTEN the socket holds a reference to itself. */
    enum {
        CONNECT_IDLE,
        CONNECT_STARTED, /* no connect call has reported the outcome yet */
        CONNECT_DONE,
    } connect;
    const struct tcp_link *link;
    struct timer timer; /* ends a connect, a cork, or TIME_WAIT */

    struct packet_queue sending;
    bool fin_due, fin_received;
    bool wants_room;    /* someone found the send buffer full, and waits to hear */
    bool reads_in_bulk; /* the last read was large and plain, so the next may skip the queue */
    uint64_t bytes_sent, bytes_received;
    struct {
        struct descriptor_claim *claim; /* NULL if there is none now */
        size_t length;
        size_t read_size;      /* of the read that it followed */
        uint64_t paused_until; /* in bytes received */
        bool is_stopped;
    } read_buffer;

    enum {
        URGENT_NONE,
        URGENT_UNREAD,
        URGENT_READ, /* MSG_OOB has taken it, but ordinary reads have not passed its place */
    } urgent;
    uint64_t urgent_position;
    char urgent_byte;

    struct tcp_socket *peer; /* on loopback; no reference */
    struct list waiting;     /* a listener's: connects that found the backlog full */
    struct list_link waiting_link;
    struct list deferred; /* a listener's: connections that TCP_DEFER_ACCEPT holds back */
    struct list_link deferred_link;
    struct outside_stream *stream;
};

static inline struct tcp_socket *tcp_of(struct socket *socket)
{
    return CONTAINER_OF(socket, struct tcp_socket, inet.socket);
}

static inline struct socket *tcp_socket(struct tcp_socket *self)
{
    return &self->inet.socket;
}

/* tcp.c */

extern struct list tcp_sockets;
extern const struct socket_operations tcp_operations;

/* tcp_state.c */

/* Leaves TCP_CLOSE for TCP_SYN_SENT. */
void tcp_begin(struct tcp_socket *self, const struct tcp_link *link);
void tcp_establish(struct tcp_socket *self);
/* Goes to TCP_CLOSE, with error, if it is not 0, for the next call. reset tells the far end so. */
void tcp_finish(struct tcp_socket *self, int error, bool reset);
/* Queues a FIN behind the data, if the state allows one. */
void tcp_send_fin(struct tcp_socket *self);
/* A connection for listener to accept, on no queue yet. NULL if memory is short. */
struct tcp_socket *tcp_create_child(struct tcp_socket *listener, const struct tcp_link *link,
                                    const struct endpoint *local, const struct endpoint *remote);
/* Hands the caller's reference to the listener, which offers the connection now or when it speaks.
 */
void tcp_offer(struct tcp_socket *listener, struct tcp_socket *child);
/* Starts the TCP_LINGER2 timer, if the socket is closed and waits only for its peer's FIN. */
void tcp_watch_orphan(struct tcp_socket *self);
/* Ends the connections that no file holds. */
void tcp_finish_all(void);

/* Whether the link may add to the receive queue. */
bool tcp_window_is_open(const struct tcp_socket *self);
/* Takes the packet. If nobody can read it any more, the connection is reset. */
void tcp_input_data(struct tcp_socket *self, struct packet *packet);
void tcp_input_fin(struct tcp_socket *self);
void tcp_input_reset(struct tcp_socket *self);
/* The link has taken this many bytes off the send queue. */
void tcp_output_data(struct tcp_socket *self, size_t length);
/* Whether the link must now pass a FIN on, and then call tcp_output_fin. */
bool tcp_take_fin(struct tcp_socket *self);
void tcp_output_fin(struct tcp_socket *self);

/* tcp_data.c */

ssize_t tcp_send(struct socket *socket, struct socket_message *message);
ssize_t tcp_receive(struct socket *socket, struct socket_message *message);
uint32_t tcp_poll(struct socket *socket);
long tcp_measure(struct socket *socket, unsigned request);
bool tcp_is_writable(const struct tcp_socket *self);
/* How many bytes of the stream have been read. */
uint64_t tcp_read_position(const struct tcp_socket *self);

/* tcp_read_buffer.c */

/*
 * For when the connection's end is near: puts what is unread back in the receive queue, and begins
 * no further read buffer. If memory is short, that ends the connection.
 */
void tcp_stop_read_buffers(struct tcp_socket *self);

/* tcp_options.c */

void tcp_options_initialize(struct tcp_options *options);
MUST_CHECK int tcp_set_option(struct socket *socket, const struct socket_option *option);
MUST_CHECK int tcp_get_option(struct socket *socket, struct socket_option *option);

/* tcp_loopback.c */

/* Starts a connect to a socket of the sandbox. Returns false if none would take it. */
bool tcp_loopback_connect(struct tcp_socket *self);
/* Lets waiting connects in while the backlog has room, or refuses them if listening has ended. */
void tcp_loopback_admit(struct tcp_socket *listener);

/* tcp_resolver.c */

void tcp_resolver_connect(struct tcp_socket *self);
