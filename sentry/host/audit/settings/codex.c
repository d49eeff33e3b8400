/*
 * Codex's config.toml and requirements.toml.
 *
 * A config.toml describes the sandbox by sandbox_mode or by a permission profile. Where it has
 * both, the manual says that the first counts, and version 0.177.4 obeys the second, so both are
 * judged as in force. What is there but not in force is reported one step milder.
 */
#include "examine.h"

#define REQUIREMENTS_FILE "/etc/codex/requirements.toml"
#define FULL_ACCESS "danger-full-access"
#define EXTENSIONS_MAX 32

static const struct strings NOTHING_DENIED;

/* For the findings since first. */
static void mark_dormant(struct examination *file, size_t first)
{
    for (size_t i = first; i < file->audit.count; i++) {
        struct finding *finding = &file->audit.findings[i];
        if (finding->severity == SEVERITY_SERIOUS) {
            finding->severity = SEVERITY_WARNING;
            finding->text = text_format("once it is selected, %s", finding->text);
        }
    }
}

static struct cursor named(struct cursor table, const char *name)
{
    return cursor_child(table, value_member(table.value, name));
}

/* As the profile has it, or else the top of the file. */
static struct cursor setting(struct cursor top, struct cursor profile, const char *key)
{
    return cursor_at(profile, key).value ? cursor_at(profile, key) : cursor_at(top, key);
}

static void note_full_access(struct examination *file, struct cursor cursor)
{
    note(file, CHECK(ENFORCES, SERIOUS, "sandbox-off", "use workspace-write or read-only"), cursor,
         FULL_ACCESS " runs commands with all your rights, and with the network open");
}

static void examine_proxy_rules(struct examination *file, struct cursor rules)
{
    const struct weakening rows[] = {
        {"dangerously_allow_all_unix_sockets",
         CHECK(INSIDE, SERIOUS, "all-unix-sockets", "set it to false"),
         "every Unix socket is open to commands: Docker's, the SSH agent's"},
        {"dangerously_allow_non_loopback_proxy",
         CHECK(INSIDE, WARNING, "proxy-exposed", "set it to false"),
         "other machines can use the proxy"},
        {"allow_local_binding", CHECK(INSIDE, WARNING, "host-services", "set it to false"),
         "commands can reach this machine's services and private networks"},
        {0},
    };
    examine_weakenings(file, rules, rows);
    CURSOR_FOR_EACH(host, cursor_at(rules, "allowed_domains"))
        examine_host(file, host, cursor_text(host));
    CURSOR_FOR_EACH(host, cursor_at(rules, "domains")) {
        examine_choice(file, host, SEVERITY_WARNING, "allow deny");
        if (value_is_text(host.value, "allow"))
            examine_host(file, (struct cursor){host.value, cursor_at(rules, "domains").key},
                         host.value->key);
    }
    CURSOR_FOR_EACH(socket, cursor_at(rules, "allow_unix_sockets"))
        examine_socket(file, socket, cursor_text(socket));
    CURSOR_FOR_EACH(socket, cursor_at(rules, "unix_sockets")) {
        if (value_is_text(socket.value, "allow"))
            examine_socket(file, socket, socket.value->key);
    }
}

static void examine_network_switch(struct examination *file, struct cursor proxy,
                                   struct cursor access)
{
    bool proxied = value_is_true(proxy.value) || value_is_true(cursor_at(proxy, "enabled").value);
    if (cursor_is_set(access) && !proxied)
        note(file,
             CHECK(ENFORCES, SERIOUS, "open-network",
                   "set it to false, or turn on features.network_proxy and list its domains"),
             access, "with no proxy, commands can send what they read to any host");
}

static void examine_access(struct examination *file, struct cursor entry, const char *path)
{
    if (value_is_text(entry.value, "write"))
        examine_writable(file, entry, text_equal(path, ":root") ? "/" : path, &NOTHING_DENIED);
}

/* network_settled: a profile that extends this one has its own network.enabled. */
static void examine_permission_profile(struct examination *file, struct cursor proxy,
                                       struct cursor profile, bool network_settled)
{
    if (!network_settled)
        examine_network_switch(file, proxy, cursor_at(profile, "network.enabled"));
    examine_proxy_rules(file, cursor_at(profile, "network"));
    CURSOR_FOR_EACH(root, cursor_at(profile, "workspace_roots")) {
        if (value_is_true(root.value))
            examine_writable(file, root, root.value->key, &NOTHING_DENIED);
    }
    CURSOR_FOR_EACH(entry, cursor_at(profile, "filesystem")) {
        examine_access(file, entry, entry.value->key);
        VALUE_FOR_EACH(below, entry.value)
            examine_access(file, cursor_child(entry, below),
                           path_join(entry.value->key, below->key));
    }
}

static void examine_permissions(struct examination *file, struct cursor top, struct cursor proxy,
                                struct cursor choice)
{
    struct cursor profiles = cursor_at(top, "permissions");
    struct strings in_force = {0};
    bool network_settled = false;
    while (choice.value && in_force.count < EXTENSIONS_MAX &&
           !strings_contain(&in_force, cursor_text(choice))) {
        strings_add(&in_force, cursor_text(choice));
        if (value_is_text(choice.value, ":" FULL_ACCESS))
            note_full_access(file, choice);
        else if (*cursor_text(choice) == ':')
            examine_choice(file, choice, SEVERITY_SERIOUS, ":read-only :workspace");
        struct cursor profile = named(profiles, cursor_text(choice));
        examine_permission_profile(file, proxy, profile, network_settled);
        network_settled |= cursor_at(profile, "network.enabled").value != NULL;
        choice = cursor_at(profile, "extends");
    }
    size_t first = file->audit.count;
    CURSOR_FOR_EACH(profile, profiles) {
        if (!strings_contain(&in_force, profile.value->key))
            examine_permission_profile(file, proxy, profile, false);
    }
    mark_dormant(file, first);
}

static void examine_workspace_write(struct examination *file, struct cursor proxy,
                                    struct cursor access, struct cursor roots)
{
    examine_network_switch(file, proxy, access);
    CURSOR_FOR_EACH(root, roots)
        examine_writable(file, root, cursor_text(root), &NOTHING_DENIED);
}

static void examine_mode(struct examination *file, struct cursor mode, struct cursor permissions)
{
    if (mode.value && permissions.value)
        note(file, CHECK(ENFORCES, WARNING, "two-sandboxes", "keep one of the two"), permissions,
             "sandbox_mode is set too, and which one counts depends on the version");
    if (examine_choice(file, mode, SEVERITY_SERIOUS, "read-only workspace-write " FULL_ACCESS))
        return;
    if (value_is_text(mode.value, FULL_ACCESS))
        note_full_access(file, mode);
    else if (!mode.value && !permissions.value)
        note(file, CHECK(ENFORCES, UNKNOWN, "default-mode", "set it"), mode,
             "the mode then depends on whether the project is trusted");
    else if (!value_is_text(permissions.value, ":" FULL_ACCESS))
        note(file, CHECK(ENFORCES, OK, "mechanism", NULL), mode.value ? mode : permissions,
             "commands run under bubblewrap and seccomp on Linux, or Seatbelt on macOS");
}

static void examine_approvals(struct examination *file, struct cursor policy,
                              struct cursor reviewer)
{
    examine_choice(file, policy, SEVERITY_WARNING, "never on-request on-failure untrusted");
    examine_choice(file, reviewer, SEVERITY_WARNING, "user auto_review guardian_subagent");
    if (value_is_text(policy.value, "never"))
        return;
    note(file, CHECK(ENFORCES, WARNING, "escape-hatch", "\"never\" keeps every command inside"),
         policy, "the model can ask to run a command outside the sandbox");
    if (reviewer.value && !value_is_text(reviewer.value, "user"))
        note(file, CHECK(ENFORCES, WARNING, "model-approves", "set it to \"user\""), reviewer,
             "another model, and no person, then decides whether it may");
}

static void examine_sandbox(struct examination *file, struct cursor top)
{
    struct cursor profiles = cursor_at(top, "profiles");
    struct cursor chosen = named(profiles, cursor_text(cursor_at(top, "profile")));
    struct cursor mode = setting(top, chosen, "sandbox_mode");
    struct cursor proxy = setting(top, chosen, "features.network_proxy");
    struct cursor permissions = setting(top, chosen, "default_permissions");
    examine_mode(file, mode, permissions);
    examine_proxy_rules(file, proxy);
    examine_permissions(file, top, proxy, permissions);

    size_t first = file->audit.count;
    examine_workspace_write(file, proxy,
                            setting(top, chosen, "sandbox_workspace_write.network_access"),
                            setting(top, chosen, "sandbox_workspace_write.writable_roots"));
    if (!value_is_text(mode.value, "read-only"))
        first = file->audit.count;
    CURSOR_FOR_EACH(profile, profiles) {
        if (profile.value == chosen.value)
            continue;
        if (value_is_text(cursor_at(profile, "sandbox_mode").value, FULL_ACCESS))
            note_full_access(file, cursor_at(profile, "sandbox_mode"));
        if (value_is_text(cursor_at(profile, "default_permissions").value, ":" FULL_ACCESS))
            note_full_access(file, cursor_at(profile, "default_permissions"));
        examine_workspace_write(file, setting(top, profile, "features.network_proxy"),
                                cursor_at(profile, "sandbox_workspace_write.network_access"),
                                cursor_at(profile, "sandbox_workspace_write.writable_roots"));
    }
    mark_dormant(file, first);
    examine_approvals(file, setting(top, chosen, "approval_policy"),
                      setting(top, chosen, "approvals_reviewer"));
    if (mode.value || !permissions.value)
        note(file,
             CHECK(INSIDE, WARNING, "credentials-readable", "deny them in a permission profile"),
             mode, "every mode lets commands read all your files, ~/.ssh and ~/.aws among them");
}

static void examine_literal_secrets(struct examination *file, struct cursor server,
                                    const char *token)
{
    examine_variables(file, cursor_at(server, "http_headers"));
    examine_secret(file, cursor_at(server, token), cursor_text(cursor_at(server, token)));
}

static void examine_surroundings(struct examination *file, struct cursor top)
{
    const char *wrap = "trust it as you would a shell, or run all of Codex in a sandbox";
    const struct check helper = CHECK(ENFORCES, WARNING, "helper-outside", wrap);
    const struct weakening rows[] = {
        {"notify", helper, "this command runs outside the sandbox"},
        {"otel.headers_helper", helper, "this command runs outside the sandbox"},
        {"plugins", helper, "plugins can bring hooks and MCP servers, which run outside"},
        {"browser_use", helper, "the browser is outside the sandbox"},
        {"computer_use", helper, "the desktop is outside the sandbox"},
        {"hooks", CHECK(ENFORCES, WARNING, "hook-outside", wrap), "hooks run outside the sandbox"},
        {0},
    };
    examine_weakenings(file, top, rows);
    CURSOR_FOR_EACH(server, cursor_at(top, "mcp_servers")) {
        if (!value_is_false(cursor_at(server, "enabled").value))
            note(file, CHECK(ENFORCES, WARNING, "mcp-outside", wrap), server,
                 "this MCP server runs outside the sandbox");
        examine_variables(file, cursor_at(server, "env"));
        examine_literal_secrets(file, server, "bearer_token");
    }
    CURSOR_FOR_EACH(provider, cursor_at(top, "model_providers")) {
        examine_each(file, provider, "auth.command aws.credential_export", helper,
                     "this command runs outside the sandbox");
        examine_literal_secrets(file, provider, "experimental_bearer_token");
    }
    struct cursor search = cursor_at(top, "web_search");
    if (value_is_text(search.value, "live"))
        note(file, CHECK(ENFORCES, WARNING, "web-outside", "set it to \"cached\""), search,
             "the model can fetch any page, whatever the sandbox's network allows");
    struct cursor policy = cursor_at(top, "shell_environment_policy");
    struct cursor inherit = cursor_at(policy, "inherit");
    examine_variables(file, cursor_at(policy, "set"));
    if (!word_is_among(cursor_text(inherit), "core none") &&
        !cursor_is_set(cursor_at(policy, "include_only")))
        note(file, CHECK(INSIDE, UNKNOWN, "environment", "set it to \"core\""), inherit,
             "commands inherit the caller's variables, which the file does not show");
}

static void examine_config(struct examination *file, struct cursor top)
{
    const struct cursor nowhere = {0};
    examine_sandbox(file, top);
    examine_surroundings(file, top);
    CURSOR_FOR_EACH(member, top) {
        if (word_is_among(member.value->key, "allowed_sandbox_modes allowed_approval* "
                                             "allowed_permission_profiles allow_managed_*"))
            note(file, CHECK(CHANGES, SERIOUS, "misplaced-lock", "move it to " REQUIREMENTS_FILE),
                 member, "this locks nothing here: it counts only in requirements.toml");
    }
    note(file,
         CHECK(CHANGES, WARNING, "user-can-change",
               "set allowed_sandbox_modes in " REQUIREMENTS_FILE),
         nowhere, "this file is a default: a flag, a profile or a trusted project overrides it");
    note(file, CHECK(CHANGES, UNKNOWN, "other-layers", "audit those too"), nowhere,
         "requirements.toml and each project's .codex/config.toml also have a say");
}

static void examine_allowed_modes(struct examination *file, struct check unlocked,
                                  struct cursor modes)
{
    CURSOR_FOR_EACH(mode, modes) {
        if (word_is_among(cursor_text(mode), FULL_ACCESS " external-sandbox"))
            note(file, unlocked, mode, "users can choose %s, and so no sandbox", cursor_text(mode));
    }
}

static void examine_requirements(struct examination *file, struct cursor top)
{
    struct cursor modes = cursor_at(top, "allowed_sandbox_modes");
    struct cursor profiles = cursor_at(top, "allowed_permission_profiles");
    const struct check unlocked =
        CHECK(CHANGES, SERIOUS, "not-locked", "allow only read-only and workspace-write");
    size_t first = file->audit.count;
    if (!modes.value && !profiles.value)
        note(file, unlocked, modes, "without it, users can choose " FULL_ACCESS);
    examine_allowed_modes(file, unlocked, modes);
    CURSOR_FOR_EACH(machines, cursor_at(top, "remote_sandbox_config"))
        examine_allowed_modes(file, unlocked, cursor_at(machines, "allowed_sandbox_modes"));
    if (value_is_true(named(profiles, ":" FULL_ACCESS).value))
        note(file, unlocked, profiles, "users can choose :" FULL_ACCESS ", and so no sandbox");
    if (file->audit.count == first)
        note(file, CHECK(CHANGES, OK, "locked", NULL), modes.value ? modes : profiles,
             "users cannot turn the sandbox off");

    struct cursor network = cursor_at(top, "network_proxy");
    network = network.value ? network : cursor_at(top, "experimental_network");
    examine_proxy_rules(file, network);
    examine_permissions(file, top, network, cursor_at(top, "default_permissions"));
    if (!network.value && !cursor_at(top, "permissions").value)
        note(file, CHECK(CHANGES, WARNING, "network-not-locked", "list the allowed domains there"),
             network, "without it, users can open the network to every host");
    if (!cursor_at(top, "mcp_servers").value)
        note(file, CHECK(CHANGES, WARNING, "mcp-not-locked", "list the allowed servers there"),
             cursor_at(top, "mcp_servers"), "without it, users can add servers, which run outside");
    examine_installation(file, REQUIREMENTS_FILE, "install it as " REQUIREMENTS_FILE);
}

void examine_codex(struct examination *file, struct cursor top)
{
    examine_keys(file, top, CODEX_SHAPES);
    if (word_is_among(path_name(file->path), "*requirements*"))
        examine_requirements(file, top);
    else
        examine_config(file, top);
}
