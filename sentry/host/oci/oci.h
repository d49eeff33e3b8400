/* interpose-oci's command line, which is runc's. */
#pragma once

#include "host/support.h"

#define OCI_VERSION "1.0.2"

enum flag {
#define FLAG(id, ...) FLAG_##id,
#include "flags.inc"
#undef FLAG
    FLAG_TOTAL,
};

struct invocation {
    struct strings flags[FLAG_TOTAL]; /* the values given for each; "" for a switch */
    const char *id;                   /* of the container, for the commands that take one */
    struct strings operands;          /* after it */
};

bool flag_is_set(const struct invocation *invocation, enum flag flag);
/* The last value given. */
const char *flag_text(const struct invocation *invocation, enum flag flag, const char *otherwise);
const char *flag_name(enum flag flag);
/* Whether --format asks for JSON rather than a table. */
bool flag_wants_json(const struct invocation *invocation);

/* Each returns the exit status. Errors end the program with fail(), which exits with 1 here. */
typedef int oci_command(const struct invocation *invocation);
oci_command oci_create, oci_start, oci_run, oci_exec;
oci_command oci_kill, oci_delete, oci_pause, oci_resume, oci_update;
oci_command oci_state, oci_list, oci_ps, oci_spec, oci_features;
