/*
 * What interpose hands to a new sentry, and what the two say to each other afterwards.
 *
 * interpose starts the sentry with no arguments and no environment, as the leader of a new session,
 * with the descriptors below and no others. The sentry may move into a new process of the same
 * group and parent, so interpose waits on the group.
 */
#pragma once

#include "base.h"

enum launch_descriptor {
    /* 0, 1 and 2 carry the guest's standard streams. */
    LAUNCH_STREAMS = 3,
    LAUNCH_RECORDS = 3, /* a memfd that holds the records */
    LAUNCH_CONTROL = 4, /* SOCK_SEQPACKET: one struct control_message a packet */
    LAUNCH_STUB = 5,    /* the stub's program file, open for reading */
    LAUNCH_PROXY = 6,   /* the channel to the proxy, if there is a "proxy" record */
    LAUNCH_ANSWERS = 7, /* a pipe that gives one byte, 1 or 0, for each question that blocks */
    LAUNCH_FIRST_FREE = 8,
};

/*
 * A record is a key and up to LAUNCH_FIELDS_MAX strings. Numbers are decimal, modes octal.
 *
 *   argument TEXT            the command, one record a word; it is looked up in the guest's PATH
 *   variable NAME=VALUE [own]    a command that joins gets it too, unless it is marked
 *   directory PATH           where the command starts
 *   user UID GID             group GID (supplementary)    umask MODE    hostname NAME [DOMAIN]
 *   ignore SIGNAL            the command starts with this signal ignored
 *   capabilities EFFECTIVE PERMITTED INHERITABLE BOUNDING AMBIENT    each as a mask
 *   rlimit RESOURCE SOFT HARD    no-new-privileges
 *   option NAME              strict, single-wall, no-patching, no-shortcuts (routes 1 and 2),
 *                            no-namespaces, no-landlock, slot-copies (as under Yama),
 *                            statistics, as-init (the command is pid 1),
 *                            container (owners and modes are written through: disk_exact.c),
 *                            held (the command is loaded, and waits for CONTROL_RELEASE)
 *   limit NAME NUMBER [at-most]    pids, memory, disk; at-most never raises the default
 *   source PATH ro|rw        a host file or directory that stays within the sentry's reach;
 *                            sources are numbered from 0
 *   mount TARGET KIND ...    in order, parents first. Missing mount points appear by themselves,
 *                            and nothing is written anywhere for them.
 *       host SOURCE [noexec] [tmpfs] read-only or written through, as the source is
 *       overlay LOWER STORE LAYER    LOWER is a source, or "-" for none; the changes are kept in
 *                                    the directory LAYER of the source STORE, and if that source
 *                                    is read-only, so is the mount
 *       tmpfs MODE | dev | proc | sys
 *       file MODE TEXT               a read-only file with that content
 *       symlink TEXT
 *       cover                        whatever is there, if anything, is empty and read-only
 *   redirect PATH SOURCE     an overlay's lower entry at PATH is that of the same name in SOURCE
 *   follow PATH              before it looks at or below PATH the sentry sends CONTROL_FOLLOW_QUERY
 *
 * A part of the sentry that takes more records documents them in its own header.
 */
#define LAUNCH_FIELDS_MAX 7

struct launch_record {
    const char *key;
    size_t count;
    const char *fields[LAUNCH_FIELDS_MAX]; /* "" beyond count */
};

/* Writing. Zero the builder, add records, and finish. */
struct launch_builder {
    char *bytes;
    size_t length;
    size_t capacity;
    int error;
};

void launch_add_fields(struct launch_builder *builder, const char *const *key_and_fields);
#define LAUNCH_ADD(builder, ...) \
    launch_add_fields(builder, (const char *const[]){__VA_ARGS__, NULL})
/* Frees the builder's memory. Returns a close-on-exec memfd, or a negative errno. */
int launch_finish(struct launch_builder *builder);

struct launch_set {
    struct launch_record *items; /* to be freed; they point into the bytes */
    size_t count;
};

MUST_CHECK int launch_set_parse(struct launch_set *set, const char *bytes, size_t length);
/* The first record with this key after previous, which may be NULL. */
const struct launch_record *launch_set_next(const struct launch_set *set, const char *key,
                                            const struct launch_record *previous);

/* Reading this process's own records, which stay valid for its life. */
extern struct launch_set launch_records;
MUST_CHECK int launch_load(int descriptor);
const struct launch_record *launch_next(const char *key, const struct launch_record *previous);
bool launch_has_option(const char *name);
uint64_t launch_limit(const char *name, uint64_t otherwise);
/* The numbered source, or -EBADF. It is O_PATH unless it is a regular file, and never closed. */
int launch_source(size_t number);
bool launch_source_is_writable(size_t number);

/* NOLINTBEGIN(bugprone-macro-parentheses): this declares a variable. */
#define LAUNCH_SET_FOR_EACH(record, set, key) \
    for (const struct launch_record *record = launch_set_next(set, key, NULL); record; \
         record = launch_set_next(set, key, record))
#define LAUNCH_FOR_EACH(record, key) LAUNCH_SET_FOR_EACH(record, &launch_records, key)
/* NOLINTEND(bugprone-macro-parentheses) */

enum control_kind {
    /* From the sentry. interpose trusts none of it, and escapes text before printing it. */
    CONTROL_FAILED = 1,  /* text is one line for the user; values[0] is 125, 126 or 127 */
    CONTROL_STARTED,     /* the command is loaded; values[0] holds the WALL_* bits */
    CONTROL_EXITED,      /* values[0] is the command's wait status; the sentry exits next */
    CONTROL_STOPPED,     /* the command has stopped; values[0] is the signal */
    CONTROL_UNSUPPORTED, /* text names a call, or a use of one, that is not served */
    CONTROL_LIMIT,       /* text names a limit that the guest ran into */
    CONTROL_MASKED_READ, /* text is the path of a masked file that was opened */
    CONTROL_USAGE_QUERY, /* values[0] and [1] are a guest's pid and tid as the sentry sees them */
    CONTROL_PAGES_QUERY, /* values are a guest's pid, a range, and 1 to read the host's map anew */
    CONTROL_NETWORK_DENIED, /* with no proxy: text is a name or an address, values[0] the port */
    CONTROL_STATISTICS,     /* values count calls, those that trapped, and those that crossed */
    CONTROL_TRACE,          /* see trace.h, for these three and the last four */
    CONTROL_UNWIND,
    CONTROL_UNWIND_DATA,
    /* values[0] is a guest's pid as the sentry sees it, and [1] the address of a page. */
    CONTROL_RESIDENCY_QUERY,
    CONTROL_NEW_PROCESS, /* of the host's; those of the next NEW_PROCESS_MILLISECONDS go untold */
    /* These two block until LAUNCH_ANSWERS gives the answer. */
    CONTROL_FOLLOW_QUERY,  /* bring the followed tree up to date: has it changed? */
    CONTROL_TRACKED_QUERY, /* is the file at text shown because git tracks it? */

    /* From interpose. */
    CONTROL_SIGNAL, /* values[0] is the signal, and values[1] an enum signal_reach */
    CONTROL_USAGE,  /* one answer a query, in order, indexed by enum usage_value; 0s if unknown */
    /* To a query of residency, CONTROL_USAGE gives a bit for each of the next RESIDENCY_PAGES. */
    CONTROL_RELEASE,
    CONTROL_MEMORY_SHORT, /* on the host; it is repeated for as long as that lasts */
    /* Before the release or the join, on the command's own channel. A descriptor comes with it, and
     * becomes the next of 3, 4 and so on; values[0] is 1 for a file, and 0 for a pipe's kind. */
    CONTROL_DESCRIPTOR,
    CONTROL_JOIN, /* one more command; its enum join_descriptor come with the packet */
    CONTROL_UNWIND_AREA,
    CONTROL_UNWIND_READ,
    CONTROL_UNWIND_FRAME,
    CONTROL_UNWIND_DONE,
};

enum signal_reach {
    SIGNAL_THE_COMMAND,
    SIGNAL_ITS_GROUP,
    SIGNAL_EVERYONE,
};

/*
 * 0, 1 and 2 are the streams. The records are those that describe a command, from "argument" to
 * "no-new-privileges", and "stream"; with no "user" it has the first command's. The channel is a
 * non-blocking one like LAUNCH_CONTROL, for the messages about that command and its signals.
 */
enum join_descriptor {
    JOIN_RECORDS = LAUNCH_STREAMS,
    JOIN_CHANNEL,
    JOIN_DESCRIPTORS,
};

enum usage_value {
    USAGE_THREAD_NANOSECONDS, /* time on a CPU */
    USAGE_RESIDENT_BYTES,
    USAGE_PEAK_RESIDENT_BYTES,
    USAGE_SHARED_BYTES,
    USAGE_MINOR_FAULTS,
    USAGE_MAJOR_FAULTS,
    USAGE_THREAD_ASLEEP, /* 1 or 0 */
};

/* The answer to a CONTROL_PAGES_QUERY is a CONTROL_USAGE with the bytes under these labels. */
#define PAGES_LABELS \
    "Rss:", "Pss:", "Shared_Clean:", "Shared_Dirty:", "Private_Clean:", "Private_Dirty:", \
        "Referenced:", "Anonymous:"

enum wall {
    WALL_LANDLOCK = 1,
    WALL_NAMESPACES = 2,
};

#define NEW_PROCESS_MILLISECONDS 500L
#define RESIDENCY_PAGES 512
#define CONTROL_DESCRIPTORS_MAX 64
#define CONTROL_TEXT_MAX 4096

/* A packet may stop after the NUL of text. */
struct control_message {
    uint64_t kind;
    int64_t values[8];
    char text[CONTROL_TEXT_MAX];
};
