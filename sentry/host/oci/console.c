/*
 * The engine gets the master of a real pty, and this process relays between its other end and the
 * guest's own, as interpose does for a user's terminal.
 */
#include "process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void console_check(const struct invocation *invocation, bool terminal, bool detached)
{
    bool has_socket = flag_text(invocation, FLAG_CONSOLE_SOCKET, "")[0];
    if (terminal && detached && !has_socket)
        fail("the process wants a terminal, so it needs --console-socket; or set "
             "process.terminal to false");
    if (has_socket && !terminal)
        fail("--console-socket is for a process that has a terminal; set process.terminal");
}

static void send_master(const char *socket_path, int master)
{
    /* By a descriptor, since engines' paths outgrow a socket's address. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int place = open(socket_path, O_PATH | O_CLOEXEC);
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", place);

    _Alignas(struct cmsghdr) char extra[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec name = {"/dev/ptmx", strlen("/dev/ptmx")};
    struct msghdr header = {
        .msg_iov = &name, .msg_iovlen = 1, .msg_control = extra, .msg_controllen = sizeof(extra)};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &master, sizeof(master));

    int channel = place < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (channel < 0 || connect(channel, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        sendmsg(channel, &header, MSG_NOSIGNAL) < 0)
        fail("cannot send the terminal to %s: %m", socket_path);
    close(channel);
    close(place);
}

void console_open(const char *socket_path, struct field size)
{
    struct winsize window = {
        .ws_row = (unsigned short)field_integer(field_at(size, "height"), 0, 0, UINT16_MAX),
        .ws_col = (unsigned short)field_integer(field_at(size, "width"), 0, 0, UINT16_MAX),
    };
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    int slave =
        master < 0 || unlockpt(master) < 0 ? -1 : ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY);
    /* As our controlling terminal, it tells us of each resize. */
    if (slave < 0 || ioctl(slave, TIOCSCTTY, 0) < 0 || ioctl(slave, TIOCSWINSZ, &window) < 0)
        fail("cannot make a terminal: %m");
    send_master(socket_path, master);
    for (int number = 0; number <= STDERR_FILENO; number++)
        dup2(slave, number);
    close(slave);
    close(master);
}
