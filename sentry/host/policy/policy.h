/* The layers of policy, merged into one set of settings. run, why and audit all come through here.
 */
#pragma once

#include "settings.h"

/* Fixed at build time: no flag or variable may lead away from it. */
#define POLICY_ADMINISTRATOR_FILE "/etc/interpose/policy.json"
#define POLICY_REPOSITORY_NAME ".interpose.json"

struct policy_file {
    const char *path; /* NULL if there is no such file */
    const char *text;
    struct settings settings;
};

struct policy {
    struct settings settings; /* the result */
    struct policy_file administrator;
    struct policy_file user;
    struct policy_file repository;
    bool trusted;
    struct strings ignored; /* the keys of an untrusted repository that would widen the sandbox */
};

/* trusted is the text of the repository's file that the user approved, or NULL. */
struct policy *policy_resolve(const struct settings *command_line, const char *workspace,
                              const char *trusted);

/* For a container: no user's or repository's file has a say. */
struct policy *policy_resolve_under_administrator(const struct settings *asked);

/* These fail, with the file and the line, on anything that they do not understand. */
struct policy_file policy_read_administrator(void);
struct policy_file policy_read_repository(const char *workspace);
struct policy_file policy_read_user(void);
struct policy_file policy_read_named(const char *path);
/* Where the user's file is or would be; NULL if there is no home directory. */
const char *policy_user_path(void);

/* Whether no value of this option can give the guest more. */
bool policy_only_tightens(enum option_id option);
