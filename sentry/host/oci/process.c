#include "process.h"

#include "sentry/host/support/document.h"
#include "sentry/host/view/environment.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ID_MAX (UINT32_MAX - 1)
#define PASSWORDS_BYTES_MAX (16 * MIB)

const char capability_names[] =
    "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE "
    "NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO "
    "SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME "
    "SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG "
    "WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE";
static const char limit_names[] = "CPU FSIZE DATA STACK CORE RSS NPROC NOFILE MEMLOCK AS LOCKS "
                                  "SIGPENDING MSGQUEUE NICE RTPRIO RTTIME";

/* The place of the name, after its prefix, among the words; or -1. */
static int number_of(const char *name, const char *prefix, const char *words)
{
    const char *wanted = text_after(name, prefix);
    for (int number = 0; wanted && *words; number++) {
        size_t length = strcspn(words, " ");
        if (length == strlen(wanted) && strncmp(words, wanted, length) == 0)
            return number;
        words += length + (words[length] == ' ');
    }
    return -1;
}

uint64_t capability_bit(const char *name)
{
    int number = number_of(name, "CAP_", capability_names);
    if (number < 0)
        notice("ignoring the unknown capability %s", name);
    return number < 0 ? 0 : 1UL << number;
}

static const char *limit_text(struct field field)
{
    int64_t number = field_integer(field, 0, 0, INT64_MAX);
    return text_format("%lu", number == INT64_MAX ? UINT64_MAX : (uint64_t)number);
}

static int parse_limit(struct field limit)
{
    struct field type = field_at(limit, "type");
    int resource = number_of(field_text(type, NULL), "RLIMIT_", limit_names);
    if (resource < 0)
        field_fail(type, "is %s, which Linux does not have", field_text(type, NULL));
    field_integer(field_at(limit, "soft"), 0, 0,
                  field_integer(field_at(limit, "hard"), 0, 0, INT64_MAX));
    return resource;
}

struct oci_process process_parse(struct field field)
{
    struct oci_process process = {
        .arguments = field_texts(field_at(field, "args")),
        .variables = field_texts(field_at(field, "env")),
        .directory = field_text(field_at(field, "cwd"), NULL),
        .terminal = field_flag(field_at(field, "terminal")),
        .console_size = field_at(field, "consoleSize"),
        .uid = (uid_t)field_integer(field_at(field, "user.uid"), 0, 0, ID_MAX),
        .gid = (gid_t)field_integer(field_at(field, "user.gid"), 0, 0, ID_MAX),
        .umask = (mode_t)field_integer(field_at(field, "user.umask"), 022, 0, 0777),
        .rlimits = field_at(field, "rlimits"),
        .no_new_privileges = field_flag(field_at(field, "noNewPrivileges")),
    };
    if (process.arguments.count == 0)
        field_fail(field_at(field, "args"), "must name a program");
    if (process.directory[0] != '/')
        field_fail(field_at(field, "cwd"), "must be an absolute path");
    FIELD_FOR_EACH(variable, field_at(field, "env")) {
        if (!strchr(field_text(variable, NULL), '='))
            field_fail(variable, "must be NAME=VALUE");
    }
    FIELD_FOR_EACH(group, field_at(field, "user.additionalGids"))
        strings_add(&process.groups, text_format("%ld", field_integer(group, 0, 0, ID_MAX)));
    FIELD_FOR_EACH(limit, process.rlimits)
        parse_limit(limit);
    static const char *const sets[SETS] = {"effective", "permitted", "inheritable", "bounding",
                                           "ambient"};
    for (size_t set = 0; set < SETS; set++) {
        FIELD_FOR_EACH(name, field_at(field_at(field, "capabilities"), sets[set]))
            process.capabilities[set] |= capability_bit(field_text(name, NULL));
    }
    return process;
}

void process_drop_variable(struct oci_process *process, const char *assignment)
{
    struct strings kept = {0};
    for (size_t i = 0; i < process->variables.count; i++) {
        if (strncmp(process->variables.items[i], assignment, strcspn(assignment, "=") + 1) != 0)
            strings_add(&kept, process->variables.items[i]);
    }
    process->variables = kept;
}

/* The container's mounts are nodev, so nothing but a file or a FIFO can open. */
static const char *find_home(const char *root, uid_t uid)
{
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int file = (int)syscall(SYS_openat2, top, "etc/passwd", &how, sizeof(how));
    size_t length = 0;
    char *text =
        file < 0 ? NULL : file_load_descriptor(file, "/etc/passwd", PASSWORDS_BYTES_MAX, &length);
    close(file);
    close(top);
    const char *home = length ? document_find_home(text, uid, "the container's /etc/passwd") : "";
    if (!home)
        fail("%s", error_message());
    return *home ? home : "/";
}

void process_describe(const struct oci_process *process, const char *root,
                      struct launch_builder *records)
{
    for (size_t i = 0; i < process->arguments.count; i++)
        LAUNCH_ADD(records, "argument", process->arguments.items[i]);
    struct strings variables = {0};
    bool has_home = false;
    for (size_t i = 0; i < process->variables.count; i++) {
        const char *home = text_after(process->variables.items[i], "HOME=");
        if (!home || *home)
            environment_set(&variables, process->variables.items[i]);
        has_home |= home && *home;
    }
    if (!has_home)
        strings_add(&variables, text_format("HOME=%s", find_home(root, process->uid)));
    for (size_t i = 0; i < variables.count; i++)
        LAUNCH_ADD(records, "variable", variables.items[i], "own");

    LAUNCH_ADD(records, "directory", process->directory);
    LAUNCH_ADD(records, "user", text_format("%u", process->uid), text_format("%u", process->gid));
    for (size_t i = 0; i < process->groups.count; i++)
        LAUNCH_ADD(records, "group", process->groups.items[i]);
    LAUNCH_ADD(records, "umask", text_format("%o", process->umask));
    const char *sets[1 + SETS + 1] = {"capabilities"};
    for (size_t set = 0; set < SETS; set++)
        sets[1 + set] = text_format("%lu", process->capabilities[set]);
    launch_add_fields(records, sets);
    FIELD_FOR_EACH(limit, process->rlimits) {
        LAUNCH_ADD(records, "rlimit", text_format("%d", parse_limit(limit)),
                   limit_text(field_at(limit, "soft")), limit_text(field_at(limit, "hard")));
    }
    if (process->no_new_privileges)
        LAUNCH_ADD(records, "no-new-privileges");
}

const char *process_explain(const char *failure, int status)
{
    if (status != EXIT_NOT_FOUND && status != EXIT_NOT_EXECUTABLE)
        return failure;
    return text_format("unable to start container process: %s (%s)",
                       status == EXIT_NOT_FOUND
                           ? "executable file not found in $PATH: no such file or directory"
                           : "permission denied",
                       failure);
}
