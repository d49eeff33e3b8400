/* How vfs/ and netstack/ reach tasks. The kernel fills the table in; unit tests bring their own. */
#pragma once

#include "base.h"

#include <sys/types.h>

#define CREDENTIALS_GROUPS_MAX 65536

/* Immutable once shared; a task that changes its ids gets a new one. */
struct credentials {
    unsigned references;
    uid_t uid, euid, suid, fsuid;
    gid_t gid, egid, sgid, fsgid;
    uint64_t effective, permitted, inheritable, bounding, ambient; /* bits of CAP_* */
    unsigned secure_bits;
    size_t group_count;
    gid_t groups[];
};

static inline bool credentials_capable(const struct credentials *credentials, int capability)
{
    return (credentials->effective >> capability) & 1;
}

static inline bool credentials_in_group(const struct credentials *credentials, gid_t group)
{
    for (size_t i = 0; i < credentials->group_count; i++) {
        if (credentials->groups[i] == group)
            return true;
    }
    return credentials->fsgid == group;
}

struct descriptor_table;
struct fs_context;
struct terminal;

/* "The caller" is the task whose syscall is being served. Nothing here parks. */
struct caller_operations {
    const struct credentials *(*credentials)(void);
    struct descriptor_table *(*descriptors)(void);
    struct fs_context *(*fs)(void);
    pid_t (*pid)(void);
    pid_t (*tid)(void);
    pid_t (*process_group)(void);
    pid_t (*session)(void);
    uint64_t (*limit)(int resource); /* the soft RLIMIT_* */

    void (*raise)(int signal); /* to the calling thread: SIGPIPE, SIGXFSZ */
    bool (*blocks_or_ignores)(int signal);

    /* The session's terminal, or NULL. The session holds no reference to it. */
    struct terminal *(*terminal)(void);
    void (*leave_terminal)(void); /* TIOCNOTTY by a process that leads no session */

    /* The rest need no caller, and may be used from callbacks. */
    void (*set_session_terminal)(pid_t session, struct terminal *terminal);
    void (*signal_process)(pid_t pid, int signal);
    void (*signal_group)(pid_t group, int signal);
    /* O_ASYNC. owner_type is F_OWNER_*; signal 0 means a plain SIGIO. */
    void (*signal_owner)(int owner_type, pid_t owner, int signal, int descriptor, uint32_t events);
    bool (*owner_exists)(int owner_type, pid_t owner);
    pid_t (*session_of_group)(pid_t group); /* or -ESRCH */
    bool (*group_is_orphaned)(pid_t group);
};

extern const struct caller_operations *caller;
