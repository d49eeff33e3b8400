/* TCP: connecting, listening, ports and resets. */
#include "sockets.h"

#include <sys/resource.h>

static int tcp_listener(int family, int backlog)
{
    return listening_on(loopback(family, 0), SOCK_STREAM, backlog);
}

static int start_connect(int server)
{
    struct address address = name_of(server);
    int client = open_socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK);
    CHECK_FAILS(connect_to(client, address), EINPROGRESS);
    return client;
}

static int state_of(int descriptor)
{
    struct tcp_info information;
    CHECK_OK(getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &information,
                        &(socklen_t){sizeof information}));
    return information.tcpi_state;
}

static int reusing(int family, int option)
{
    int descriptor = open_socket(family, SOCK_STREAM);
    set_option(descriptor, SOL_SOCKET, option, 1);
    return descriptor;
}

TEST_BOTH_FAMILIES(both_ends_agree_on_their_names)
{
    struct address peer = {.length = sizeof peer.storage};
    int listener = tcp_listener(family, 1);
    int client = client_of(listener, SOCK_STREAM);
    int server = CHECK_OK(accept4(listener, &peer.any, &peer.length, SOCK_NONBLOCK | SOCK_CLOEXEC));
    CHECK(same_address(peer, name_of(client)));
    CHECK(same_address(peer, peer_of(server)));
    CHECK(same_address(peer, loopback(family, port_of(peer))));
    CHECK(same_address(name_of(server), name_of(listener)));
    CHECK(same_address(peer_of(client), name_of(listener)));
    CHECK_EQUAL(fcntl(server, F_GETFL), O_RDWR | O_NONBLOCK);
    CHECK_EQUAL(fcntl(server, F_GETFD), FD_CLOEXEC);
    CHECK_FAILS(connect_to(client, name_of(listener)), EISCONN);
    CHECK_FAILS(listen(client, 1), EINVAL);
}

TEST_BOTH_FAMILIES(a_new_socket_is_not_connected)
{
    struct address peer = {.length = sizeof peer.storage};
    int descriptor = open_socket(family, SOCK_STREAM);
    CHECK_EQUAL(port_of(name_of(descriptor)), 0);
    CHECK_EQUAL(events_now(descriptor), POLLOUT | POLLHUP);
    CHECK_FAILS(getpeername(descriptor, &peer.any, &peer.length), ENOTCONN);
    CHECK_FAILS(receive_now(descriptor), ENOTCONN);
    CHECK_FAILS(send(descriptor, "x", 1, MSG_NOSIGNAL), EPIPE);
    CHECK_FAILS(accept(descriptor, NULL, NULL), EINVAL);
    CHECK_FAILS(shutdown(descriptor, SHUT_WR), ENOTCONN);
}

TEST_BOTH_FAMILIES(a_non_blocking_connect_reports_later)
{
    int listener = tcp_listener(family, 1);
    int client = start_connect(listener);
    await_events(client, POLLOUT);
    CHECK_EQUAL(get_option(client, SOL_SOCKET, SO_ERROR), 0);
    CHECK_OK(connect_to(client, name_of(listener)));
    CHECK_FAILS(connect_to(client, name_of(listener)), EISCONN);
}

TEST_BOTH_FAMILIES(a_port_with_no_listener_refuses)
{
    int server = bound_to(loopback(family, 0), SOCK_STREAM);
    int client = start_connect(server);
    await_events(client, POLLOUT);
    CHECK_EQUAL(events_now(client), POLLIN | POLLOUT | POLLERR | POLLHUP);
    CHECK_EQUAL(get_option(client, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
    CHECK_EQUAL(get_option(client, SOL_SOCKET, SO_ERROR), 0);

    client = open_socket(family, SOCK_STREAM);
    CHECK_FAILS(connect_to(client, name_of(server)), ECONNREFUSED);
    CHECK_OK(listen(server, 1));
    CHECK_OK(connect_to(client, name_of(server)));
}

TEST(a_full_backlog_delays_connect)
{
    int listener = tcp_listener(AF_INET, 1);
    client_of(listener, SOCK_STREAM);
    client_of(listener, SOCK_STREAM);
    int late = start_connect(listener);
    CHECK_EQUAL(poll(&(struct pollfd){.fd = late, .events = POLLOUT}, 1, 20), 0);
    CHECK_FAILS(connect_to(late, name_of(listener)), EALREADY);
    CHECK_FAILS(write(late, "x", 1), EAGAIN);
    CHECK_OK(accept(listener, NULL, NULL));
    await_events(late, POLLOUT);
    CHECK_EQUAL(state_of(late), TCP_ESTABLISHED);
}

TEST(each_connection_is_an_edge_at_the_listener)
{
    int listener = listening_on(loopback(AF_INET, 0), SOCK_STREAM | SOCK_NONBLOCK, 5);
    int epoll = watch_edges(listener, EPOLLIN | EPOLLOUT);
    CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN);
    for (int i = 0; i < 2; i++) {
        CHECK_EQUAL(next_edge(epoll, 0), 0);
        client_of(listener, SOCK_STREAM);
        CHECK_EQUAL(next_edge(epoll, PATIENCE_MILLISECONDS), EPOLLIN);
    }
    CHECK_EQUAL(fcntl(CHECK_OK(accept(listener, NULL, NULL)), F_GETFL), O_RDWR);
}

TEST(a_deferred_connection_is_offered_once_it_speaks)
{
    int listener = tcp_listener(AF_INET, 5);
    set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 30);
    int silent = client_of(listener, SOCK_STREAM);
    int speaker = client_of(listener, SOCK_STREAM);
    CHECK_EQUAL(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 20), 0);
    send_text(speaker, "hello");
    CHECK_STRING(read_once(CHECK_OK(accept(listener, NULL, NULL))), "hello");
    close(listener);
    send(silent, "x", 1, MSG_NOSIGNAL);
    await_events(silent, POLLHUP);
}

TEST(a_closed_socket_does_not_wait_for_its_peer_for_ever)
{
    struct pair pair = tcp_pair(AF_INET);
    struct address address = name_of(pair.far);
    int next = open_socket(AF_INET, SOCK_STREAM);
    set_option(pair.far, IPPROTO_TCP, TCP_LINGER2, -1);
    close(pair.far);
    for (int waited = 0; bind_to(next, address) < 0; waited += 10) {
        CHECK(waited < PATIENCE_MILLISECONDS);
        test_sleep_milliseconds(10);
    }
    send(pair.near, "x", 1, MSG_NOSIGNAL);
    await_events(pair.near, POLLHUP);
}

TEST(a_connection_waits_while_descriptors_are_short)
{
    struct rlimit limit;
    int listener = tcp_listener(AF_INET, 1);
    int client = client_of(listener, SOCK_STREAM);
    send_text(client, "kept");
    close(client);
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, limit.rlim_max}));
    CHECK_FAILS(accept(listener, NULL, NULL), EMFILE);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    CHECK_STRING(read_once(CHECK_OK(accept(listener, NULL, NULL))), "kept");
}

TEST(shutdown_ends_a_waiting_accept)
{
    pid_t child;
    int listener = tcp_listener(AF_INET, 1);
    ONCE_ASLEEP(child, CHECK_OK(shutdown(listener, SHUT_RDWR)));
    CHECK_FAILS(accept(listener, NULL, NULL), EINVAL);
    CHECK_CHILD(child);
}

TEST(closing_a_listener_resets_its_queue)
{
    int listener = tcp_listener(AF_INET, 1);
    int client = client_of(listener, SOCK_STREAM);
    await_events(listener, POLLIN);
    close(listener);
    await_events(client, POLLERR);
    CHECK_FAILS(receive_now(client), ECONNRESET);
}

TEST_BOTH_FAMILIES(the_second_write_to_a_closed_peer_fails)
{
    struct pair pair = tcp_pair(family);
    close(pair.far);
    CHECK_STRING(read_once(pair.near), "");
    CHECK_EQUAL(state_of(pair.near), TCP_CLOSE_WAIT);
    send_text(pair.near, "x");
    await_events(pair.near, POLLERR);
    CHECK_FAILS(send(pair.near, "x", 1, MSG_NOSIGNAL), EPIPE);
    CHECK_EQUAL(state_of(pair.near), TCP_CLOSE);
}

TEST(an_urgent_byte_leaves_with_the_bytes_before_it)
{
    struct pair pair = tcp_pair(AF_INET);
    close(pair.far);
    CHECK_EQUAL(send(pair.near, "ab!", 3, MSG_OOB), 3);
}

TEST(an_accepted_socket_keeps_its_listeners_address)
{
    struct pair pair = tcp_pair(AF_INET);
    struct address address = name_of(pair.far);
    CHECK_OK(connect(pair.far, &(struct sockaddr){AF_UNSPEC, ""}, sizeof(struct sockaddr)));
    CHECK(same_address(name_of(pair.far), address));
}

TEST(a_zero_linger_resets_after_the_data)
{
    struct pair pair = tcp_pair(AF_INET);
    struct linger linger = {1, 0};
    send_text(pair.far, "before");
    await_events(pair.near, POLLIN);
    CHECK_OK(setsockopt(pair.far, SOL_SOCKET, SO_LINGER, &linger, sizeof linger));
    close(pair.far);
    await_events(pair.near, POLLERR);
    CHECK_STRING(read_once(pair.near), "before");
    CHECK_FAILS(receive_now(pair.near), ECONNRESET);
    CHECK_FAILS(shutdown(pair.near, SHUT_WR), ENOTCONN);
}

TEST(a_reset_wakes_a_blocked_writer)
{
    static char bytes[16 << 20];
    struct pair pair = tcp_pair(AF_INET);
    pid_t child;
    set_option(pair.near, SOL_SOCKET, SO_SNDBUF, 16384);
    ONCE_ASLEEP(child, await_events(pair.far, POLLIN));
    close(pair.far);
    ssize_t sent = send(pair.near, bytes, sizeof bytes, MSG_NOSIGNAL);
    CHECK(sent > 0 && sent < (ssize_t)sizeof bytes);
    CHECK_FAILS(send(pair.near, "x", 1, MSG_NOSIGNAL), ECONNRESET);
    CHECK_CHILD(child);
}

TEST_BOTH_FAMILIES(a_port_has_one_listener)
{
    int first = bound_to(loopback(family, 0), SOCK_STREAM);
    int second = reusing(family, SO_REUSEADDR);
    struct address address = name_of(first);
    set_option(first, SOL_SOCKET, SO_REUSEADDR, 1);
    CHECK_FAILS(bind_to(first, loopback(family, 0)), EINVAL);
    CHECK_FAILS(bind_to(open_socket(family, SOCK_STREAM), address), EADDRINUSE);
    CHECK_OK(bind_to(second, address));
    CHECK_OK(listen(first, 1));
    CHECK_FAILS(listen(second, 1), EADDRINUSE);
}

TEST(a_restarted_server_needs_reuse)
{
    int listener = reusing(AF_INET, SO_REUSEADDR);
    CHECK_OK(bind_to(listener, loopback(AF_INET, 0)));
    CHECK_OK(listen(listener, 1));
    struct address address = name_of(listener);
    struct pair pair = connect_pair(listener, SOCK_STREAM);
    close(listener);
    close(pair.far);
    CHECK_STRING(read_once(pair.near), "");
    close(pair.near);
    CHECK_FAILS(bind_to(open_socket(AF_INET, SOCK_STREAM), address), EADDRINUSE);
    listener = reusing(AF_INET, SO_REUSEADDR);
    CHECK_OK(bind_to(listener, address));
    CHECK_OK(listen(listener, 1));
}

TEST(listeners_that_share_a_port_share_its_connections)
{
    int listeners[2];
    for (int i = 0; i < 2; i++) {
        listeners[i] = reusing(AF_INET, SO_REUSEPORT);
        CHECK_OK(bind_to(listeners[i], i ? name_of(listeners[0]) : loopback(AF_INET, 0)));
        CHECK_OK(listen(listeners[i], 64));
    }
    for (int i = 0; i < 40; i++)
        client_of(listeners[0], SOCK_STREAM);
    await_events(listeners[0], POLLIN);
    await_events(listeners[1], POLLIN);
}

TEST(an_inet6_socket_speaks_inet_through_mapped_addresses)
{
    int listener = open_socket(AF_INET6, SOCK_STREAM);
    set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    CHECK_OK(bind_to(listener, ip_address("::ffff:127.0.0.1", 0)));
    CHECK_OK(listen(listener, 1));
    CHECK_FAILS(try_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 1), EINVAL);
    int client = open_socket(AF_INET, SOCK_STREAM);
    CHECK_OK(connect_to(client, loopback(AF_INET, port_of(name_of(listener)))));
    CHECK(same_address(peer_of(CHECK_OK(accept(listener, NULL, NULL))),
                       ip_address("::ffff:127.0.0.1", port_of(name_of(client)))));

    int strict = open_socket(AF_INET6, SOCK_STREAM);
    set_option(strict, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    CHECK_FAILS(connect_to(strict, name_of(listener)), ENETUNREACH);
}

TEST(the_wildcard_address_overlaps_all_others)
{
    int port = port_of(name_of(tcp_listener(AF_INET, 1)));
    int other = open_socket(AF_INET, SOCK_STREAM);
    CHECK_FAILS(bind_to(other, ip_address("0.0.0.0", port)), EADDRINUSE);
    CHECK_OK(bind_to(other, ip_address("127.0.0.2", port)));
    int both = open_socket(AF_INET6, SOCK_STREAM);
    set_option(both, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    CHECK_FAILS(bind_to(both, ip_address("::", port)), EADDRINUSE);
}

TEST(bad_addresses_are_refused)
{
    int descriptor = open_socket(AF_INET, SOCK_STREAM);
    struct address address = loopback(AF_INET, 0);
    CHECK_FAILS(bind(descriptor, &address.any, address.length - 1), EINVAL);
    CHECK_FAILS(bind(descriptor, test_bad_address(), address.length), EFAULT);
    CHECK_FAILS(bind_to(descriptor, loopback(AF_INET6, 0)), EAFNOSUPPORT);
    CHECK_FAILS(getsockname(descriptor, &address.any, &(socklen_t){-1}), EINVAL);
    address.length = 2;
    CHECK_OK(getsockname(descriptor, &address.any, &address.length));
    CHECK_EQUAL(address.length, sizeof address.inet);
}

TEST(a_low_water_mark_delays_readiness)
{
    struct pair pair = tcp_pair(AF_INET);
    set_option(pair.far, SOL_SOCKET, SO_RCVLOWAT, 4);
    send_text(pair.near, "ab");
    CHECK_EQUAL(poll(&(struct pollfd){.fd = pair.far, .events = POLLIN}, 1, 20), 0);
    send_text(pair.near, "cd");
    await_events(pair.far, POLLIN);
    CHECK_EQUAL(recv(pair.far, NULL, 3, MSG_TRUNC), 3);
    CHECK_STRING(receive_text(pair.far, 1, 0), "d");
}

TEST(corked_bytes_are_released)
{
    struct pair pair = tcp_pair(AF_INET);
    set_option(pair.near, IPPROTO_TCP, TCP_CORK, 1);
    send_text(pair.near, "by the option");
    set_option(pair.near, IPPROTO_TCP, TCP_CORK, 0);
    CHECK_STRING(read_once(pair.far), "by the option");
    CHECK_EQUAL(send(pair.near, "by time", 7, MSG_MORE), 7);
    CHECK_STRING(read_once(pair.far), "by time");
    CHECK_EQUAL(send(pair.near, "by close", 8, MSG_MORE), 8);
    close(pair.near);
    CHECK_STRING(read_once(pair.far), "by close");
}

TEST(proc_lists_a_listener)
{
    char line[256];
    char wanted[64];
    snprintf(wanted, sizeof wanted, ": 0100007F:%04X 00000000:0000 0A ",
             port_of(name_of(tcp_listener(AF_INET, 1))));
    FILE *table = fopen("/proc/net/tcp", "r");
    CHECK(table);
    do {
        CHECK(fgets(line, sizeof line, table));
    } while (!strstr(line, wanted));
    fclose(table);
}
