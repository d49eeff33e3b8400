#include "join.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "control"
#define CLIPBOARD_MARK "clipboard"

/* A control message without its text, and room for the most descriptors that one can carry. */
struct packet {
    char message[offsetof(struct control_message, text)];
    _Alignas(struct cmsghdr) char extra[CMSG_SPACE(JOIN_DESCRIPTORS * sizeof(int))];
    struct iovec part;
    struct msghdr header;
};

static void packet_start(struct packet *packet)
{
    *packet = (struct packet){.part = {packet->message, sizeof(packet->message)}};
    packet->header = (struct msghdr){.msg_iov = &packet->part,
                                     .msg_iovlen = 1,
                                     .msg_control = packet->extra,
                                     .msg_controllen = sizeof(packet->extra)};
}

/* Goes by a descriptor, since the directory's path may be too long for a socket's address. */
static int reach(const char *directory, bool binds)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int place = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (place < 0)
        return -1;
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME, place);
    if (binds)
        unlinkat(place, SOCKET_NAME, 0);
    int control_socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const struct sockaddr *name = (const struct sockaddr *)&address;
    if (control_socket >= 0 && (binds ? bind(control_socket, name, sizeof(address))
                                      : connect(control_socket, name, sizeof(address))) < 0) {
        close(control_socket);
        control_socket = -1;
    }
    close(place);
    return control_socket;
}

int control_socket_open(const char *directory)
{
    int control_socket = reach(directory, true);
    return control_socket < 0 ? error_set_errno("make a socket in", directory) : control_socket;
}

int control_socket_connect(const char *directory)
{
    int control_socket = reach(directory, false);
    return control_socket < 0 ? error_set_errno("reach the sandbox of", directory) : control_socket;
}

void control_socket_relay(int control_socket, const struct sentry_process *process)
{
    struct packet packet;
    packet_start(&packet);
    if (recvmsg(control_socket, &packet.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return;
    sendmsg(process->control, &packet.header, MSG_NOSIGNAL);
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&packet.header);
    for (size_t i = 0; rights && CMSG_LEN(i * sizeof(int)) < rights->cmsg_len; i++)
        close(((const int *)(const void *)CMSG_DATA(rights))[i]);
}

int control_socket_send(int control_socket, enum control_kind kind, int64_t first, int64_t second)
{
    struct control_message message = {.kind = kind, .values = {first, second}};
    if (send(control_socket, &message, offsetof(struct control_message, text), MSG_NOSIGNAL) < 0)
        return error_set("cannot reach the sandbox: %m");
    return 0;
}

static void send_descriptors(int socket, const struct control_message *message,
                             const int *descriptors, size_t count)
{
    struct packet packet;
    packet_start(&packet);
    memcpy(packet.message, message, sizeof(packet.message));
    packet.header.msg_controllen = CMSG_SPACE(count * sizeof(int));
    struct cmsghdr *rights = CMSG_FIRSTHDR(&packet.header);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof(int)),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), descriptors, count * sizeof(int));
    if (sendmsg(socket, &packet.header, MSG_NOSIGNAL) < 0)
        fail("cannot reach the sandbox: %m; it may have just ended");
}

void join_pass_extras(int channel, int count)
{
    for (int number = LAUNCH_STREAMS; number < LAUNCH_STREAMS + count; number++) {
        struct stat status;
        bool is_file = fstat(number, &status) == 0 && S_ISREG(status.st_mode);
        struct control_message message = {.kind = CONTROL_DESCRIPTOR, .values = {is_file}};
        send_descriptors(channel, &message, &number, 1);
        close(number);
    }
}

void join_remember_settings(const struct settings *settings, const char *directory)
{
    const char *path = path_join(directory, CLIPBOARD_MARK);
    if ((settings_has(settings, OPTION_CLIPBOARD) ? file_replace(path, "")
                                                  : tree_remove(AT_FDCWD, path)) < 0)
        fail("%s", error_message());
}

const struct settings *join_recall_settings(const char *directory)
{
    struct settings *settings = allocate(1, sizeof(*settings));
    if (access(path_join(directory, CLIPBOARD_MARK), F_OK) == 0)
        settings_add(settings, OPTION_CLIPBOARD, "", (struct origin){.layer = LAYER_COMMAND_LINE});
    return settings;
}

struct outcome join_run(int control_socket, const struct settings *settings,
                        struct launch_builder *records, int extras, void (*on_start)(void))
{
    struct supervision parts = {.settings = settings, .control_socket = -1, .on_start = on_start};
    int descriptors[JOIN_DESCRIPTORS];
    int channel[2];
    parts.signals = supervisor_take_signals(records);
    parts.streams = streams_prepare(settings, records, descriptors);
    descriptors[JOIN_RECORDS] = launch_finish(records);
    if (descriptors[JOIN_RECORDS] < 0)
        fail("cannot describe the command: %s", strerror(-descriptors[JOIN_RECORDS]));
    /* Non-blocking, so that the sentry never waits for us. */
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, channel) < 0)
        fail("cannot make a channel to the sandbox: %m");
    descriptors[JOIN_CHANNEL] = channel[1];
    parts.process.control = channel[0];
    join_pass_extras(channel[0], extras);
    send_descriptors(control_socket, &(struct control_message){.kind = CONTROL_JOIN}, descriptors,
                     JOIN_DESCRIPTORS);
    close(descriptors[JOIN_RECORDS]);
    close(descriptors[JOIN_CHANNEL]);
    streams_started(parts.streams);

    struct outcome outcome = supervisor_run(&parts);
    streams_finish(parts.streams);
    streams_summarize(parts.streams);
    return outcome;
}
