/*
 * A call's arguments in the manner of strace, by the kinds in its row. The text is printable ASCII.
 * What cannot be read is shown as its address.
 */
#include "sentry/kernel/signal/signals.h"
#include "sentry/syscalls/dispatch.h"
#include "tracing.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#define BYTES_SHOWN 32
#define PATH_BYTES_SHOWN 512
#define ITEMS_SHOWN 32
#define VECTORS_SHOWN 4

/* A reader returns false, having added nothing, if the memory cannot be read. */
typedef bool reader(struct trace_text *text, guest_address address, uint64_t length);
/* The same for `count` buffers, of which the call has filled so many bytes. */
typedef bool filled_reader(struct trace_text *text, guest_address address, uint64_t count,
                           uint64_t filled);

PRINTF_LIKE(2, 3) static void add(struct trace_text *text, const char *format, ...)
{
    size_t room = sizeof(text->bytes) - text->length;
    va_list arguments;
    va_start(arguments, format);
    size_t length = vsnprintf(text->bytes + text->length, room, format, arguments);
    va_end(arguments);
    text->length += MIN(length, room - 1);
    if (length >= room)
        memcpy(text->bytes + sizeof(text->bytes) - sizeof("..."), "...", sizeof("..."));
}

static void add_quoted(struct trace_text *text, const char *bytes, size_t length, bool more)
{
    static const char special[] = "\n\t\r\"\\";
    add(text, "\"");
    for (size_t i = 0; i < length; i++) {
        const char *found = bytes[i] ? strchr(special, bytes[i]) : NULL;
        bool digit_follows = i + 1 < length && bytes[i + 1] >= '0' && bytes[i + 1] <= '9';
        if (found)
            add(text, "\\%c", "ntr\"\\"[found - special]);
        else if (bytes[i] >= ' ' && bytes[i] <= '~')
            add(text, "%c", bytes[i]);
        else
            add(text, "\\%0*o", digit_follows ? 3 : 1, (unsigned char)bytes[i]);
    }
    add(text, "\"%s", more ? "..." : "");
}

static void add_names(struct trace_text *text, const struct trace_names *names, uint32_t value)
{
    size_t start = text->length;
    for (const struct trace_name *row = names->choices; row && row->name; row++) {
        if ((names->choice_mask ? value & names->choice_mask : value) == row->value) {
            add(text, "%s", row->name);
            value &= ~names->choice_mask;
            break;
        }
    }
    for (const struct trace_name *row = names->flags; row && row->name; row++) {
        if ((value & (uint32_t)row->value) == (uint32_t)row->value) {
            add(text, "%s%s", text->length > start ? "|" : "", row->name);
            value &= ~row->value;
        }
    }
    if (value || text->length == start)
        add(text, "%s%#x", text->length > start ? "|" : "", value);
}

static void add_signal(struct trace_text *text, int signal)
{
    const char *name = sigabbrev_np(signal);
    if (name && signal)
        add(text, "SIG%s", name);
    else
        add(text, "%d", signal);
}

static bool read_bytes(struct trace_text *text, guest_address address, uint64_t length)
{
    char bytes[BYTES_SHOWN];
    if (guest_read(bytes, address, MIN(length, sizeof(bytes))) < 0)
        return false;
    add_quoted(text, bytes, MIN(length, sizeof(bytes)), length > sizeof(bytes));
    return true;
}

static bool read_string(struct trace_text *text, guest_address address, UNUSED uint64_t size)
{
    char bytes[PATH_BYTES_SHOWN];
    ssize_t length = guest_read_string(bytes, address, sizeof(bytes));
    bool more = length == -ENAMETOOLONG;
    if (more ? guest_read(bytes, address, sizeof(bytes)) < 0 : length < 0)
        return false;
    add_quoted(text, bytes, more ? sizeof(bytes) : (size_t)length, more);
    return true;
}

static void add_pointer(struct trace_text *text, reader *read, guest_address address,
                        uint64_t length)
{
    if (!address)
        add(text, "NULL");
    else if (!read || !read(text, address, length))
        add(text, "%#lx", address);
}

static bool read_words(struct trace_text *text, guest_address address, UNUSED uint64_t length)
{
    guest_address word;
    if (guest_read(&word, address, sizeof(word)) < 0)
        return false;
    add(text, "[");
    for (size_t i = 1; word; i++) {
        add_pointer(text, read_string, word, 0);
        if (i == ITEMS_SHOWN || guest_read(&word, address + i * sizeof(word), sizeof(word)) < 0) {
            add(text, ", ...");
            break;
        }
        add(text, "%s", word ? ", " : "");
    }
    add(text, "]");
    return true;
}

static bool read_filled_vectors(struct trace_text *text, guest_address address, uint64_t count,
                                uint64_t filled)
{
    struct io_vector vectors[VECTORS_SHOWN];
    size_t shown = MIN(count, VECTORS_SHOWN);
    if (guest_read(vectors, address, shown * sizeof(*vectors)) < 0)
        return false;
    add(text, "[");
    for (size_t i = 0; i < shown; i++) {
        add(text, "%s{iov_base=", i ? ", " : "");
        add_pointer(text, read_bytes, vectors[i].base, MIN(vectors[i].length, filled));
        filled -= MIN(vectors[i].length, filled);
        add(text, ", iov_len=%lu}", vectors[i].length);
    }
    add(text, "%s]", count > shown ? ", ..." : "");
    return true;
}

static bool read_vectors(struct trace_text *text, guest_address address, uint64_t count)
{
    return read_filled_vectors(text, address, count, UINT64_MAX);
}

static bool read_socket_address(struct trace_text *text, guest_address address, uint64_t length)
{
    union {
        struct sockaddr_un local;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } name;
    memset(&name, 0, sizeof(name));
    length = MIN((uint32_t)length, sizeof(name.local));
    if (length < sizeof(sa_family_t) || guest_read(&name, address, length) < 0)
        return false;
    int family = name.local.sun_family;
    add(text, "{sa_family=");
    add_names(text, &trace_families, family);
    if (family == AF_UNIX) {
        const char *path = name.local.sun_path;
        length -= sizeof(sa_family_t);
        bool abstract = length && !*path;
        add(text, ", sun_path=%s", abstract ? "@" : "");
        add_quoted(text, path + abstract, abstract ? length - 1 : strnlen(path, length), false);
    } else if (family == AF_INET || family == AF_INET6) {
        char written[INET6_ADDRSTRLEN];
        inet_ntop(family, family == AF_INET ? (void *)&name.four.sin_addr : &name.six.sin6_addr,
                  written, sizeof(written));
        add(text, ", port=%u, address=\"%s\"", ntohs(name.four.sin_port), written);
    }
    add(text, "}");
    return true;
}

/* As accept leaves it: the next argument points at its length. */
static bool read_given_address(struct trace_text *text, guest_address address, guest_address size)
{
    socklen_t length;
    return guest_read(&length, size, sizeof(length)) == 0 &&
           read_socket_address(text, address, length);
}

static bool read_filled_message(struct trace_text *text, guest_address address,
                                UNUSED uint64_t count, uint64_t filled)
{
    struct msghdr header;
    if (guest_read(&header, address, sizeof(header)) < 0)
        return false;
    add(text, "{msg_name=");
    add_pointer(text, read_socket_address, (guest_address)header.msg_name, header.msg_namelen);
    add(text, ", msg_iov=");
    if (!read_filled_vectors(text, (guest_address)header.msg_iov, header.msg_iovlen, filled))
        add_pointer(text, NULL, (guest_address)header.msg_iov, 0);
    add(text, ", msg_controllen=%zu}", header.msg_controllen);
    return true;
}

static bool read_message(struct trace_text *text, guest_address address, UNUSED uint64_t length)
{
    return read_filled_message(text, address, 1, UINT64_MAX);
}

static bool read_polled(struct trace_text *text, guest_address address, uint64_t count)
{
    struct pollfd items[ITEMS_SHOWN];
    size_t shown = MIN(count, ITEMS_SHOWN);
    if (guest_read(items, address, shown * sizeof(*items)) < 0)
        return false;
    add(text, "[");
    for (size_t i = 0; i < shown; i++) {
        add(text, "%s{fd=%d, events=", i ? ", " : "", items[i].fd);
        add_names(text, &trace_poll_events, (uint16_t)items[i].events);
        add(text, "}");
    }
    add(text, "%s]", count > shown ? ", ..." : "");
    return true;
}

static void add_status(struct trace_text *text, const char *prefix, mode_t mode, uint64_t size)
{
    add(text, "{%s_mode=", prefix);
    add_names(text, &trace_file_types, mode & S_IFMT);
    add(text, "|%#o, %s_size=%lu, ...}", mode & ALLPERMS, prefix, size);
}

static bool read_stat(struct trace_text *text, guest_address address, UNUSED uint64_t length)
{
    struct stat status;
    if (guest_read(&status, address, sizeof(status)) < 0)
        return false;
    add_status(text, "st", status.st_mode, status.st_size);
    return true;
}

static bool read_statx(struct trace_text *text, guest_address address, UNUSED uint64_t length)
{
    struct statx status;
    if (guest_read(&status, address, sizeof(status)) < 0)
        return false;
    add_status(text, "stx", status.stx_mode, status.stx_size);
    return true;
}

static bool read_pair(struct trace_text *text, guest_address address, UNUSED uint64_t length)
{
    int pair[2];
    if (guest_read(pair, address, sizeof(pair)) < 0)
        return false;
    add(text, "[%d, %d]", pair[0], pair[1]);
    return true;
}

static bool read_time(struct trace_text *text, guest_address address, UNUSED uint64_t length)
{
    struct timespec time;
    if (guest_read(&time, address, sizeof(time)) < 0)
        return false;
    add(text, "{tv_sec=%ld, tv_nsec=%ld}", time.tv_sec, time.tv_nsec);
    return true;
}

static bool read_signal_set(struct trace_text *text, guest_address address, UNUSED uint64_t length)
{
    uint64_t set;
    if (guest_read(&set, address, sizeof(set)) < 0)
        return false;
    bool inverted = __builtin_popcountl(set) > SIGNAL_COUNT / 2;
    add(text, "%s[", inverted ? "~" : "");
    for (set = inverted ? ~set : set; set; set &= set - 1) {
        add_signal(text, __builtin_ctzl(set) + 1);
        add(text, "%s", set & (set - 1) ? " " : "");
    }
    add(text, "]");
    return true;
}

static bool read_action(struct trace_text *text, guest_address address, UNUSED uint64_t length)
{
    struct signal_action action;
    if (guest_read(&action, address, sizeof(action)) < 0)
        return false;
    if (action.handler > (guest_address)SIG_IGN)
        add(text, "{sa_handler=%#lx", action.handler);
    else
        add(text, "{sa_handler=%s", action.handler ? "SIG_IGN" : "SIG_DFL");
    add(text, ", sa_mask=");
    add_pointer(text, read_signal_set, address + offsetof(struct signal_action, mask), 0);
    add(text, ", sa_flags=");
    add_names(text, &trace_action_flags, action.flags);
    add(text, "}");
    return true;
}

/* The call's result is the child, and with none the status is not written. */
static bool read_wait_status(struct trace_text *text, guest_address address, UNUSED uint64_t count,
                             uint64_t child)
{
    int status;
    if (!child || guest_read(&status, address, sizeof(status)) < 0)
        return false;
    if (WIFEXITED(status)) {
        add(text, "[exited with %d]", WEXITSTATUS(status));
    } else if (WIFCONTINUED(status)) {
        add(text, "[continued]");
    } else {
        add(text, "[%s by ", WIFSTOPPED(status) ? "stopped" : "killed");
        add_signal(text, WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status));
        add(text, "]");
    }
    return true;
}

static bool read_limit(struct trace_text *text, guest_address address, UNUSED uint64_t length)
{
    uint64_t limits[2];
    if (guest_read(limits, address, sizeof(limits)) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        add(text, "%s", i ? ", rlim_max=" : "{rlim_cur=");
        if (limits[i] == UINT64_MAX)
            add(text, "RLIM_INFINITY");
        else
            add(text, "%lu", limits[i]);
    }
    add(text, "}");
    return true;
}

/* Pointers of which the table knows no more than that. */
static const struct special {
    long number;
    size_t index;
    reader *read;
    bool written;
    filled_reader *read_filled; /* in place of read */
} specials[] = {
    {SYS_execve, 1, .read = read_words},
    {SYS_execveat, 2, .read = read_words},
    {SYS_bind, 1, .read = read_socket_address},
    {SYS_connect, 1, .read = read_socket_address},
    {SYS_sendto, 4, .read = read_socket_address},
    {SYS_nanosleep, 0, .read = read_time},
    {SYS_clock_nanosleep, 2, .read = read_time},
    {SYS_rt_sigprocmask, 1, .read = read_signal_set},
    {SYS_rt_sigsuspend, 0, .read = read_signal_set},
    {SYS_rt_sigprocmask, 2, .read = read_signal_set, .written = true},
    {SYS_stat, 1, .read = read_stat, .written = true},
    {SYS_lstat, 1, .read = read_stat, .written = true},
    {SYS_fstat, 1, .read = read_stat, .written = true},
    {SYS_newfstatat, 2, .read = read_stat, .written = true},
    {SYS_statx, 4, .read = read_statx, .written = true},
    {SYS_pipe, 0, .read = read_pair, .written = true},
    {SYS_pipe2, 0, .read = read_pair, .written = true},
    {SYS_socketpair, 3, .read = read_pair, .written = true},
    {SYS_clock_gettime, 1, .read = read_time, .written = true},
    {SYS_getcwd, 0, .read = read_string, .written = true},
    {SYS_sendmsg, 1, .read = read_message},
    {SYS_poll, 0, .read = read_polled},
    {SYS_ppoll, 0, .read = read_polled},
    {SYS_ppoll, 2, .read = read_time},
    {SYS_rt_sigaction, 1, .read = read_action},
    {SYS_rt_sigaction, 2, .read = read_action, .written = true},
    {SYS_prlimit64, 2, .read = read_limit},
    {SYS_prlimit64, 3, .read = read_limit, .written = true},
    {SYS_accept, 1, .read = read_given_address, .written = true},
    {SYS_accept4, 1, .read = read_given_address, .written = true},
    {SYS_getsockname, 1, .read = read_given_address, .written = true},
    {SYS_getpeername, 1, .read = read_given_address, .written = true},
    {SYS_recvfrom, 4, .read = read_given_address, .written = true},
    {SYS_readv, 1, .read_filled = read_filled_vectors, .written = true},
    {SYS_preadv, 1, .read_filled = read_filled_vectors, .written = true},
    {SYS_preadv2, 1, .read_filled = read_filled_vectors, .written = true},
    {SYS_recvmsg, 1, .read_filled = read_filled_message, .written = true},
    {SYS_wait4, 1, .read_filled = read_wait_status, .written = true},
};

static const struct special *find_special(const struct syscall *call, size_t index)
{
    for (size_t i = 0; i < ARRAY_SIZE(specials); i++) {
        if (specials[i].number == call->number && specials[i].index == index)
            return &specials[i];
    }
    return NULL;
}

size_t trace_argument_count(const struct syscall *call)
{
    size_t count = 0;
    while (count < 6 && syscall_argument_kind(call->number, count) != ARG_NONE)
        count++;
    /* The mode means nothing unless the file may be created. */
    bool has_idle_mode = count >= 2 && syscall_argument_kind(call->number, count - 1) == ARG_MODE &&
                         syscall_argument_kind(call->number, count - 2) == ARG_OPEN_FLAGS &&
                         !(call->arguments[count - 2] & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY)));
    return count - has_idle_mode;
}

bool trace_argument_is_written(const struct syscall *call, size_t index)
{
    const struct special *special = find_special(call, index);
    return special ? special->written : syscall_argument_kind(call->number, index) == ARG_OUT_BYTES;
}

static void add_by_kind(struct trace_text *text, unsigned kind, uint64_t value, uint64_t length)
{
    switch (kind) {
    case ARG_DIRFD:
    case ARG_INT:
    case ARG_FD:
        if (kind == ARG_DIRFD && (int)value == AT_FDCWD)
            return add(text, "AT_FDCWD");
        return add(text, "%d", (int)value);
    case ARG_LONG:
        return add(text, "%ld", (long)value);
    case ARG_SIZE:
        return add(text, "%lu", value);
    case ARG_HEX:
        return add(text, "%#lx", value);
    case ARG_MODE:
        return add(text, "%#o", (unsigned)value);
    case ARG_SIGNAL:
        return add_signal(text, (int)value);
    case ARG_OPEN_FLAGS:
        return add_names(text, &trace_open_flags, value);
    case ARG_PROTECTION:
        return add_names(text, &trace_protections, value);
    case ARG_MAP_FLAGS:
        return add_names(text, &trace_map_flags, value);
    case ARG_STRING:
        return add_pointer(text, read_string, value, 0);
    case ARG_IN_BYTES:
    case ARG_OUT_BYTES:
        return add_pointer(text, read_bytes, value, length);
    case ARG_IN_VECTORS:
        return add_pointer(text, read_vectors, value, length);
    default:
        return add_pointer(text, NULL, value, 0);
    }
}

void trace_describe_argument(const struct syscall *call, size_t index, const long *result,
                             struct trace_text *text)
{
    uint64_t value = call->arguments[index];
    uint64_t length = index + 1 < 6 ? call->arguments[index + 1] : 0;
    const struct special *special = find_special(call, index);
    const struct trace_names *names = trace_names_of(call->number, index);
    text->length = 0;
    if (result && special && special->read_filled &&
        special->read_filled(text, value, length, *result))
        return;
    if (result && !special)
        length = MIN(length, (uint64_t)*result);
    if (!result && trace_argument_is_written(call, index))
        add_pointer(text, NULL, value, 0);
    else if (special)
        add_pointer(text, special->read, value, length);
    else if (names)
        add_names(text, names, value);
    else
        add_by_kind(text, syscall_argument_kind(call->number, index), value, length);
}

void trace_describe_signal(const siginfo_t *info, struct trace_text *text)
{
    add(text, "{si_code=%d", info->si_code);
    if (info->si_code <= 0 || info->si_signo == SIGCHLD)
        add(text, ", si_pid=%d", info->si_pid);
    if (info->si_code > 0 && info->si_signo == SIGCHLD)
        add(text, ", si_status=%d", info->si_status);
    if (signal_is_fault(info))
        add(text, ", si_addr=%#lx", (uint64_t)info->si_addr);
    add(text, "}");
}
