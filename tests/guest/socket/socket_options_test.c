/* Making sockets, and their options. */
#include "sockets.h"

TEST(bad_kinds_of_socket_are_refused)
{
    int ends[2];
    CHECK_FAILS(socket(AF_UNSPEC, SOCK_STREAM, 0), EAFNOSUPPORT);
    CHECK_FAILS(socket(1000, SOCK_STREAM, 0), EAFNOSUPPORT);
    CHECK_FAILS(socket(AF_INET, SOCK_STREAM | 0x100, 0), EINVAL);
    CHECK_FAILS(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
    CHECK_FAILS(socket(AF_UNIX, SOCK_STREAM, 2), EPROTONOSUPPORT);
    CHECK_FAILS(socket(AF_UNIX, SOCK_RDM, 0), ESOCKTNOSUPPORT);
    CHECK_FAILS(socketpair(AF_INET, SOCK_STREAM, 0, ends), EOPNOTSUPP);
    int next = CHECK_OK(dup(1));
    close(next);
    CHECK_FAILS(socketpair(AF_UNIX, SOCK_STREAM, 0, test_bad_address()), EFAULT);
    CHECK_EQUAL(open_socket(AF_UNIX, SOCK_STREAM), next);
}

TEST(socket_calls_need_a_socket)
{
    int file = CHECK_OK(creat("file", 0600));
    CHECK_FAILS(listen(file, 1), ENOTSOCK);
    CHECK_FAILS(send(file, "x", 1, 0), ENOTSOCK);
    CHECK_FAILS(try_option(file, SOL_SOCKET, SO_REUSEADDR, 1), ENOTSOCK);
    CHECK_FAILS(shutdown(-1, SHUT_RD), EBADF);
    CHECK_FAILS(accept(CHECK_OK(open("file", O_PATH)), NULL, NULL), EBADF);
}

TEST(a_socket_knows_its_kind)
{
    const int kinds[][3] = {{AF_UNIX, SOCK_SEQPACKET, 0},
                            {AF_INET, SOCK_STREAM, IPPROTO_TCP},
                            {AF_INET6, SOCK_DGRAM, IPPROTO_UDP}};
    for (int i = 0; i < 3; i++) {
        int descriptor = open_socket(kinds[i][0], kinds[i][1] | SOCK_CLOEXEC);
        CHECK_EQUAL(get_option(descriptor, SOL_SOCKET, SO_DOMAIN), kinds[i][0]);
        CHECK_EQUAL(get_option(descriptor, SOL_SOCKET, SO_TYPE), kinds[i][1]);
        CHECK_EQUAL(get_option(descriptor, SOL_SOCKET, SO_PROTOCOL), kinds[i][2]);
        CHECK_EQUAL(get_option(descriptor, SOL_SOCKET, SO_ACCEPTCONN), 0);
        CHECK_FAILS(try_option(descriptor, SOL_SOCKET, SO_TYPE, 1), ENOPROTOOPT);
    }
}

static const struct {
    int level, name, given, kept;
} stream_options[] = {
    {SOL_SOCKET, SO_REUSEADDR, 5, 1},
    {SOL_SOCKET, SO_KEEPALIVE, -1, 1},
    {SOL_SOCKET, SO_OOBINLINE, 1, 1},
    {SOL_SOCKET, SO_SNDBUF, 10000, 20000},
    {SOL_SOCKET, SO_RCVBUF, 30000, 60000},
    {SOL_SOCKET, SO_RCVLOWAT, 3, 3},
    {IPPROTO_TCP, TCP_NODELAY, 2, 1},
    {IPPROTO_TCP, TCP_KEEPIDLE, 30, 30},
    {IPPROTO_TCP, TCP_KEEPINTVL, 5, 5},
    {IPPROTO_TCP, TCP_KEEPCNT, 4, 4},
    {IPPROTO_TCP, TCP_USER_TIMEOUT, 9000, 9000},
    {IPPROTO_TCP, TCP_NOTSENT_LOWAT, 16384, 16384},
    {IPPROTO_IP, IP_TTL, 9, 9},
    {IPPROTO_IP, IP_TOS, 0x13, 0x10},
};

TEST(options_read_back_and_pass_to_accepted_sockets)
{
    const size_t count = sizeof stream_options / sizeof *stream_options;
    int listener = listening_on(loopback(AF_INET, 0), SOCK_STREAM, 1);
    for (size_t i = 0; i < count; i++)
        set_option(listener, stream_options[i].level, stream_options[i].name,
                   stream_options[i].given);
    int accepted = connect_pair(listener, SOCK_STREAM).far;
    for (size_t i = 0; i < 2 * count; i++)
        CHECK_EQUAL(get_option(i % 2 ? accepted : listener, stream_options[i / 2].level,
                               stream_options[i / 2].name),
                    stream_options[i / 2].kept);
}

TEST(bad_values_are_refused)
{
    int value = 1;
    int tcp = open_socket(AF_INET, SOCK_STREAM);
    CHECK_FAILS(setsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, &value, 1), EINVAL);
    CHECK_FAILS(setsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, test_bad_address(), 4), EFAULT);
    CHECK_FAILS(getsockopt(tcp, SOL_SOCKET, SO_TYPE, &value, &(socklen_t){-1}), EINVAL);
    CHECK_FAILS(getsockopt(tcp, SOL_SOCKET, SO_TYPE, &value, NULL), EFAULT);
    CHECK_FAILS(try_option(tcp, SOL_SOCKET, 9999, 1), ENOPROTOOPT);
    CHECK_FAILS(try_option(tcp, IPPROTO_IPV6, IPV6_V6ONLY, 1), ENOPROTOOPT);
    CHECK_FAILS(try_option(tcp, IPPROTO_TCP, TCP_KEEPIDLE, 0), EINVAL);
    CHECK_FAILS(try_option(tcp, IPPROTO_IP, IP_TTL, 256), EINVAL);
    CHECK_FAILS(try_option(open_socket(AF_UNIX, SOCK_STREAM), IPPROTO_TCP, TCP_NODELAY, 1),
                EOPNOTSUPP);
    struct timeval time = {0, 1000000};
    CHECK_FAILS(setsockopt(tcp, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time), EDOM);
}

TEST(structured_values_read_back)
{
    int tcp = open_socket(AF_INET, SOCK_STREAM);
    struct linger linger = {7, 3};
    struct timeval time;
    char name[16] = "";
    CHECK_OK(setsockopt(tcp, SOL_SOCKET, SO_LINGER, &linger, sizeof linger));
    CHECK_OK(getsockopt(tcp, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger}));
    CHECK(linger.l_onoff == 1 && linger.l_linger == 3);
    set_timeout(tcp, SO_SNDTIMEO, 2500);
    CHECK_OK(getsockopt(tcp, SOL_SOCKET, SO_SNDTIMEO, &time, &(socklen_t){sizeof time}));
    CHECK(time.tv_sec == 2 && time.tv_usec == 500000);
    CHECK_OK(setsockopt(tcp, IPPROTO_TCP, TCP_CONGESTION, "reno", 4));
    CHECK_OK(getsockopt(tcp, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name}));
    CHECK_STRING(name, "reno");
}

TEST(a_short_buffer_gets_the_start_of_a_value)
{
    unsigned char bytes[4] = {9, 9, 9, 9};
    socklen_t length = 1;
    CHECK_OK(getsockopt(open_socket(AF_UNIX, SOCK_DGRAM), SOL_SOCKET, SO_TYPE, bytes, &length));
    CHECK(length == 1 && bytes[0] == SOCK_DGRAM && bytes[1] == 9);
}
