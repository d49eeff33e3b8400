/* What the tests of sockets share. They talk only to sockets that they made, on loopback. */
#pragma once

#include "tests/guest/readiness.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in inet;
        struct sockaddr_in6 inet6;
        struct sockaddr_un local;
        struct sockaddr_storage storage;
    };
    socklen_t length;
};

struct pair {
    int near, far;
};

static inline int open_socket(int family, int type)
{
    int descriptor = socket(family, type, 0);
    if (descriptor < 0 && errno == EAFNOSUPPORT)
        test_skip("no such address family");
    return CHECK_OK(descriptor);
}

static inline struct address name_of(int descriptor)
{
    struct address name = {.length = sizeof name.storage};
    CHECK_OK(getsockname(descriptor, &name.any, &name.length));
    return name;
}

static inline struct address peer_of(int descriptor)
{
    struct address name = {.length = sizeof name.storage};
    CHECK_OK(getpeername(descriptor, &name.any, &name.length));
    return name;
}

static inline bool same_address(struct address first, struct address second)
{
    return first.length == second.length && memcmp(&first.any, &second.any, first.length) == 0;
}

static inline int port_of(struct address address)
{
    return ntohs(address.inet.sin_port);
}

static inline struct address ip_address(const char *text, int port)
{
    struct address address = {.storage = {.ss_family = strchr(text, ':') ? AF_INET6 : AF_INET}};
    bool inet = address.any.sa_family == AF_INET;
    void *bytes = inet ? (void *)&address.inet.sin_addr : (void *)&address.inet6.sin6_addr;
    CHECK_EQUAL(inet_pton(address.any.sa_family, text, bytes), 1);
    address.inet.sin_port = htons(port);
    address.length = inet ? sizeof address.inet : sizeof address.inet6;
    return address;
}

static inline struct address loopback(int family, int port)
{
    return ip_address(family == AF_INET ? "127.0.0.1" : "::1", port);
}

static inline struct address path_address(const char *path)
{
    struct address address = {.storage = {.ss_family = AF_UNIX}};
    snprintf(address.local.sun_path, sizeof address.local.sun_path, "%s", path);
    address.length = offsetof(struct sockaddr_un, sun_path) + strlen(path) + 1;
    return address;
}

static inline int bind_to(int descriptor, struct address address)
{
    return bind(descriptor, &address.any, address.length);
}

static inline int connect_to(int descriptor, struct address address)
{
    return connect(descriptor, &address.any, address.length);
}

static inline ssize_t send_to(int descriptor, const char *text, struct address address)
{
    return sendto(descriptor, text, strlen(text), 0, &address.any, address.length);
}

static inline int bound_to(struct address address, int type)
{
    int descriptor = open_socket(address.any.sa_family, type);
    int result = bind_to(descriptor, address);
    if (result < 0 && errno == EADDRNOTAVAIL && address.any.sa_family == AF_INET6)
        test_skip("loopback has no IPv6 address");
    CHECK_OK(result);
    return descriptor;
}

static inline int listening_on(struct address address, int type, int backlog)
{
    int descriptor = bound_to(address, type);
    CHECK_OK(listen(descriptor, backlog));
    return descriptor;
}

static inline int client_of(int server, int type)
{
    struct address address = name_of(server);
    int descriptor = open_socket(address.any.sa_family, type);
    CHECK_OK(connect_to(descriptor, address));
    return descriptor;
}

static inline struct pair connect_pair(int listener, int type)
{
    struct pair pair = {.near = client_of(listener, type)};
    pair.far = CHECK_OK(accept(listener, NULL, NULL));
    return pair;
}

static inline struct pair tcp_pair(int family)
{
    int listener = listening_on(loopback(family, 0), SOCK_STREAM, 1);
    struct pair pair = connect_pair(listener, SOCK_STREAM);
    close(listener);
    return pair;
}

static inline struct pair unix_pair(int type)
{
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, type, 0, ends));
    return (struct pair){ends[0], ends[1]};
}

static inline int try_option(int descriptor, int level, int name, int value)
{
    return setsockopt(descriptor, level, name, &value, sizeof value);
}

static inline void set_option(int descriptor, int level, int name, int value)
{
    CHECK_OK(try_option(descriptor, level, name, value));
}

static inline int get_option(int descriptor, int level, int name)
{
    int value = -1;
    socklen_t length = sizeof value;
    CHECK_OK(getsockopt(descriptor, level, name, &value, &length));
    CHECK_EQUAL(length, sizeof value);
    return value;
}

static inline void set_timeout(int descriptor, int name, int milliseconds)
{
    struct timeval time = {milliseconds / 1000, milliseconds % 1000 * 1000};
    CHECK_OK(setsockopt(descriptor, SOL_SOCKET, name, &time, sizeof time));
}

/* What one recv gives. The next call overwrites it. */
static inline const char *receive_text(int descriptor, size_t room, int flags)
{
    static char text[256];
    text[CHECK_OK(recv(descriptor, text, room, flags))] = 0;
    return text;
}

static inline ssize_t receive_now(int descriptor)
{
    char byte;
    return recv(descriptor, &byte, 1, MSG_DONTWAIT);
}

/* Sends zeros until the socket would block, and returns how many it took. */
static inline size_t fill(int descriptor)
{
    static const char zeros[16384];
    size_t total = 0;
    for (ssize_t sent; (sent = send(descriptor, zeros, sizeof zeros, MSG_DONTWAIT)) > 0;)
        total += sent;
    CHECK_EQUAL(errno, EAGAIN);
    return total;
}

static inline void drain(int descriptor, size_t total)
{
    static char bytes[65536];
    while (total > 0) {
        ssize_t count = read(descriptor, bytes, total < sizeof bytes ? total : sizeof bytes);
        CHECK(count > 0);
        total -= count;
    }
}

static inline int watch_edges(int descriptor, uint32_t events)
{
    int epoll = CHECK_OK(epoll_create1(0));
    CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor,
                       &(struct epoll_event){.events = events | EPOLLET}));
    return epoll;
}

/* The events of the next edge, or 0. */
static inline uint32_t next_edge(int epoll, int milliseconds)
{
    struct epoll_event event = {0};
    CHECK_OK(epoll_wait(epoll, &event, 1, milliseconds));
    return event.events;
}

/* A received message. Do not copy it: the header points into the struct. */
struct received {
    struct msghdr header;
    struct iovec vector;
    struct address from;
    char text[256];
    _Alignas(struct cmsghdr) char control[1280];
};

static inline ssize_t receive_message(int descriptor, struct received *into, size_t control_room,
                                      int flags)
{
    *into = (struct received){.vector = {into->text, sizeof into->text - 1}};
    into->header = (struct msghdr){.msg_name = &into->from.any,
                                   .msg_namelen = sizeof into->from.storage,
                                   .msg_iov = &into->vector,
                                   .msg_iovlen = 1,
                                   .msg_control = into->control,
                                   .msg_controllen = control_room};
    ssize_t count = recvmsg(descriptor, &into->header, flags);
    into->from.length = into->header.msg_namelen;
    return count;
}

/* Copies out the control message of this kind, which must be there and have this size. */
static inline void control_value(struct received *from, int level, int type, void *to, size_t size)
{
    struct cmsghdr *item = CMSG_FIRSTHDR(&from->header);
    while (item && (item->cmsg_level != level || item->cmsg_type != type))
        item = CMSG_NXTHDR(&from->header, item);
    CHECK(item);
    CHECK_EQUAL(item->cmsg_len, CMSG_LEN(size));
    memcpy(to, CMSG_DATA(item), size);
}

static inline ssize_t send_control(int descriptor, const char *text, int level, int type,
                                   const void *data, size_t size)
{
    _Alignas(struct cmsghdr) char control[1280] = "";
    struct cmsghdr item = {CMSG_LEN(size), level, type};
    memcpy(control, &item, sizeof item);
    memcpy(control + CMSG_LEN(0), data, size);
    struct iovec vector = {(char *)text, strlen(text)};
    struct msghdr header = {.msg_iov = &vector,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = CMSG_SPACE(size)};
    return sendmsg(descriptor, &header, 0);
}

/* Two cases, NAME_inet and NAME_inet6, whose body sees `family`. */
#define TEST_BOTH_FAMILIES(name) \
    static void with_family_##name(int family); \
    TEST(name##_inet) \
    { \
        with_family_##name(AF_INET); \
    } \
    TEST(name##_inet6) \
    { \
        with_family_##name(AF_INET6); \
    } \
    static void with_family_##name(int family)
