/* The `process` of config.json, or of exec. */
#pragma once

#include "container.h"
#include "wire/launch.h"

enum capability_set {
    SET_EFFECTIVE,
    SET_PERMITTED,
    SET_INHERITABLE,
    SET_BOUNDING,
    SET_AMBIENT,
    SETS
};

struct oci_process {
    struct strings arguments;
    struct strings variables;
    const char *directory;
    bool terminal;
    struct field console_size;
    uid_t uid;
    gid_t gid;
    struct strings groups;
    mode_t umask;
    uint64_t capabilities[SETS];
    struct field rlimits;
    bool no_new_privileges;
};

/* Separated by spaces, in the order of their numbers, and without "CAP_". */
extern const char capability_names[];
/* 0, with a warning, for a name that is not known. */
uint64_t capability_bit(const char *name);

struct oci_process process_parse(struct field field);
/* Takes out the variable that this NAME=VALUE sets. */
void process_drop_variable(struct oci_process *process, const char *assignment);
/* root is where the container's tree can be opened, to find the user's home. */
void process_describe(const struct oci_process *process, const char *root,
                      struct launch_builder *records);
/* One of the sentry's reasons for a program not starting, in the words that engines look for. */
const char *process_explain(const char *failure, int status);

/* console.c. Makes a terminal our standard streams, and sends its master to the engine. */
void console_check(const struct invocation *invocation, bool terminal, bool detached);
void console_open(const char *socket_path, struct field size);
