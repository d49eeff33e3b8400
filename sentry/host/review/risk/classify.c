/* See classify.h. The names themselves are in rules.c. */
#include "classify.h"

#include "rules.h"

#include <ctype.h>
#include <string.h>

/* Each folder in .claude/worktrees is a checkout, and no part of the agent's settings. */
#define WORKTREES_STEPS 2

/* The characters outside ASCII whose case folding is in ASCII. */
static const char *fold_character(uint32_t character)
{
    static const struct {
        uint32_t character;
        const char *folded;
    } foldings[] = {{0xdf, "ss"},    {0x131, "i"},    {0x17f, "s"},   {0x1e9e, "ss"},
                    {0x212a, "k"},   {0xfb00, "ff"},  {0xfb01, "fi"}, {0xfb02, "fl"},
                    {0xfb03, "ffi"}, {0xfb04, "ffl"}, {0xfb05, "st"}, {0xfb06, "st"}};
    for (size_t i = 0; i < ARRAY_SIZE(foldings); i++)
        if (foldings[i].character == character)
            return foldings[i].folded;
    return character_is_invisible(character) ? "" : NULL;
}

void classify_fold(const char *name, size_t length, char folded[FOLDED_NAME_MAX])
{
    char *end = folded; /* no folding is longer than what it replaces */
    length = MIN(length, FOLDED_NAME_MAX - 1);
    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t size = text_decode(name + at, &character);
        const char *replacement =
            size > 1 && size <= length - at ? fold_character(character) : NULL;
        if (replacement) {
            end = stpcpy(end, replacement);
            at += size;
        } else {
            *end++ = (char)tolower((unsigned char)name[at++]);
        }
    }
    while (end > folded && (end[-1] == '.' || end[-1] == ' '))
        end--;
    *end = '\0';
    if (strcmp(folded, "git~1") == 0) /* its short name on Windows */
        memcpy(folded, ".git", sizeof ".git");
}

static const struct rule *find_rule(const struct name_context *context, const char *folded)
{
    for (const struct rule *rule = PROJECT_RULES; rule->names && !context->in_dependencies; rule++)
        if ((!rule->parent || (context->parent && text_equal(rule->parent, context->parent))) &&
            name_matches_any(folded, rule->names))
            return rule;
    for (const struct rule *rule = RULES; rule->level > context->inherited.level; rule++)
        if (name_matches_any(folded, rule->names))
            return rule;
    return NULL;
}

static const char *find_parent(const char *folded)
{
    for (const struct rule *rule = PROJECT_RULES; rule->names; rule++)
        if (rule->parent && text_equal(rule->parent, folded))
            return rule->parent;
    return NULL;
}

struct risk classify_name(struct name_context *context, const char *name, size_t length)
{
    char folded[FOLDED_NAME_MAX];
    classify_fold(name, length, folded);
    if (context->worktrees_steps == WORKTREES_STEPS) {
        *context = (struct name_context){0};
        return context->inherited;
    }
    bool starts = !context->inherited.level && strcmp(folded, ".claude") == 0;
    bool goes_on = context->worktrees_steps == 1 && strcmp(folded, "worktrees") == 0;
    context->worktrees_steps = starts ? 1 : goes_on ? WORKTREES_STEPS : 0;
    const struct rule *rule = find_rule(context, folded);
    if (rule && rule->level > context->inherited.level)
        context->inherited = (struct risk){rule->level, rule->reason};
    context->dispensable |= rule && context->in_dependencies &&
                            name_matches_any(folded, ".idea .vscode .zed .gitmodules");
    context->parent = context->in_dependencies ? NULL : find_parent(folded);
    context->in_dependencies |= name_matches_any(folded, "node_modules site-packages");
    return context->inherited;
}

struct name_context classify_names(const char *path)
{
    struct name_context context = {0};
    while (*path) {
        size_t length = strcspn(path, "/");
        classify_name(&context, path, length);
        path += length + (path[length] == '/');
    }
    return context;
}

struct risk classify_path(const char *path)
{
    return classify_names(path).inherited;
}

/* Matched exactly, since another spelling of any of these is held as unknown. */
static const char GIT_DATA[] =
    "description info/exclude info/sparse-checkout lfs/objects/* hooks/*.sample";

struct risk classify_git_path(const char *path, bool is_directory)
{
    static const struct {
        enum risk_level level;
        const char *reason;
        const char *names;
    } rules[] = {
        {RISK_NONE, NULL, GIT_DATA},
        {RISK_HELD, "git runs its hooks", "hooks hooks/*"},
        {RISK_HELD, "git settings can run programs", "config config.worktree"},
        {RISK_HELD, "it points git at another directory",
         "commondir gitdir objects/info/*alternates"},
        {RISK_HELD, "it gives commits other parents", "info/grafts"},
        {RISK_HELD, "a lock that git left behind would block it on the host", "*.lock"},
    };
    if (is_directory && !name_matches_any(path, "commondir config"))
        return (struct risk){RISK_NONE, NULL};
    for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
        if (name_matches_any(path, rules[i].names))
            return (struct risk){rules[i].level, rules[i].reason};
    return (struct risk){RISK_HELD, "a file in git's directory that is not known to be harmless"};
}

bool classify_is_dependency_tree(const char *name)
{
    return name_matches_any(name, "node_modules .venv venv __pycache__ site-packages");
}
