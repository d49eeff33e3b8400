/* Unix sockets: what their files share. */
#pragma once

#include "netstack/socket/socket.h"

/* Datagrams that may wait at a socket which is not connected to their sender, less one. */
#define UNIX_DATAGRAMS_MAX 10
#define RIGHTS_PER_MESSAGE_MAX 253
#define RIGHTS_IN_FLIGHT_MAX 65536

/* Who made a connection, or listens for one. Shared and never changed. */
struct unix_identity {
    unsigned references;
    struct ucred credentials;
    size_t group_count;
    gid_t groups[];
};

struct unix_socket {
    struct socket socket;
    bool closed;
    bool connected;
    struct unix_socket *peer;       /* a reference; it may have closed */
    struct unix_identity *identity; /* the peer's, or a listener's own */

    struct socket_address name; /* length 0 if it has none; an accepted socket has its listener's */
    uint64_t node_key;          /* for a name in the file tree */
    struct list_link name_link;
    bool binding;

    size_t sent_weight;     /* of its packets that nobody has read */
    struct packet *urgent;  /* the byte in its queue that MSG_OOB would read */
    struct wait_queue room; /* woken when its datagrams or its backlog shrink */
    struct waiter relay;    /* on the peer's room, for those who poll this socket */

    size_t in_flight; /* references to its file from messages */
    struct list_link flight_link, collector_link;
    size_t unexplained; /* the collector's own */
};

static inline struct unix_socket *unix_of(struct socket *socket)
{
    return CONTAINER_OF(socket, struct unix_socket, socket);
}

/* unix.c */

extern struct list unix_sockets;
MUST_CHECK int unix_choose(int *type, int *protocol, const struct socket_operations **operations);
bool unix_is_writable(const struct unix_socket *self);
/* Takes a reference to peer, which may be NULL, and drops the one before. */
void unix_set_peer(struct unix_socket *self, struct unix_socket *peer);

/* unix_name.c */

MUST_CHECK int unix_bind(struct socket *socket, const struct socket_address *address);
/* A socket with SO_PASSCRED gets a name before it connects or sends. */
MUST_CHECK int unix_bind_for_credentials(struct unix_socket *self);
/* Parks. Returns a reference to the socket of this type that has the name. */
MUST_CHECK int unix_find(const struct socket_address *address, int type,
                         struct unix_socket **found);

/* unix_message.c */

/* The control messages of one send. */
struct unix_extras {
    struct rights *rights;
    struct ucred credentials; /* pid 0 unless the sender gave them */
};

/* On success the caller releases extras->rights, if no packet has taken them. */
MUST_CHECK int unix_read_extras(const struct socket_message *message, struct unix_extras *extras);
/* Parks until the send buffer has room, then takes length bytes, and the rights, for a packet. */
MUST_CHECK int unix_make_packet(struct unix_socket *self, struct socket_message *message,
                                size_t length, struct unix_extras *extras, int64_t deadline,
                                struct packet **packet);
void unix_deliver(struct unix_socket *receiver, struct packet *packet);
void unix_put_credentials(const struct socket *socket, struct socket_message *message,
                          const struct ucred *credentials);
/* Gives the packet's descriptors to the caller. The packet keeps them if the caller only peeks. */
void unix_put_rights(struct packet *packet, struct socket_message *message);

/* unix_stream.c */

ssize_t unix_stream_send(struct socket *socket, struct socket_message *message);
ssize_t unix_stream_receive(struct socket *socket, struct socket_message *message);
bool unix_stream_at_mark(const struct unix_socket *self);

/* unix_datagram.c */

MUST_CHECK int unix_datagram_connect(struct socket *socket, const struct socket_address *address);
ssize_t unix_datagram_send(struct socket *socket, struct socket_message *message);
ssize_t unix_datagram_receive(struct socket *socket, struct socket_message *message);
/* Whether the peer has no room for another datagram. If so, self is woken when it has. */
bool unix_datagram_watch_peer(struct unix_socket *self);

/* unix_rights.c */

/* The files of one SCM_RIGHTS message, a reference to each. */
struct rights {
    struct list_link link; /* while it waits to be freed */
    size_t count;
    struct file *files[];
};

/* From the caller's descriptors. Fails with -EBADF, -ETOOMANYREFS or -ENOBUFS. */
MUST_CHECK int rights_create(const int *descriptors, size_t count, struct rights **rights);
void rights_release(struct rights *rights); /* accepts NULL */
/* Frees the sockets that only unreachable messages keep open: now, or in a moment. */
void rights_collect(void);
void rights_collect_soon(void);
