/* Which host files a guest sees only as stand-ins. The sentry enforces it; see mask.h. */
#pragma once

#include "view.h"
#include "wire/mask.h"

struct mask_rule {
    const char *root;
    const char *pattern;
    enum mask_style style; /* MASK_NONE shows the file */
    const char *reason;    /* NULL for a default */
};

struct masks {
    struct mask_rule *rules; /* the last that matches decides */
    size_t count;
    const char *workspace; /* where the defaults spare what git tracks; or NULL */
};

struct masks masks_build(const struct settings *settings, const struct view *view);
/* As if nothing were tracked, masked or unmasked. */
struct masks masks_defaults(const struct view *view);
/* A quick test that is false only for a path that no default can match. */
bool masks_may_be_secret(const char *path);
/* Whether a default can match this absolute path, in any view. */
bool masks_name_is_secret(const char *path);
/* The rule that decides for the name of the file at this absolute path, or NULL. */
const struct mask_rule *masks_find(const struct masks *masks, const char *path);
/* As the sentry would decide, looking at the file's content where the rule asks for that. */
enum mask_style masks_judge(const struct masks *masks, const char *path);
/* Whether anything of that file is hidden. One that does not exist is judged by its name. */
bool masks_hide(const struct masks *masks, const char *path);
/* A quick test before that one, which also takes a relative path. */
bool masks_may_hide(const struct masks *masks, const char *path);

/* mask_content.c. Whether the file at this absolute path is searched for secrets, and how. */
bool masks_plan_search(const struct masks *masks, const char *path, struct secret_search *search);
enum secret_finding masks_find_values(const struct masks *masks, const char *path);
/* Whether that finds any that git does not show. */
bool masks_hide_values(const struct masks *masks, const char *path);
/* Adds the rules for the values of --secret. */
void masks_add_known(struct masks *masks, const struct settings *settings);
/* mask_links.c. Masks what the symlinks with a secret's name lead to, near the workspace's top. */
void masks_add_link_targets(struct masks *masks, const struct view *view);
/* A pattern that matches this text alone. */
const char *masks_quote(const char *text);
void masks_add(struct masks *masks, struct mask_rule rule);

uint64_t masks_hash(const struct masks *masks);
void masks_describe(const struct masks *masks, struct launch_builder *builder);

/* Keeps the masks of a run beside its overlay, out of the sentry's reach. */
void masks_remember(const struct masks *masks, const struct store *store);

/* The masks of every run of an overlay. */
struct mask_history {
    struct masks *runs;
    size_t count;
};
struct mask_history mask_history_load(const struct store *store);
/*
 * The style if every run masked the host's file at this absolute path, so that no guest can have
 * seen it, whatever the overlay's records say; otherwise MASK_NONE.
 */
enum mask_style mask_history_judge(const struct mask_history *history, const char *path);
/* Whether no run hid more of that file than values; and a search that finds what any hid. */
bool mask_history_plan_search(const struct mask_history *history, const char *path,
                              struct secret_search *search);
/* Rewrites what is remembered of a workspace's runs, for its new path. It can be done twice. */
void masks_follow_workspace(const char *earlier, const char *workspace);
