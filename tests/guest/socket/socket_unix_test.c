/* Unix sockets: names, connections and datagrams. */
#include "sockets.h"
#include "tests/guest/privilege.h"

#include <sys/stat.h>

static int with_automatic_name(int type)
{
    return bound_to((struct address){.any = {AF_UNIX}, .length = sizeof(sa_family_t)}, type);
}

TEST(a_path_is_a_node_that_outlives_the_socket)
{
    struct stat status;
    struct address address = path_address("name");
    umask(027);
    int listener = listening_on(address, SOCK_STREAM, 1);
    CHECK_OK(stat("name", &status));
    CHECK_EQUAL(status.st_mode, S_IFSOCK | 0750);
    CHECK(same_address(name_of(listener), address));
    CHECK_FAILS(open("name", O_RDONLY), ENXIO);
    CHECK_FAILS(bind_to(listener, path_address("other")), EINVAL);
    close(listener);

    int fresh = open_socket(AF_UNIX, SOCK_STREAM);
    CHECK_FAILS(connect_to(fresh, address), ECONNREFUSED);
    CHECK_FAILS(bind_to(fresh, address), EADDRINUSE);
    CHECK_OK(unlink("name"));
    CHECK_FAILS(connect_to(fresh, address), ENOENT);
    CHECK_OK(bind_to(fresh, address));
}

TEST(a_node_still_connects_under_other_names)
{
    int listener = listening_on(path_address("first"), SOCK_STREAM, 5);
    CHECK_OK(rename("first", "moved"));
    CHECK_OK(link("moved", "hard"));
    CHECK_OK(symlink("moved", "soft"));
    const char *names[] = {"moved", "hard", "soft"};
    for (size_t i = 0; i < 3; i++) {
        int client = open_socket(AF_UNIX, SOCK_STREAM);
        CHECK_OK(connect_to(client, path_address(names[i])));
        CHECK(same_address(peer_of(client), name_of(listener)));
    }
}

TEST(a_path_may_fill_the_address)
{
    struct address address = {.storage = {.ss_family = AF_UNIX}, .length = sizeof address.local};
    memset(address.local.sun_path, 'n', sizeof address.local.sun_path);
    CHECK_EQUAL(name_of(bound_to(address, SOCK_DGRAM)).length, sizeof address.local + 1);
    address.length++;
    CHECK_FAILS(bind_to(open_socket(AF_UNIX, SOCK_DGRAM), address), EINVAL);
}

TEST(connect_needs_a_listener_of_its_type)
{
    int client = open_socket(AF_UNIX, SOCK_STREAM);
    close(CHECK_OK(creat("plain", 0600)));
    CHECK_FAILS(connect_to(client, path_address("plain")), ECONNREFUSED);
    CHECK_FAILS(connect_to(client, path_address("plain/below")), ENOTDIR);
    CHECK_FAILS(connect_to(client, name_of(bound_to(path_address("d"), SOCK_DGRAM))), EPROTOTYPE);
    int server = bound_to(path_address("s"), SOCK_STREAM);
    CHECK_FAILS(connect_to(client, name_of(server)), ECONNREFUSED);
    CHECK_FAILS(accept(server, NULL, NULL), EINVAL);
    CHECK_OK(listen(server, 1));
    CHECK_OK(connect_to(client, name_of(server)));
    CHECK_FAILS(connect_to(client, name_of(server)), EISCONN);
}

TEST(connect_needs_write_permission)
{
    CHECK_OK(chmod(".", 0777));
    leave_root();
    int listener = listening_on(path_address("name"), SOCK_STREAM, 1);
    CHECK_OK(chmod("name", 0555));
    CHECK_FAILS(connect_to(open_socket(AF_UNIX, SOCK_STREAM), name_of(listener)), EACCES);
}

TEST(an_abstract_name_goes_with_its_socket)
{
    int listener = with_automatic_name(SOCK_STREAM);
    struct address address = name_of(listener);
    CHECK_EQUAL(address.length, sizeof(sa_family_t) + 6);
    CHECK_EQUAL(address.local.sun_path[0], 0);
    CHECK_OK(listen(listener, 1));
    CHECK(same_address(name_of(connect_pair(listener, SOCK_STREAM).far), address));
    int other = open_socket(AF_UNIX, SOCK_STREAM);
    CHECK_FAILS(bind_to(other, address), EADDRINUSE);
    close(listener);
    CHECK_OK(bind_to(other, address));
}

TEST(an_unconnected_stream_has_no_peer)
{
    struct address address = {.length = sizeof address.storage};
    int descriptor = open_socket(AF_UNIX, SOCK_STREAM);
    CHECK_EQUAL(name_of(descriptor).length, sizeof(sa_family_t));
    CHECK_FAILS(getpeername(descriptor, &address.any, &address.length), ENOTCONN);
    CHECK_FAILS(write(descriptor, "x", 1), ENOTCONN);
    CHECK_FAILS(receive_now(descriptor), EINVAL);
    CHECK_FAILS(listen(descriptor, 1), EINVAL);
    CHECK_EQUAL(events_now(descriptor), POLLOUT | POLLHUP);
}

TEST(a_full_backlog_holds_connect_back)
{
    int listener = listening_on(path_address("name"), SOCK_STREAM, 1);
    send_text(client_of(listener, SOCK_STREAM), "early");
    client_of(listener, SOCK_STREAM);
    CHECK_FAILS(connect_to(open_socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK), name_of(listener)),
                EAGAIN);
    pid_t child;
    ONCE_ASLEEP(child, CHECK_STRING(read_once(accept(listener, NULL, NULL)), "early"));
    client_of(listener, SOCK_STREAM);
    CHECK_CHILD(child);
}

TEST(closing_a_listener_resets_its_queue)
{
    int listener = listening_on(path_address("name"), SOCK_STREAM, 1);
    int client = client_of(listener, SOCK_STREAM);
    CHECK_EQUAL(events_now(listener), POLLIN);
    close(listener);
    CHECK_FAILS(receive_now(client), ECONNRESET);
    CHECK_EQUAL(receive_now(client), 0);
}

TEST(a_peek_offset_walks_through_the_queue)
{
    struct pair pair = unix_pair(SOCK_STREAM);
    set_option(pair.far, SOL_SOCKET, SO_PEEK_OFF, 0);
    send_text(pair.near, "abc");
    send_text(pair.near, "def");
    CHECK_STRING(receive_text(pair.far, 2, MSG_PEEK), "ab");
    CHECK_STRING(receive_text(pair.far, 2, MSG_PEEK), "cd");
    CHECK_STRING(receive_text(pair.far, 3, 0), "abc");
    CHECK_EQUAL(get_option(pair.far, SOL_SOCKET, SO_PEEK_OFF), 1);
}

static void check_boundaries(int type)
{
    struct pair pair = unix_pair(type);
    struct received got;
    char large[300] = "";
    send_text(pair.near, "first");
    send_text(pair.near, "");
    send_text(pair.near, "third");
    CHECK_EQUAL(write(pair.near, large, sizeof large), sizeof large);
    CHECK_EQUAL(bytes_waiting(pair.far), type == SOCK_DGRAM ? 5 : 310);
    CHECK_EQUAL(recv(pair.far, NULL, 0, MSG_PEEK | MSG_TRUNC), 5);
    CHECK_STRING(receive_text(pair.far, 2, 0), "fi");
    CHECK_STRING(read_once(pair.far), "");
    CHECK_STRING(read_once(pair.far), "third");
    CHECK_EQUAL(receive_message(pair.far, &got, 0, 0), sizeof got.text - 1);
    CHECK_EQUAL(got.header.msg_flags, MSG_TRUNC);
    CHECK_FAILS(receive_now(pair.far), EAGAIN);

    static char huge[16384];
    set_option(pair.near, SOL_SOCKET, SO_SNDBUF, 4096);
    CHECK_FAILS(write(pair.near, huge, sizeof huge), EMSGSIZE);
}

TEST(datagrams_keep_their_boundaries)
{
    check_boundaries(SOCK_DGRAM);
}

TEST(sequenced_packets_keep_their_boundaries)
{
    check_boundaries(SOCK_SEQPACKET);
}

TEST(sequenced_packets_have_an_end)
{
    struct pair pair =
        connect_pair(listening_on(path_address("name"), SOCK_SEQPACKET, 1), SOCK_SEQPACKET);
    send_text(pair.near, "last");
    close(pair.near);
    CHECK_EQUAL(events_now(pair.far), POLLIN | POLLOUT | POLLHUP);
    CHECK_STRING(read_once(pair.far), "last");
    CHECK_EQUAL(receive_now(pair.far), 0);
    CHECK_FAILS(send(pair.far, "x", 1, MSG_NOSIGNAL), EPIPE);
}

TEST(a_datagram_names_its_sender)
{
    struct received got;
    int server = bound_to(path_address("server"), SOCK_DGRAM);
    int client = open_socket(AF_UNIX, SOCK_DGRAM);
    CHECK_FAILS(write(client, "x", 1), ENOTCONN);
    CHECK_OK(send_to(client, "nameless", name_of(server)));
    CHECK_OK(receive_message(server, &got, 0, 0));
    CHECK_EQUAL(got.from.length, 0);
    CHECK_OK(bind_to(client, path_address("client")));
    CHECK_OK(send_to(client, "named", name_of(server)));
    CHECK_OK(receive_message(server, &got, 0, 0));
    CHECK(same_address(got.from, path_address("client")));
}

TEST(a_connected_datagram_socket_hears_only_its_peer)
{
    int friend = with_automatic_name(SOCK_DGRAM);
    int server = with_automatic_name(SOCK_DGRAM);
    int stranger = open_socket(AF_UNIX, SOCK_DGRAM);
    CHECK_OK(connect_to(server, name_of(friend)));
    CHECK_FAILS(send_to(stranger, "x", name_of(server)), EPERM);
    close(friend);
    CHECK_FAILS(write(server, "x", 1), ECONNREFUSED);
    CHECK_FAILS(write(server, "x", 1), ENOTCONN);
    CHECK_OK(send_to(stranger, "x", name_of(server)));
}

TEST(disconnecting_from_itself_resets_nobody)
{
    int self = with_automatic_name(SOCK_DGRAM);
    CHECK_OK(connect_to(self, name_of(self)));
    send_text(self, "dropped");
    CHECK_OK(connect(self, &(struct sockaddr){AF_UNSPEC, ""}, sizeof(struct sockaddr)));
    CHECK_EQUAL(events_now(self), POLLOUT);
}

TEST(a_full_datagram_queue_holds_the_sender_back)
{
    int server = with_automatic_name(SOCK_DGRAM);
    int client = client_of(server, SOCK_DGRAM | SOCK_NONBLOCK);
    int sent = 0;
    while (write(client, "x", 1) == 1)
        sent++;
    CHECK_EQUAL(errno, EAGAIN);
    CHECK(sent > 10);
    int epoll = watch_edges(client, EPOLLOUT);
    CHECK_EQUAL(next_edge(epoll, 0), 0);
    while (sent-- > 0)
        CHECK_STRING(read_once(server), "x");
    CHECK_EQUAL(next_edge(epoll, 0), EPOLLOUT);
}

TEST(batches_move_several_datagrams)
{
    struct pair pair = unix_pair(SOCK_DGRAM);
    char texts[3][4] = {"a", "bb", "ccc"};
    struct iovec vectors[3];
    struct mmsghdr batch[3];
    for (int i = 0; i < 3; i++) {
        vectors[i] = (struct iovec){texts[i], i + 1};
        batch[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &vectors[i], .msg_iovlen = 1}};
    }
    batch[2].msg_hdr.msg_iov = test_bad_address();
    CHECK_EQUAL(sendmmsg(pair.near, batch, 3, 0), 2);
    CHECK_FAILS(sendmmsg(pair.near, batch + 2, 1, 0), EFAULT);
    batch[2].msg_hdr.msg_iov = &vectors[2];
    batch[1].msg_len = 0;
    memset(texts, 0, sizeof texts);
    CHECK_EQUAL(recvmmsg(pair.far, batch, 3, MSG_WAITFORONE, NULL), 2);
    CHECK_EQUAL(batch[1].msg_len, 2);
    CHECK_STRING(texts[1], "bb");
}
