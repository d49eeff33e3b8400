/*
 * Claude Code's settings.json and managed-settings.json, as of its Agent SDK 0.3.358. Several such
 * files are merged, so each is judged as if it were the only one, and the audit says so.
 */
#include "examine.h"

#include <string.h>

#define MANAGED_FILE "/etc/claude-code/managed-settings.json"

#define HELPER_KEYS \
    "apiKeyHelper customHeadersHelper proxyAuthHelper otelHeadersHelper policyHelper " \
    "awsAuthRefresh awsCredentialExport gcpAuthRefresh processWrapper statusLine " \
    "subagentStatusLine fileSuggestion sshHostCommands"
#define PLUGIN_KEYS \
    "enabledPlugins prependPlugins appendPlugins extraKnownMarketplaces additionalMarketplaces"

static const char OTHER_KEYS[] =
    HELPER_KEYS " " PLUGIN_KEYS " enabledMcpjsonServers managedMcpServers mcpServers "
#include "claude_code_keys.inc"
    ;

static const struct shape SHAPES[] = {
    {"",
     "sandbox. permissions. hooks. env. enableAllProjectMcpServers? disableAllHooks? "
     "allowManagedHooksOnly? "
     "allowManagedMcpServersOnly? allowManagedPermissionRulesOnly?",
     OTHER_KEYS},
    {"sandbox",
     RUNTIME_KEYS "enabled? failIfUnavailable? autoAllowBashIfSandboxed? allowUnsandboxedCommands? "
                  "excludedCommands* allowManagedExcludedCommandsOnly? allowNestedUserNamespaces? "
                  "allowNewRepositories? limits",
     NULL},
    {"sandbox.network",
     RUNTIME_NETWORK_KEYS "covers allow* ask* deny* trustGitOverSsh* allowManagedDomainsOnly? "
                          "allowLocalPorts*",
     NULL},
    {"sandbox.filesystem", RUNTIME_FILESYSTEM_KEYS "allowManagedReadPathsOnly? allow* ask* deny*",
     NULL},
    {"sandbox.credentials", RUNTIME_CREDENTIALS_KEYS "preset", NULL},
    {"sandbox.credentials.files", RUNTIME_CREDENTIAL_KEYS, NULL},
    {"sandbox.credentials.envVars", RUNTIME_CREDENTIAL_KEYS, NULL},
    {"permissions",
     "allow* deny* ask* defaultMode additionalDirectories* disableBypassPermissionsMode "
     "blockReadsOutsideWorkingDirectories? blockWritesOutsideWorkingDirectories?",
     "disableAutoMode denyInsteadOfPrompting webFetchAllowRulesSkipAsk blockReadsExemptPaths "
     "workingDirectoriesAsGiven workingDirectoriesExclude"},
    {0},
};

/* Without each of these, a user's or a project's file can add to what the administrator allows. */
static const struct {
    const char *key;
    const char *otherwise;
} LOCKS[] = {
    {"sandbox.network.allowManagedDomainsOnly", "allow more hosts"},
    {"sandbox.allowManagedExcludedCommandsOnly", "take commands out of the sandbox"},
    {"sandbox.filesystem.allowManagedReadPathsOnly", "open denied paths again"},
    {"allowManagedHooksOnly", "add hooks, which run outside"},
    {"allowManagedMcpServersOnly", "allow MCP servers, which run outside"},
    {"allowManagedPermissionRulesOnly", "add permission rules, some of which widen the sandbox"},
};

static void examine_default(struct examination *file, struct cursor cursor, bool wanted,
                            const char *id, const char *effect)
{
    if (wanted ? value_is_true(cursor.value) : value_is_false(cursor.value))
        return;
    note(file, CHECK(ENFORCES, SERIOUS, id, wanted ? "set it to true" : "set it to false"), cursor,
         "%s%s",
         cursor.value ? "" : text_format("it defaults to %s, so ", wanted ? "false" : "true"),
         effect);
}

/* A pattern's arguments can hold anything, so only the program is named. */
static const char *program_of(const char *pattern)
{
    char *word = text_trim(pattern);
    word[strcspn(word, " \t:=")] = '\0';
    return word;
}

static void examine_enforcement(struct examination *file, struct cursor sandbox)
{
    struct cursor enabled = cursor_at(sandbox, "enabled");
    if (value_is_true(enabled.value))
        note(file, CHECK(ENFORCES, OK, "mechanism", NULL), enabled,
             "shell commands run in sandbox-runtime; the file and web tools obey only permission "
             "rules");
    examine_default(file, enabled, true, "sandbox-off", "commands run with all your rights");
    examine_default(file, cursor_at(sandbox, "failIfUnavailable"), true, "fails-open",
                    "where the sandbox cannot start, commands run without it");
    examine_default(file, cursor_at(sandbox, "allowUnsandboxedCommands"), false, "escape-hatch",
                    "the model can ask to run any command outside the sandbox");
    CURSOR_FOR_EACH(command, cursor_at(sandbox, "excludedCommands"))
        note(file,
             CHECK(ENFORCES, SERIOUS, "excluded-command",
                   "remove it, and allow the paths and hosts that it needs"),
             command, "%s runs outside the sandbox, and so does whatever it can be made to start",
             program_of(cursor_text(command)));
    struct cursor limits = cursor_at(sandbox, "limits");
    if (value_is_text(limits.value, "network"))
        note(file, CHECK(ENFORCES, SERIOUS, "no-file-wall", "set it to \"all\""), limits,
             "on macOS, commands can write files that later run outside");
}

static void examine_outsiders(struct examination *file, struct cursor top)
{
    const char *wrap = "trust it as you would a shell, or run all of Claude Code in a sandbox";
    const struct check servers = CHECK(ENFORCES, WARNING, "mcp-outside", wrap);
    const struct check helper = CHECK(ENFORCES, WARNING, "helper-outside", wrap);
    const struct weakening rows[] = {
        {"sandbox.allowNestedUserNamespaces",
         CHECK(ENFORCES, SERIOUS, "weaker-sandbox", "set it to false"),
         "commands can make user namespaces, and in them undo the sandbox's read-only files"},
        {"enableAllProjectMcpServers",
         CHECK(CHANGES, SERIOUS, "project-mcp", "name the servers in enabledMcpjsonServers"),
         "any repository's .mcp.json starts programs outside the sandbox, without asking"},
        {"enabledMcpjsonServers", servers, "these MCP servers run outside the sandbox"},
        {"managedMcpServers", servers, "these MCP servers run outside the sandbox"},
        {"mcpServers", servers, "these MCP servers run outside the sandbox"},
        {"sandbox.network.allowLocalPorts",
         CHECK(INSIDE, WARNING, "host-services", "make sure that they run nothing on request"),
         "on macOS, commands can reach these services of this machine"},
        {0},
    };
    examine_weakenings(file, top, rows);
    examine_each(file, top, HELPER_KEYS " sandbox.ripgrep sandbox.bwrapPath sandbox.socatPath",
                 helper, "this command runs outside the sandbox");
    examine_each(file, top, PLUGIN_KEYS, helper,
                 "plugins can bring hooks and MCP servers, which run outside");
    examine_each(
        file, cursor_at(top, "env"),
        "CLAUDE_CODE_PROCESS_WRAPPER CLAUDE_CODE_SHELL CLAUDE_CODE_SHELL_PREFIX CLAUDE_ENV_FILE "
        "BASH_ENV NODE_OPTIONS LD_PRELOAD",
        helper, "this names code that can run outside the sandbox");
    CURSOR_FOR_EACH(event, cursor_at(top, "hooks")) {
        if (cursor_is_set(event) && !value_is_true(cursor_at(top, "disableAllHooks").value))
            note(file, CHECK(ENFORCES, WARNING, "hook-outside", wrap), event,
                 "hooks run outside the sandbox, often on files that a command can change");
    }
    CURSOR_FOR_EACH(server, cursor_at(top, "mcpServers")) {
        examine_variables(file, cursor_at(server, "env"));
        examine_variables(file, cursor_at(server, "headers"));
    }
    examine_variables(file, cursor_at(top, "env"));
}

/* What is in the parentheses of "Tool(...)"; "**" for the tool alone; NULL for another tool. */
static const char *rule_argument(struct cursor rule, const char *tool)
{
    const char *rest = text_after(cursor_text(rule), tool);
    if (rest && !*rest)
        return "**";
    return rest && *rest == '(' && text_ends_with(rest, ")") ? text_copy(rest + 1, strlen(rest) - 2)
                                                             : NULL;
}

/* In a rule, one slash starts at the project and two at the root. */
static const char *rule_path(struct cursor rule, const char *tool)
{
    const char *path = rule_argument(rule, tool);
    return path && *path == '/' ? path + 1 : path;
}

/* An item of the newer lists is a string, or an object with one or several under key. */
static struct cursor subjects(struct cursor item, const char *key)
{
    return item.value->kind == VALUE_OBJECT ? cursor_at(item, key) : item;
}

static struct runtime_paths denied_paths(struct cursor top)
{
    struct runtime_paths paths = {0};
    CURSOR_FOR_EACH(rule, cursor_at(top, "permissions.deny")) {
        const char *path;
        if ((path = rule_path(rule, "Read")))
            strings_add(&paths.unreadable, path_normal(path));
        if ((path = rule_path(rule, "Edit")))
            strings_add(&paths.unwritable, path_normal(path));
    }
    CURSOR_FOR_EACH(item, cursor_at(top, "sandbox.filesystem.deny")) {
        CURSOR_FOR_EACH(path, subjects(item, "path")) {
            strings_add(&paths.unwritable, path_normal(cursor_text(path)));
            if (!cursor_at(item, "access").value)
                strings_add(&paths.unreadable, path_normal(cursor_text(path)));
        }
    }
    return paths;
}

static void examine_grants(struct examination *file, struct cursor top,
                           const struct strings *denied)
{
    CURSOR_FOR_EACH(rule, cursor_at(top, "permissions.allow")) {
        const char *fetched = rule_argument(rule, "WebFetch");
        const char *edited = rule_path(rule, "Edit");
        if (fetched)
            examine_host(file, rule,
                         fetched + (text_after(fetched, "domain:") ? strlen("domain:") : 0));
        if (edited && strchr("/~", *edited))
            examine_writable(file, rule, edited, denied);
    }
    CURSOR_FOR_EACH(path, cursor_at(top, "permissions.additionalDirectories"))
        examine_writable(file, path, cursor_text(path), denied);
    CURSOR_FOR_EACH(item, cursor_at(top, "sandbox.filesystem.allow")) {
        CURSOR_FOR_EACH(path, subjects(item, "path"))
            examine_writable(file, path, cursor_text(path), denied);
    }
    CURSOR_FOR_EACH(item, cursor_at(top, "sandbox.network.allow")) {
        CURSOR_FOR_EACH(host, subjects(item, "domain"))
            examine_host(file, host, cursor_text(host));
    }
    struct cursor mode = cursor_at(top, "permissions.defaultMode");
    examine_choice(file, mode, SEVERITY_WARNING,
                   "default manual acceptEdits auto dontAsk plan bypassPermissions");
    if (value_is_text(mode.value, "bypassPermissions"))
        note(file,
             CHECK(ENFORCES, SERIOUS, "permissions-bypassed",
                   "use another mode, or run all of Claude Code in a sandbox"),
             mode, "the file and web tools, which the sandbox does not cover, act without asking");
}

static void examine_reading(struct examination *file, struct cursor sandbox,
                            const struct strings *unreadable)
{
    const char *readable = credentials_not_among(unreadable);
    struct cursor preset = cursor_at(sandbox, "credentials.preset");
    struct check check =
        CHECK(INSIDE, WARNING, "credentials-readable", "list them in sandbox.filesystem.denyRead");
    if (readable && value_is_text(preset.value, "none") && !unreadable->count) {
        check.severity = SEVERITY_SERIOUS;
        note(file, check, preset, "nothing keeps commands from reading %s", readable);
    } else if (readable) {
        note(file, check, cursor_at(sandbox, "filesystem.denyRead"),
             "it does not deny %s; only recent versions hide some of them by default", readable);
    }
}

static void examine_control(struct examination *file, struct cursor top)
{
    const struct cursor nowhere = {0};
    bool managed = word_is_among(file->path, "*/managed-settings*.json");
    for (size_t i = 0; i < ARRAY_SIZE(LOCKS); i++) {
        struct cursor lock = cursor_at(top, LOCKS[i].key);
        if (managed && !value_is_true(lock.value))
            note(file, CHECK(CHANGES, WARNING, "not-locked", "set it to true"), lock,
                 "without it, users can %s", LOCKS[i].otherwise);
        else if (!managed && lock.value)
            note(file, CHECK(CHANGES, WARNING, "misplaced-lock", "move it to " MANAGED_FILE), lock,
                 "this counts only in managed settings");
    }
    if (managed)
        examine_installation(file, "/etc/claude-code/* /Library/Application?Support/ClaudeCode/*",
                             "install it as " MANAGED_FILE);
    else
        note(file, CHECK(CHANGES, WARNING, "user-can-change", "put the settings in " MANAGED_FILE),
             nowhere,
             "these are not managed settings, so they are a default that users can change");
    note(file,
         CHECK(CHANGES, UNKNOWN, "other-layers", "audit those too; /status lists the ones in use"),
         nowhere, "managed, user, project and local settings and flags are merged with this file");
}

void examine_claude_code(struct examination *file, struct cursor top)
{
    examine_outsiders(file, top);
    examine_keys(file, top, SHAPES);
    if (text_equal(path_name(file->path), ".mcp.json"))
        return;
    struct cursor sandbox = cursor_at(top, "sandbox");
    examine_enforcement(file, sandbox);
    struct runtime_paths paths = denied_paths(top);
    examine_runtime(file, sandbox, &paths);
    examine_grants(file, top, &paths.unwritable);
    examine_reading(file, sandbox, &paths.unreadable);
    examine_control(file, top);
}
