/*
 * The rules, weakest first: the defaults, which spare what git tracks; --unmask; --mask. So a mask
 * that anyone asked for always holds, and --unmask lifts only the defaults.
 */
#include "masks.h"

#include "sentry/host/git/in/tracked.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MASKS_HEADER "interpose masks 1"
#define MASKS_PREFIX "masks-"
#define UNLESS_TRACKED "unless-tracked"
#define GLOB_LETTERS "*?[\\"

/* Installed programs use some of these names for test data, so only a few rules hold everywhere. */
static const struct {
    enum mask_style style;
    bool everywhere;
    const char *patterns;
} defaults[] = {
    {MASK_PRIVATE_KEY, false,
     "*.pem *.key *_rsa *_ecdsa *_ed25519 id_* *credentials*.json *service?account*.json"},
    {MASK_CREDENTIALS, true, ".npmrc npmrc"},
    {MASK_CREDENTIALS, false,
     ".gitconfig config.worktree **/.git/config **/.git/modules/**/config"},
    {MASK_ALL, true, ".env .env.* .env~ #.env# #.env.*# .netrc .git-credentials .pypirc"},
    /* The last rule that matches decides, so these are left to the search of their content. */
    {MASK_PRIVATE_KEY, false, ".env*.example .env*.sample .env*.template .env*.dist .env*.d.ts"},
    {MASK_ALL, false, ".*_history .histfile .zhistory fish_history"},
    {MASK_ALL, true, "/etc/*shadow* /etc/ssh/*_key /etc/ssl/private/**"},
    {MASK_ALL, false,
     "id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk *.p12 *.pfx *.ppk "
     "**/.ssh/** **/.gnupg/** .pgpass .vault-token .boto .s3cfg .dockercfg .terraformrc "
     "*.tfstate *.tfstate.backup credentials.tfrc.json application_default_credentials.json "
     "**/.aws/** **/.azure/** "
     "**/.config/gcloud/** **/.kube/config **/.docker/config.json **/.config/gh/hosts.yml "
     "**/.config/git/credentials **/.cargo/credentials* **/.gem/credentials "
     "**/.claude/.credentials.json **/.codex/auth.json"},
};

void masks_add(struct masks *masks, struct mask_rule rule)
{
    masks->rules = grow(masks->rules, masks->count, sizeof(*masks->rules));
    masks->rules[masks->count++] = rule;
}

static void add(struct masks *masks, const char *root, const char *pattern, enum mask_style style,
                const char *reason)
{
    masks_add(masks, (struct mask_rule){root, pattern, style, reason});
}

const char *masks_quote(const char *text)
{
    char *quoted = allocate(strlen(text) + 1, 2);
    for (char *end = quoted; *text; *end++ = *text++) {
        if (strchr(GLOB_LETTERS, *text))
            *end++ = '\\';
    }
    return quoted;
}

/* A pattern that holds at any depth, and how far it reaches. */
struct reach {
    enum mount_role least_role;
    bool from_above; /* it may begin above a mount: --ro ~/.aws is still a directory named .aws */
    enum mask_style style;
    const char *reason;
};

static void add_within(struct masks *masks, const char *target, const char *pattern,
                       const struct reach *reach)
{
    add(masks, target, pattern, reach->style, reach->reason);
    if (mask_pattern_matches(pattern, target + 1) && !path_is_directory(target))
        add(masks, "/", masks_quote(target), reach->style, reach->reason);
    const char *rest = reach->from_above ? text_after(pattern, "**/") : NULL;
    for (; rest && (rest = strchr(rest, '/')); rest++) {
        const char *above = text_copy(pattern, rest - pattern + (text_after(rest, "/**") ? 3 : 0));
        if (mask_pattern_matches(text_copy(pattern, rest - pattern), target + 1) ||
            mask_pattern_matches(above, target + 1))
            add(masks, target, rest, reach->style, reach->reason);
    }
}

static void add_at_any_depth(struct masks *masks, const struct view *view, const char *pattern,
                             struct reach reach)
{
    for (size_t i = 0; i < view->count; i++) {
        if (view->mounts[i].role >= reach.least_role)
            add_within(masks, view->mounts[i].target, pattern, &reach);
    }
}

struct masks masks_defaults(const struct view *view)
{
    struct masks masks = {0};
    const struct workspace *workspace = view->workspace;
    if (workspace->git_is_outside) {
        add(&masks, workspace->git_common, "/config", MASK_CREDENTIALS, NULL);
        add(&masks, workspace->git_common, "/modules/**/config", MASK_CREDENTIALS, NULL);
    }
    for (size_t i = 0; i < view->count; i++) {
        if (view->mounts[i].role == ROLE_DATA)
            add(&masks, view->mounts[i].target, "**", MASK_VALUES, NULL);
    }
    for (size_t i = 0; i < ARRAY_SIZE(defaults); i++) {
        struct strings patterns = strings_split(defaults[i].patterns, ' ');
        struct reach reach = {ROLE_DATA, true, defaults[i].style, NULL};
        for (size_t j = 0; j < patterns.count; j++) {
            if (defaults[i].everywhere)
                add(&masks, "/", patterns.items[j], reach.style, NULL);
            else
                add_at_any_depth(&masks, view, patterns.items[j], reach);
        }
    }
    return masks;
}

/* Whether there is such a record. */
static bool recall(const char *path, const char *header, struct strings *list)
{
    if (list_file_load(path, header, list) == 0)
        return true;
    if (errno != ENOENT)
        fail("%s", error_message());
    return false;
}

/* Spares nearly every file of a large repository the patterns. Keep it wider than the defaults. */
bool masks_may_be_secret(const char *path)
{
    const char *name = path_name(path);
    const char *ending = strrchr(name, '.');
    if (path[0] == '.' || strstr(path, "/.") || text_after(name, "id_") ||
        text_after(path, "/etc/"))
        return true;
    if (!ending)
        return strchr(name, '_') || text_equal(name, "npmrc");
    return ending[1] == 'k' || (ending[1] == 'p' && ending[2] && strchr("e1fp", ending[2])) ||
           strchr(ending, '_') || text_equal(ending, ".worktree") || name[0] == '#' ||
           strstr(name, ".tfstate") ||
           (text_equal(ending, ".json") &&
            (strstr(name, "credentials") || strstr(name, "account")));
}

bool masks_name_is_secret(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(defaults); i++) {
        struct strings patterns = strings_split(defaults[i].patterns, ' ');
        for (size_t j = 0; j < patterns.count; j++) {
            if (mask_pattern_matches(patterns.items[j], path + 1))
                return true;
        }
    }
    return false;
}

/* The view has each host file under its real path only. */
static const char *without_symlinks(const char *pattern)
{
    size_t literal = strcspn(pattern, GLOB_LETTERS);
    while (pattern[literal] && pattern[literal] != '/')
        literal--;
    const char *real = path_real(text_copy(pattern, literal));
    return real ? text_format("%s%s", masks_quote(real), pattern + literal) : NULL;
}

/* A pattern that names a directory covers what it holds. */
static void add_tree(struct masks *masks, const char *pattern, enum mask_style style,
                     const char *reason)
{
    add(masks, "/", pattern, style, reason);
    add(masks, "/", path_join(pattern, "**"), style, reason);
}

static void add_path(struct masks *masks, const char *workspace, const char *glob,
                     const struct reach *reach)
{
    const char *pattern = path_absolute(glob, masks_quote(workspace));
    add_tree(masks, pattern, reach->style, reach->reason);
    /* A repository's symlink must not turn --unmask toward another file. */
    if (reach->style == MASK_NONE && path_is_within(pattern, masks_quote(workspace)))
        return;
    const char *real = without_symlinks(pattern);
    if (real && !text_equal(real, pattern))
        add_tree(masks, real, reach->style, reach->reason);
}

/* The administrator's patterns hold whatever the user makes of HOME, PATH and the workspace. */
static void add_asked(struct masks *masks, const struct view *view, enum option_id option,
                      const struct setting *setting)
{
    const char *glob = setting->text;
    bool firm = option == OPTION_MASK && setting->origin.layer == LAYER_ADMINISTRATOR;
    struct reach reach = {firm ? ROLE_TOOLCHAIN : ROLE_DATA, firm,
                          option == OPTION_MASK ? MASK_ALL : MASK_NONE,
                          setting_label(option, setting)};
    const char *names = path_absolute(text_format("/%s", glob), "/") + 1;
    bool in_home = text_equal(glob, "~") || text_after(glob, "~/");
    bool is_name = !strchr(names, '/') && text_after(glob, names);
    bool anywhere = *names && !in_home && glob[0] != '/' && !text_after(glob, "../") &&
                    (is_name || firm || text_after(glob, "**/"));
    if (!anywhere) {
        const struct passwd *user = firm && in_home ? getpwuid(geteuid()) : NULL;
        if (user)
            add_path(masks, "/", text_format("%s%s", masks_quote(user->pw_dir), glob + 1), &reach);
        add_path(masks, view->workspace->path, glob, &reach);
        return;
    }
    const char *deep = text_after(names, "**/") ? names : text_format("**/%s", names);
    add_at_any_depth(masks, view, is_name ? names : deep, reach);
    /* "secret*" is meant for what a project holds, not for a directory that projects lie in. */
    reach.from_above &= !is_name || !strpbrk(names, GLOB_LETTERS);
    add_at_any_depth(masks, view, path_join(deep, "**"), reach);
}

struct masks masks_build(const struct settings *settings, const struct view *view)
{
    struct masks masks = masks_defaults(view);
    masks.workspace = view->workspace->path;
    masks_add_known(&masks, settings);
    SETTINGS_FOR_EACH(setting, settings, OPTION_UNMASK) {
        add_asked(&masks, view, OPTION_UNMASK, setting);
    }
    SETTINGS_FOR_EACH(setting, settings, OPTION_MASK) {
        add_asked(&masks, view, OPTION_MASK, setting);
    }
    masks_add_link_targets(&masks, view);
    return masks;
}

const struct mask_rule *masks_find(const struct masks *masks, const char *path)
{
    for (size_t i = masks->count; i-- > 0;) {
        const struct mask_rule *rule = &masks->rules[i];
        if (rule->style >= MASK_VALUES || !path_is_within(path, rule->root))
            continue;
        const char *rest = path + strlen(rule->root);
        rest += *rest == '/';
        if (*rest && mask_pattern_matches(rule->pattern, rest))
            return rule;
    }
    return NULL;
}

static enum mask_style judge_by_rule(const struct mask_rule *rule, const char *path)
{
    if (!rule || rule->style != MASK_PRIVATE_KEY)
        return rule ? rule->style : MASK_NONE;
    size_t length;
    const char *text = file_load(AT_FDCWD, path, O_NOFOLLOW, MASK_FILTER_BYTES_MAX, &length);
    if (text)
        return mask_holds_private_key(text, length) ? MASK_ALL : MASK_NONE;
    return access(path, F_OK) == 0 ? MASK_ALL : MASK_NONE;
}

static bool spares_tracked(const struct masks *masks, const struct mask_rule *rule,
                           const char *path)
{
    return !rule->reason && masks->workspace && path_is_within(path, masks->workspace);
}

static bool loses_credentials(const char *path)
{
    size_t length;
    char *text = file_load(AT_FDCWD, path, O_NOFOLLOW, MASK_FILTER_BYTES_MAX, &length);
    return !text || mask_strip_credentials(text, length) != length;
}

enum mask_style masks_judge(const struct masks *masks, const char *path)
{
    const struct mask_rule *rule = masks_find(masks, path);
    enum mask_style style = judge_by_rule(rule, path);
    if (style != MASK_NONE && spares_tracked(masks, rule, path) && git_shows(path))
        return MASK_NONE;
    bool hides = style == MASK_ALL || (style == MASK_CREDENTIALS && loses_credentials(path));
    return !hides && masks_hide_values(masks, path) ? MASK_VALUES : style;
}

bool masks_hide(const struct masks *masks, const char *path)
{
    const struct mask_rule *rule = masks_find(masks, path);
    struct stat status;
    if (rule && lstat(path, &status) < 0)
        return rule->style != MASK_NONE;
    if (!rule || (rule->style == MASK_CREDENTIALS && !loses_credentials(path)))
        return masks_hide_values(masks, path);
    return masks_judge(masks, path) != MASK_NONE;
}

bool masks_may_hide(const struct masks *masks, const char *path)
{
    const struct mask_rule *last = masks->count ? &masks->rules[masks->count - 1] : NULL;
    /* path starts at the top of a checkout, which may lie above that of the workspace. */
    const char *name = path_name(path);
    bool may_be_at_top =
        name == path ||
        (masks->workspace && text_equal(path_name(path_parent(path)), path_name(masks->workspace)));
    return (last && last->reason && last->style != MASK_NONE) || masks_may_be_secret(path) ||
           secret_scope_of_name(name, may_be_at_top) >= SCOPE_TOKENS;
}

static const char *const style_names[] = {
    [MASK_NONE] = "none",
    [MASK_ALL] = "all",
    [MASK_CREDENTIALS] = "credentials",
    [MASK_PRIVATE_KEY] = "private-key",
    [MASK_VALUES] = "values",
    [MASK_KNOWN_VALUE] = "known-value",
};

void masks_describe(const struct masks *masks, struct launch_builder *builder)
{
    for (size_t i = 0; i < masks->count; i++) {
        const struct mask_rule *rule = &masks->rules[i];
        if (rule->style == MASK_NONE)
            LAUNCH_ADD(builder, "unmask", rule->root, rule->pattern);
        else if (rule->style == MASK_VALUES)
            LAUNCH_ADD(builder, "mask-values", rule->root);
        else if (rule->style == MASK_KNOWN_VALUE)
            LAUNCH_ADD(builder, "mask-known", rule->pattern);
        else
            LAUNCH_ADD(builder, "mask", rule->root, rule->pattern, style_names[rule->style],
                       rule->reason ? "" : UNLESS_TRACKED);
    }
}

static struct strings fields_of(const struct masks *masks)
{
    struct strings fields = {0};
    for (const struct mask_rule *rule = masks->rules; rule != masks->rules + masks->count; rule++) {
        strings_add(&fields, text_format("%s%s", style_names[rule->style],
                                         rule->reason ? "" : " " UNLESS_TRACKED));
        strings_add(&fields, rule->root);
        strings_add(&fields, rule->pattern);
    }
    return fields;
}

uint64_t masks_hash(const struct masks *masks)
{
    struct strings fields = fields_of(masks);
    return text_hash(strings_join(&fields, "\n"));
}

void masks_remember(const struct masks *masks, const struct store *store)
{
    struct strings fields = fields_of(masks);
    const char *text = strings_join(&fields, "\n");
    const char *path = text_format("%s/" MASKS_PREFIX "%016lx", store->path, text_hash(text));
    struct strings old;
    if (recall(path, MASKS_HEADER, &old) && text_equal(strings_join(&old, "\n"), text))
        return;
    if (list_file_write(path, MASKS_HEADER, &fields) < 0)
        fail("%s", error_message());
}

static enum mask_style style_named(const char *name)
{
    for (enum mask_style style = 0; style < ARRAY_SIZE(style_names); style++) {
        if (text_after(name, style_names[style]))
            return style;
    }
    return MASK_ALL;
}

struct mask_history mask_history_load(const struct store *store)
{
    struct mask_history history = {0};
    struct strings names = directory_names(store->path);
    for (size_t i = 0; i < names.count; i++) {
        struct strings fields;
        if (!text_after(names.items[i], MASKS_PREFIX) ||
            !recall(path_join(store->path, names.items[i]), MASKS_HEADER, &fields))
            continue;
        history.runs = grow(history.runs, history.count, sizeof(*history.runs));
        struct masks *masks = &history.runs[history.count++];
        masks->workspace = store->workspace;
        for (size_t j = 0; j + 2 < fields.count; j += 3)
            add(masks, fields.items[j + 1], fields.items[j + 2], style_named(fields.items[j]),
                text_ends_with(fields.items[j], UNLESS_TRACKED) ? NULL : "");
    }
    return history;
}

enum mask_style mask_history_judge(const struct mask_history *history, const char *path)
{
    enum mask_style weakest = MASK_NONE;
    for (size_t i = 0; i < history->count; i++) {
        enum mask_style style = masks_judge(&history->runs[i], path);
        if (style == MASK_NONE)
            return MASK_NONE;
        weakest = MAX(weakest, style);
    }
    return weakest;
}

static const char *follow(const char *text, const char *earlier, const char *workspace)
{
    return path_is_within(text, earlier) ? text_format("%s%s", workspace, text + strlen(earlier))
                                         : text;
}

/* The file holds triples whose last is a pattern. */
static void follow_in_file(const char *path, const char *earlier, const char *workspace)
{
    struct strings list;
    if (!recall(path, MASKS_HEADER, &list))
        return;
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = i % 3 == 2
                            ? follow(list.items[i], masks_quote(earlier), masks_quote(workspace))
                            : follow(list.items[i], earlier, workspace);
    if (list_file_write(path, MASKS_HEADER, &list) < 0)
        fail("%s", error_message());
}

static void follow_in_directory(const char *directory, int depth, const char *earlier,
                                const char *workspace)
{
    struct strings names = directory_names(directory);
    bool is_overlay = strings_contain(&names, "lock") && strings_contain(&names, "layers");
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(directory, names.items[i]);
        if (is_overlay && text_after(names.items[i], MASKS_PREFIX))
            follow_in_file(path, earlier, workspace);
        else if (!is_overlay && depth > 0)
            follow_in_directory(path, depth - 1, earlier, workspace);
    }
}

void masks_follow_workspace(const char *earlier, const char *workspace)
{
    const int depth_of_discarded = 3;
    follow_in_directory(store_directory_of(earlier), depth_of_discarded, earlier, workspace);
}
