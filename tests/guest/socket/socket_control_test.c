/* Descriptors and credentials on Unix sockets. */
#include "sockets.h"
#include "tests/guest/privilege.h"

#include <sys/resource.h>

static ssize_t send_descriptors(int socket, const char *text, const int *descriptors, size_t count)
{
    return send_control(socket, text, SOL_SOCKET, SCM_RIGHTS, descriptors, count * sizeof(int));
}

static int receive_descriptor(int socket, int flags)
{
    struct received got;
    int descriptor = -1;
    CHECK_OK(receive_message(socket, &got, sizeof got.control, flags));
    control_value(&got, SOL_SOCKET, SCM_RIGHTS, &descriptor, sizeof descriptor);
    return descriptor;
}

/* Leaves a pipe's only writer in flight, and returns the reader, which hangs up when that goes. */
static int send_witness(int socket, const char *text)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    CHECK_OK(send_descriptors(socket, text, &ends[1], 1));
    close(ends[1]);
    CHECK_EQUAL(events_now(ends[0]), 0);
    return ends[0];
}

TEST(a_descriptor_crosses_every_type_of_socket)
{
    const int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET};
    for (int i = 0; i < 3; i++) {
        struct pair pair = unix_pair(types[i]);
        int reader = send_witness(pair.near, "x");
        close(pair.near);
        int writer = receive_descriptor(pair.far, i ? MSG_CMSG_CLOEXEC : 0);
        CHECK_EQUAL(fcntl(writer, F_GETFD), i ? FD_CLOEXEC : 0);
        send_text(writer, "through");
        CHECK_STRING(read_once(reader), "through");
    }
}

TEST(another_process_gets_the_same_open_file)
{
    struct pair pair = unix_pair(SOCK_STREAM);
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(lseek(receive_descriptor(pair.far, 0), 7, SEEK_SET) != 7);
    int file = CHECK_OK(creat("file", 0600));
    CHECK_OK(send_descriptors(pair.near, "x", &file, 1));
    CHECK_CHILD(child);
    CHECK_EQUAL(lseek(file, 0, SEEK_CUR), 7);
}

TEST(a_read_stops_after_the_bytes_that_carry_descriptors)
{
    struct pair pair = unix_pair(SOCK_STREAM);
    send_text(pair.near, "a");
    int reader = send_witness(pair.near, "b");
    send_text(pair.near, "c");
    CHECK_STRING(read_once(pair.far), "ab");
    CHECK_EQUAL(events_now(reader), POLLHUP);
    CHECK_STRING(read_once(pair.far), "c");
}

TEST(peeking_gives_copies)
{
    struct pair pair = unix_pair(SOCK_DGRAM);
    int reader = send_witness(pair.near, "x");
    close(receive_descriptor(pair.far, MSG_PEEK));
    CHECK_EQUAL(events_now(reader), 0);
    close(receive_descriptor(pair.far, 0));
    CHECK_EQUAL(events_now(reader), POLLHUP);
}

TEST(descriptors_that_do_not_fit_are_dropped)
{
    struct received got;
    int kept[2];
    struct pair pair = unix_pair(SOCK_STREAM);
    int three[] = {pair.near, pair.near, pair.near};
    CHECK_OK(send_descriptors(pair.near, "x", three, 3));
    CHECK_EQUAL(receive_message(pair.far, &got, CMSG_LEN(sizeof kept), 0), 1);
    CHECK_EQUAL(got.header.msg_flags, MSG_CTRUNC);
    control_value(&got, SOL_SOCKET, SCM_RIGHTS, kept, sizeof kept);

    CHECK_OK(send_descriptors(pair.near, "y", three, 1));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, 1}));
    CHECK_EQUAL(receive_message(pair.far, &got, sizeof got.control, 0), 1);
    CHECK_EQUAL(got.header.msg_flags, MSG_CTRUNC);
    CHECK_EQUAL(got.header.msg_controllen, 0);
}

TEST(bad_control_messages_send_nothing)
{
    struct pair pair = unix_pair(SOCK_STREAM);
    int many[254];
    for (int i = 0; i < 254; i++)
        many[i] = pair.near;
    CHECK_FAILS(send_descriptors(pair.near, "x", many, 254), EINVAL);
    CHECK_FAILS(send_descriptors(pair.near, "x", (int[]){pair.near, 999}, 2), EBADF);
    CHECK_FAILS(send_control(pair.near, "x", SOL_SOCKET, 999, many, 4), EINVAL);
    CHECK_FAILS(send_control(pair.near, "x", SOL_SOCKET, SCM_CREDENTIALS, many, 4), EINVAL);
    CHECK_FAILS(receive_now(pair.far), EAGAIN);
}

TEST(closing_the_receiver_closes_what_is_in_flight)
{
    struct pair pair = unix_pair(SOCK_STREAM);
    int reader = send_witness(pair.near, "x");
    close(pair.far);
    await_events(reader, POLLHUP);
}

TEST(a_cycle_is_collected_once_nobody_can_receive_it)
{
    struct pair cycle = unix_pair(SOCK_STREAM);
    struct pair holder = unix_pair(SOCK_STREAM);
    int reader = send_witness(cycle.near, "x");
    CHECK_OK(send_descriptors(cycle.near, "y", &cycle.far, 1));
    CHECK_OK(send_descriptors(holder.near, "z", &cycle.far, 1));
    close(cycle.far);
    close(cycle.near);
    test_sleep_milliseconds(30);
    CHECK_EQUAL(events_now(reader), 0);

    close(holder.far);
    for (int waited = 0; events_now(reader) != POLLHUP; waited += 10) {
        CHECK(waited < PATIENCE_MILLISECONDS);
        close(open_socket(AF_UNIX, SOCK_STREAM));
        test_sleep_milliseconds(10);
    }
}

static void check_credentials(struct ucred credentials, pid_t pid)
{
    CHECK_EQUAL(credentials.pid, pid);
    CHECK_EQUAL(credentials.uid, getuid());
    CHECK_EQUAL(credentials.gid, getgid());
}

static struct ucred peer_credentials(int socket)
{
    struct ucred credentials;
    CHECK_OK(getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials,
                        &(socklen_t){sizeof credentials}));
    return credentials;
}

TEST(each_end_knows_who_made_the_other)
{
    int listener = listening_on(path_address("name"), SOCK_STREAM, 1);
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        check_credentials(peer_credentials(client_of(listener, SOCK_STREAM)), getppid());
        _exit(0);
    }
    check_credentials(peer_credentials(CHECK_OK(accept(listener, NULL, NULL))), child);
    CHECK_CHILD(child);
    check_credentials(peer_credentials(unix_pair(SOCK_DGRAM).near), getpid());
    CHECK_EQUAL(peer_credentials(open_socket(AF_UNIX, SOCK_STREAM)).uid, (uid_t)-1);
}

static void check_next_sender(int socket, const char *text, pid_t pid)
{
    struct received got;
    struct ucred credentials;
    CHECK_OK(receive_message(socket, &got, sizeof got.control, 0));
    CHECK_STRING(got.text, text);
    control_value(&got, SOL_SOCKET, SCM_CREDENTIALS, &credentials, sizeof credentials);
    check_credentials(credentials, pid);
}

TEST(passed_credentials_split_a_stream_by_writer)
{
    struct pair pair = unix_pair(SOCK_STREAM);
    set_option(pair.far, SOL_SOCKET, SO_PASSCRED, 1);
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(write(pair.near, "child", 5) != 5);
    CHECK_CHILD(child);
    send_text(pair.near, "par");
    send_text(pair.near, "ent");
    check_next_sender(pair.far, "child", child);
    check_next_sender(pair.far, "parent", getpid());
}

TEST(the_end_of_a_stream_comes_with_empty_credentials)
{
    struct received got;
    struct ucred credentials;
    struct pair pair = unix_pair(SOCK_STREAM);
    set_option(pair.far, SOL_SOCKET, SO_PASSCRED, 1);
    close(pair.near);
    CHECK_EQUAL(receive_message(pair.far, &got, sizeof got.control, 0), 0);
    control_value(&got, SOL_SOCKET, SCM_CREDENTIALS, &credentials, sizeof credentials);
    CHECK_EQUAL(credentials.pid, 0);
}

TEST(a_sender_may_claim_only_its_own_credentials)
{
    leave_root();
    struct pair pair = unix_pair(SOCK_DGRAM);
    struct ucred claim = {getpid(), getuid(), getgid()};
    set_option(pair.far, SOL_SOCKET, SO_PASSCRED, 1);
    CHECK_OK(send_control(pair.near, "x", SOL_SOCKET, SCM_CREDENTIALS, &claim, sizeof claim));
    check_next_sender(pair.far, "x", getpid());
    claim.uid = 0;
    CHECK_FAILS(send_control(pair.near, "x", SOL_SOCKET, SCM_CREDENTIALS, &claim, sizeof claim),
                EPERM);
}
