/*
 * Sockets, as the other folders see them. Results are values or negative errnos.
 * The socket_ functions serve the caller, and those that take a message or an address may park.
 */
#pragma once

#include "file.h"

#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Reads the launch records of proxy_channel.h, and starts to listen to the proxy. */
void netstack_start(void);
/* Parks, for two seconds at most, until what guests sent to the outside is with the proxy. */
void netstack_drain(void);
/* Frees what has outlived its descriptors, once no task is left. */
void netstack_stop(void);

struct netstack_output {
    void (*print)(void *context, const char *text, size_t length);
    void *context;
};
typedef void netstack_show(struct netstack_output output);

/* The files of /proc/net. The last has no name. */
struct netstack_table {
    const char *name;
    netstack_show *show;
};
extern const struct netstack_table netstack_tables[];

/* The files below /proc/sys/net, which cannot be changed. The last has no path. */
struct netstack_setting {
    const char *path; /* "core/somaxconn" */
    const char *text;
};
extern const struct netstack_setting netstack_settings[];

/* Bytes beyond length are zero. */
struct socket_address {
    uint32_t length;
    union {
        sa_family_t family;
        struct sockaddr_in inet;
        struct sockaddr_in6 inet6;
        struct sockaddr_un local;
        struct sockaddr_nl netlink;
        char bytes[sizeof(struct sockaddr_storage)];
    };
};

#define SOCKET_CONTROL_MAX 131072

struct socket_message {
    struct io *io;
    int flags;                     /* MSG_* */
    struct socket_address address; /* where it goes or came from; length 0 for neither */

    /* Sending: a copy of the control messages. */
    const char *control;
    size_t control_length;

    /* Receiving: the room that is left for control messages, and the flags for the guest. */
    guest_address control_next;
    size_t control_room;
    int result_flags;
};

struct socket_option {
    int level;
    int name;
    guest_address value;
    int length; /* never negative; reading an option sets it to the length of the value */
};

struct socket;

/* NULL if the file is no socket. The result is valid while the file is held. */
struct socket *socket_of(const struct file *file);

/* flags may hold O_NONBLOCK. */
MUST_CHECK int socket_open(int family, int type, int protocol, int flags, struct file **file);
MUST_CHECK int socket_pair(struct socket *first, struct socket *second);

MUST_CHECK int socket_bind(struct socket *socket, const struct socket_address *address);
MUST_CHECK int socket_connect(struct socket *socket, const struct socket_address *address);
MUST_CHECK int socket_listen(struct socket *socket, int backlog);
/* Returns a new descriptor. If there is none to be had, the connection stays in the queue. */
MUST_CHECK int socket_accept(struct socket *socket, int flags, struct socket_address *peer);
MUST_CHECK int socket_name(struct socket *socket, bool peer, struct socket_address *address);
MUST_CHECK int socket_shutdown(struct socket *socket, int how);

MUST_CHECK ssize_t socket_send(struct socket *socket, struct socket_message *message);
MUST_CHECK ssize_t socket_receive(struct socket *socket, struct socket_message *message);
/*
 * After a read of read_size bytes from a busy download: puts the bytes that come next into the
 * buffer, to be read there under the claim. Returns their count, or 0 if there is to be no claim.
 * The socket ends the claim when its connection changes. Then taken bytes count as read.
 */
size_t socket_begin_read_buffer(struct socket *socket, struct descriptor_claim *claim, void *bytes,
                                size_t capacity, size_t read_size);
void socket_end_read_buffer(struct socket *socket, const void *bytes, size_t taken);
/* The error that the next call will report. Taking it clears it; 0 means none. */
int socket_take_error(struct socket *socket);
void socket_defer_error(struct socket *socket, int error);

MUST_CHECK int socket_set_option(struct socket *socket, const struct socket_option *option);
MUST_CHECK int socket_get_option(struct socket *socket, struct socket_option *option);
