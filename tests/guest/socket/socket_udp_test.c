/* UDP. */
#include "sockets.h"

#include <linux/errqueue.h>
#include <linux/sockios.h>
#include <net/if.h>

static int udp_server(int family)
{
    return bound_to(loopback(family, 0), SOCK_DGRAM);
}

/* Holds a port, but is connected to itself, so that anyone else is refused there. */
static struct address closed_port(int family)
{
    int holder = udp_server(family);
    CHECK_OK(connect_to(holder, name_of(holder)));
    return name_of(holder);
}

TEST_BOTH_FAMILIES(a_reply_finds_the_sender)
{
    struct received got;
    int server = udp_server(family);
    int client = open_socket(family, SOCK_DGRAM);
    CHECK_FAILS(write(client, "x", 1), EDESTADDRREQ);
    CHECK_EQUAL(send_to(client, "ping", name_of(server)), 4);
    CHECK_EQUAL(receive_message(server, &got, 0, 0), 4);
    CHECK(same_address(got.from, loopback(family, port_of(name_of(client)))));
    CHECK_EQUAL(send_to(server, "pong", got.from), 4);
    CHECK_STRING(read_once(client), "pong");
    CHECK_FAILS(listen(server, 1), EOPNOTSUPP);
    CHECK_FAILS(accept(server, NULL, NULL), EOPNOTSUPP);
}

TEST_BOTH_FAMILIES(datagrams_keep_their_boundaries)
{
    static char large[65536];
    int server = udp_server(family);
    int client = client_of(server, SOCK_DGRAM);
    size_t largest = family == AF_INET ? 65507 : 65527;
    send_text(client, "first");
    send_text(client, "");
    CHECK_FAILS(write(client, large, largest + 1), EMSGSIZE);
    CHECK_EQUAL(write(client, large, largest), largest);
    CHECK_STRING(receive_text(server, 2, MSG_PEEK), "fi");
    CHECK_EQUAL(bytes_waiting(server), 5);
    CHECK_STRING(receive_text(server, 3, 0), "fir");
    CHECK_STRING(read_once(server), "");
    CHECK_EQUAL(recv(server, large, 1, MSG_TRUNC), largest);
    CHECK_FAILS(receive_now(server), EAGAIN);
}

TEST_BOTH_FAMILIES(only_a_connected_socket_hears_of_a_refusal)
{
    struct address closed = closed_port(family);
    int client = udp_server(family);
    CHECK_OK(send_to(client, "x", closed));
    CHECK_FAILS(receive_now(client), EAGAIN);
    CHECK_OK(connect_to(client, closed));
    send_text(client, "x");
    await_events(client, POLLERR);
    CHECK_FAILS(receive_now(client), ECONNREFUSED);
    CHECK_FAILS(receive_now(client), EAGAIN);
}

TEST(a_connected_socket_hears_only_of_its_peers_refusals)
{
    int client = client_of(udp_server(AF_INET), SOCK_DGRAM);
    set_option(client, IPPROTO_IP, IP_RECVERR, 1);
    CHECK_OK(send_to(client, "x", closed_port(AF_INET)));
    CHECK_EQUAL(events_now(client), POLLOUT);
}

TEST(the_error_queue_quotes_the_datagram)
{
    struct received got;
    struct {
        struct sock_extended_err error;
        struct sockaddr_in offender;
    } report;
    struct address closed = closed_port(AF_INET);
    int client = udp_server(AF_INET);
    set_option(client, IPPROTO_IP, IP_RECVERR, 1);
    CHECK_OK(send_to(client, "lost", closed));
    await_events(client, POLLERR);
    CHECK_OK(receive_message(client, &got, sizeof got.control, MSG_ERRQUEUE));
    CHECK_STRING(got.text, "lost");
    CHECK(same_address(got.from, closed));
    control_value(&got, IPPROTO_IP, IP_RECVERR, &report, sizeof report);
    CHECK_EQUAL(report.error.ee_errno, ECONNREFUSED);
    CHECK_EQUAL(events_now(client), POLLOUT);
}

TEST_BOTH_FAMILIES(a_connection_filters_until_it_is_dissolved)
{
    int server = udp_server(family);
    int friend = udp_server(family);
    int client = client_of(server, SOCK_DGRAM);
    struct address own = name_of(client);
    CHECK(same_address(own, loopback(family, port_of(own))));
    CHECK_OK(send_to(friend, "stranger", own));
    CHECK_OK(send_to(server, "peer", own));
    CHECK_STRING(read_once(client), "peer");
    CHECK_OK(connect(client, &(struct sockaddr){AF_UNSPEC, ""}, sizeof(struct sockaddr)));
    CHECK_FAILS(getpeername(client, &own.any, &own.length), ENOTCONN);
    CHECK_EQUAL(port_of(name_of(client)), 0);
}

TEST(a_full_receiver_drops_and_the_sender_goes_on)
{
    int server = udp_server(AF_INET);
    int client = client_of(server, SOCK_DGRAM);
    set_option(server, SOL_SOCKET, SO_RCVBUF, 4096);
    for (int i = 0; i < 200; i++)
        send_text(client, "x");
    int kept = 0;
    while (receive_now(server) == 1)
        kept++;
    CHECK(kept > 0 && kept < 100);

    struct received got;
    int drops = 0;
    set_option(server, SOL_SOCKET, SO_RXQ_OVFL, 1);
    send_text(client, "x");
    CHECK_OK(receive_message(server, &got, sizeof got.control, 0));
    control_value(&got, SOL_SOCKET, SO_RXQ_OVFL, &drops, sizeof drops);
    CHECK_EQUAL(drops, 200 - kept);
}

TEST(an_ioctl_tells_when_the_last_datagram_came)
{
    struct timeval arrival;
    int server = udp_server(AF_INET);
    time_t start = time(NULL);
    CHECK_FAILS(ioctl(server, SIOCGSTAMP, &arrival), ENOENT);
    send_text(client_of(server, SOCK_DGRAM), "x");
    CHECK_STRING(read_once(server), "x");
    CHECK_OK(ioctl(server, SIOCGSTAMP, &arrival));
    CHECK(arrival.tv_sec >= start && arrival.tv_sec <= time(NULL) + 1 && arrival.tv_usec < 1000000);
}

TEST_BOTH_FAMILIES(more_joins_writes_into_one_datagram)
{
    int server = udp_server(family);
    int client = client_of(server, SOCK_DGRAM);
    CHECK_EQUAL(send(client, "one ", 4, MSG_MORE), 4);
    CHECK_FAILS(receive_now(server), EAGAIN);
    send_text(client, "piece");
    CHECK_STRING(read_once(server), "one piece");
}

TEST(control_messages_describe_an_inet_datagram)
{
    struct received got;
    struct in_pktinfo information;
    struct timeval arrival;
    int hops = 7;
    int server = udp_server(AF_INET);
    set_option(server, IPPROTO_IP, IP_PKTINFO, 1);
    set_option(server, IPPROTO_IP, IP_RECVTTL, 1);
    set_option(server, SOL_SOCKET, SO_TIMESTAMP, 1);
    CHECK_OK(send_control(client_of(server, SOCK_DGRAM), "x", IPPROTO_IP, IP_TTL, &hops, 4));
    CHECK_OK(receive_message(server, &got, sizeof got.control, 0));
    control_value(&got, IPPROTO_IP, IP_PKTINFO, &information, sizeof information);
    CHECK_EQUAL(information.ipi_addr.s_addr, htonl(INADDR_LOOPBACK));
    CHECK_EQUAL(information.ipi_ifindex, if_nametoindex("lo"));
    hops = 0;
    control_value(&got, IPPROTO_IP, IP_TTL, &hops, sizeof hops);
    CHECK_EQUAL(hops, 7);
    control_value(&got, SOL_SOCKET, SO_TIMESTAMP, &arrival, sizeof arrival);
    CHECK(arrival.tv_sec > time(NULL) - 60 && arrival.tv_sec <= time(NULL) + 1);
}

TEST(control_messages_describe_an_inet6_datagram)
{
    struct received got;
    struct in6_pktinfo information;
    int class = 0;
    int server = udp_server(AF_INET6);
    int client = client_of(server, SOCK_DGRAM);
    set_option(server, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
    set_option(server, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
    set_option(client, IPPROTO_IPV6, IPV6_TCLASS, 0x28);
    send_text(client, "x");
    CHECK_OK(receive_message(server, &got, sizeof got.control, MSG_PEEK));
    control_value(&got, IPPROTO_IPV6, IPV6_PKTINFO, &information, sizeof information);
    CHECK(IN6_IS_ADDR_LOOPBACK(&information.ipi6_addr));
    control_value(&got, IPPROTO_IPV6, IPV6_TCLASS, &class, sizeof class);
    CHECK_EQUAL(class, 0x28);
    CHECK_OK(receive_message(server, &got, CMSG_LEN(1), 0));
    CHECK_EQUAL(got.header.msg_flags, MSG_CTRUNC);
}

TEST(a_loopback_broadcast_reaches_everyone_who_shares_the_port)
{
    int servers[2] = {bound_to(ip_address("127.255.255.255", 0), SOCK_DGRAM),
                      open_socket(AF_INET, SOCK_DGRAM)};
    struct address address = name_of(servers[0]);
    for (int i = 0; i < 2; i++)
        set_option(servers[i], SOL_SOCKET, SO_REUSEADDR, 1);
    CHECK_OK(bind_to(servers[1], address));
    int client = udp_server(AF_INET);
    CHECK_FAILS(send_to(client, "all", address), EACCES);
    set_option(client, SOL_SOCKET, SO_BROADCAST, 1);
    CHECK_OK(send_to(client, "all", address));
    for (int i = 0; i < 2; i++)
        CHECK_STRING(read_once(servers[i]), "all");
}

TEST(shutdown_wakes_a_reader_even_when_it_fails)
{
    pid_t child;
    int server = udp_server(AF_INET);
    ONCE_ASLEEP(child, CHECK_FAILS(shutdown(server, SHUT_RD), ENOTCONN));
    CHECK_STRING(read_once(server), "");
    CHECK_CHILD(child);
}
