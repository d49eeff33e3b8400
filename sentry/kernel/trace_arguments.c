/*
 * A call's arguments in the manner of strace, by the kinds in its row. The text is printable ASCII.
 * What cannot be read is shown as its address.
 */
#include "sentry/syscalls/dispatch.h"
#include "tracing.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define BYTES_SHOWN 32
#define PATH_BYTES_SHOWN 512
#define ITEMS_SHOWN 32
#define VECTORS_SHOWN 4

/* A reader returns false, having added nothing, if the memory cannot be read. */
typedef bool reader(struct trace_text *text, guest_address address, uint64_t length);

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

static bool read_vectors(struct trace_text *text, guest_address address, uint64_t count)
{
    struct io_vector vectors[VECTORS_SHOWN];
    size_t shown = MIN(count, VECTORS_SHOWN);
    if (guest_read(vectors, address, shown * sizeof(*vectors)) < 0)
        return false;
    add(text, "[");
    for (size_t i = 0; i < shown; i++) {
        add(text, "%s{iov_base=", i ? ", " : "");
        add_pointer(text, read_bytes, vectors[i].base, vectors[i].length);
        add(text, ", iov_len=%lu}", vectors[i].length);
    }
    add(text, "%s]", count > shown ? ", ..." : "");
    return true;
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

/* Pointers of which the table knows no more than that. */
static const struct special {
    long number;
    size_t index;
    reader *read;
    bool written;
} specials[] = {
    {SYS_execve, 1, read_words, false},
    {SYS_execveat, 2, read_words, false},
    {SYS_bind, 1, read_socket_address, false},
    {SYS_connect, 1, read_socket_address, false},
    {SYS_sendto, 4, read_socket_address, false},
    {SYS_nanosleep, 0, read_time, false},
    {SYS_clock_nanosleep, 2, read_time, false},
    {SYS_rt_sigprocmask, 1, read_signal_set, false},
    {SYS_rt_sigsuspend, 0, read_signal_set, false},
    {SYS_rt_sigprocmask, 2, read_signal_set, true},
    {SYS_stat, 1, read_stat, true},
    {SYS_lstat, 1, read_stat, true},
    {SYS_fstat, 1, read_stat, true},
    {SYS_newfstatat, 2, read_stat, true},
    {SYS_statx, 4, read_statx, true},
    {SYS_pipe, 0, read_pair, true},
    {SYS_pipe2, 0, read_pair, true},
    {SYS_socketpair, 3, read_pair, true},
    {SYS_clock_gettime, 1, read_time, true},
    {SYS_getcwd, 0, read_string, true},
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
    if (result)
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
