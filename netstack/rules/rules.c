/* Lists of rules, and the presets, which are expanded as they are added. */
#include "wire/proxy_rules.h"

#include <dlfcn.h>
#include <libpsl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A preset's rule is `before`, then the preset's subject, then `after`. */
struct template
{
    const char *before;
    const char *after;
};

static const struct template npm_templates[] = {
    {"GET,HEAD ", "/*"},
    {"POST ", "/-/npm/v1/security/advisories/bulk"},
    {"POST ", "/-/npm/v1/security/audits/quick"},
    {0},
};

/* GraphQL is left out: every operation shares one path, so none can be told from another. */
static const struct template github_templates[] = {
    {"GET,HEAD github.com/", ".git/info/refs"},
    {"POST github.com/", ".git/git-upload-pack"},
    {"POST github.com/", ".git/git-receive-pack"},
    {"GET,HEAD github.com/", ""},
    {"GET,HEAD github.com/", "/*"},
    {"POST github.com/", "/git-upload-pack"},
    {"POST github.com/", "/git-receive-pack"},
    {"GET,HEAD codeload.github.com/", "/*"},
    {"GET,HEAD raw.githubusercontent.com/", "/*"},
    {"GET,HEAD api.github.com/repos/", ""},
    {"GET,HEAD api.github.com/repos/", "/*"},
    {"POST api.github.com/repos/", "/pulls"},
    {"POST,PATCH,PUT api.github.com/repos/", "/pulls/*"},
    {0},
};

static const struct template anthropic_templates[] = {
    {"api.anthropic.com", ""},
    {"POST console.anthropic.com/v1/oauth/token", ""},
    {"POST platform.claude.com/v1/oauth/token", ""},
    /* On its first start, Claude Code exits unless this answers. */
    {"GET platform.claude.com/v1/oauth/hello", ""},
    {0},
};

static const struct template openai_templates[] = {
    {"api.openai.com", ""},
    {"GET,POST chatgpt.com/backend-api/codex/*", ""},
    {"POST auth.openai.com/oauth/token", ""},
    {0},
};

/* One call of proxy_rules_add. */
struct addition {
    struct proxy_rules *rules;
    bool deny;
    const char *written;
    const char *origin;
};

int proxy_rules_append(struct proxy_rules *rules, const struct proxy_rule *rule)
{
    struct proxy_rule *items = reallocarray(rules->items, rules->count + 1, sizeof(*items));
    if (!items)
        return error_set("out of memory for network rules");
    rules->items = items;
    struct proxy_rule *copy = &items[rules->count++];
    *copy = *rule;
    copy->written = strdup(rule->written ? rule->written : "");
    copy->origin = strdup(rule->origin ? rule->origin : "");
    return copy->written && copy->origin ? 0 : error_set("out of memory for network rules");
}

void proxy_rules_free(struct proxy_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        free(rules->items[i].written);
        free(rules->items[i].origin);
    }
    free(rules->items);
    rules->items = NULL;
    rules->count = 0;
}

/* libpsl brings two large libraries with it, so it is loaded only by a run that has a wildcard. */
static int check_suffix(const struct proxy_rule *rule)
{
    static __typeof__(psl_is_public_suffix) *is_public_suffix;
    static psl_ctx_t *list;
    if (!list) {
        void *library = dlopen("libpsl.so.5", RTLD_NOW);
        __typeof__(psl_latest) *latest = library ? dlsym(library, "psl_latest") : NULL;
        is_public_suffix = library ? dlsym(library, "psl_is_public_suffix") : NULL;
        list = latest && is_public_suffix ? latest(NULL) : NULL;
    }
    if (!list)
        return error_set("a wildcard rule needs the public suffix list: install libpsl5");
    if (is_public_suffix(list, rule->host.text))
        return error_set("bad network rule '*.%s': that is a public suffix, under which anyone "
                         "can get a name; name the hosts that you need",
                         rule->host.text);
    return 0;
}

static int add_rule(const struct addition *addition, const char *text, bool fold_case)
{
    struct proxy_rule rule;
    if (proxy_rule_parse(text, addition->deny, &rule) < 0)
        return -1;
    if (rule.wildcard && !rule.deny && check_suffix(&rule) < 0)
        return -1;
    rule.fold_case = fold_case;
    rule.written = (char *)addition->written;
    rule.origin = (char *)addition->origin;
    return proxy_rules_append(addition->rules, &rule);
}

static int expand(const struct addition *addition, const struct template *templates,
                  const char *subject, bool fold_case)
{
    for (; templates->before; templates++) {
        char text[2 * PROXY_RULE_TEXT_MAX];
        /* To deny a preset is to deny its places, whatever the method. */
        const char *space = addition->deny ? strchr(templates->before, ' ') : NULL;
        snprintf(text, sizeof(text), "%s%s%s", space ? space + 1 : templates->before, subject,
                 templates->after);
        if (add_rule(addition, text, fold_case) < 0)
            return -1;
    }
    return 0;
}

static int add_registry(const struct addition *addition, const char *url)
{
    struct proxy_target target;
    if (proxy_target_parse(url, &target) < 0 || !target.path[0] || strchr(target.path, '*'))
        return error_set("@npm: npm's registry '%s' is not a URL; see `npm config get registry`",
                         url);
    char authority[PROXY_AUTHORITY_MAX];
    proxy_authority_format(&target.host, target.port, authority);
    int length = (int)strlen(target.path);
    char subject[PROXY_RULE_TEXT_MAX];
    snprintf(subject, sizeof(subject), "%s%.*s", authority,
             target.path[length - 1] == '/' ? length - 1 : length, target.path);
    return expand(addition, npm_templates, subject, false);
}

static int add_registries(const struct addition *addition, bool of_system)
{
    struct proxy_rules asker = {.workspace = addition->rules->workspace,
                                .administrator = of_system};
    const struct proxy_npm *npm = proxy_npm_settings(&asker);
    /* With no npm there is no registry for the administrator's rule, and a sandbox can still run.
     */
    if (!npm)
        return addition->rules->administrator ? 0 : -1;
    for (size_t i = 0; i < npm->count; i++) {
        if (add_registry(addition, npm->registries[i].url) < 0)
            return -1;
    }
    return 0;
}

/* The administrator's deny must also cover whatever the user's own @npm stands for. */
static int add_npm(const struct addition *addition)
{
    bool administrator = addition->rules->administrator;
    if (add_registries(addition, administrator) < 0)
        return -1;
    return administrator && addition->deny ? add_registries(addition, false) : 0;
}

static int add_github(const struct addition *addition, const char *name)
{
    char owner[101];
    char repository[101];
    int end = 0;
    if (sscanf(name, ":%100[A-Za-z0-9_-]/%100[A-Za-z0-9._-]%n", owner, repository, &end) != 2 ||
        name[end] || repository[strspn(repository, ".")] == '\0')
        return error_set("bad network rule '%.300s': name one repository, as in @github:OWNER/REPO",
                         addition->written);
    char *extension = strrchr(repository, '.');
    if (extension && extension > repository && strcmp(extension, ".git") == 0)
        *extension = '\0';
    char subject[sizeof(owner) + sizeof(repository)];
    snprintf(subject, sizeof(subject), "%s/%s", owner, repository);
    return expand(addition, github_templates, subject, true);
}

int proxy_rules_add(struct proxy_rules *rules, bool deny, const char *text, const char *origin)
{
    struct addition addition = {rules, deny, text, origin};
    if (text[0] != '@')
        return add_rule(&addition, text, false);
    if (strcmp(text, "@npm") == 0)
        return add_npm(&addition);
    if (strncmp(text, "@github", strlen("@github")) == 0)
        return add_github(&addition, text + strlen("@github"));
    if (strcmp(text, "@anthropic") == 0)
        return expand(&addition, anthropic_templates, "", false);
    if (strcmp(text, "@openai") == 0)
        return expand(&addition, openai_templates, "", false);
    return error_set("unknown preset '%.300s': there are @npm, @github:OWNER/REPO, @anthropic and "
                     "@openai",
                     text);
}
