/* sandbox-runtime's .srt-settings.json, as of version 0.0.78. */
#include "examine.h"

static const struct shape SHAPES[] = {
    {"", RUNTIME_KEYS "mandatoryDenySearchDepth allowPty? seccomp. javaAgentJarPath windows. git.",
     NULL},
    {"network",
     RUNTIME_NETWORK_KEYS "deniedDomainReasons. deniedResolvedAddresses* mitmProxy. parentProxy.",
     NULL},
    {"filesystem", RUNTIME_FILESYSTEM_KEYS "allowGitConfig?", NULL},
    {"credentials", RUNTIME_CREDENTIALS_KEYS, NULL},
    {"credentials.files", RUNTIME_CREDENTIAL_KEYS, NULL},
    {"credentials.envVars", RUNTIME_CREDENTIAL_KEYS, NULL},
    {0},
};

static void examine_switches(struct examination *file, struct cursor sandbox)
{
    const char *off = "set it to false";
    const struct check own_proxy =
        CHECK(ENFORCES, UNKNOWN, "own-proxy", "audit that proxy's rules");
    const struct weakening rows[] = {
        {"network.allowAllUnixSockets", CHECK(INSIDE, SERIOUS, "all-unix-sockets", off),
         "every Unix socket that a command can see is open to it: Docker's, the SSH agent's"},
        {"network.allowLocalBinding", CHECK(INSIDE, WARNING, "host-services", off),
         "on macOS, commands can listen on this machine's loopback and reach its services"},
        {"network.allowMachLookup",
         CHECK(INSIDE, WARNING, "mach-services", "check what each does on request"),
         "on macOS, commands can call these services, which run outside the sandbox"},
        {"network.httpProxyPort", own_proxy, "another proxy decides which hosts are allowed"},
        {"network.socksProxyPort", own_proxy, "another proxy decides which hosts are allowed"},
        {"filesystem.disabled", CHECK(ENFORCES, SERIOUS, "no-file-wall", off),
         "no file rule applies, so a command can plant a hook that runs outside"},
        {"filesystem.allowGitConfig", CHECK(INSIDE, SERIOUS, "git-config-writable", off),
         "a command can write .git/config, and the next git outside runs what it names"},
        {"credentials.allowPlaintextInject", CHECK(INSIDE, WARNING, "plaintext-secret", off),
         "real credentials are sent without TLS, to a server that is not verified"},
        {"enableWeakerNestedSandbox",
         CHECK(ENFORCES, SERIOUS, "weaker-sandbox",
               "set it to false, unless a container is the wall"),
         "commands keep the host's /proc, and so can look into other processes"},
        {"enableWeakerNetworkIsolation", CHECK(ENFORCES, SERIOUS, "weaker-network", off),
         "on macOS, commands can have a system service send data past the proxy"},
        {"allowAppleEvents", CHECK(ENFORCES, SERIOUS, "apple-events", off),
         "on macOS, commands can start applications outside the sandbox"},
        {0},
    };
    examine_weakenings(file, sandbox, rows);
}

static void examine_credentials(struct examination *file, struct cursor list,
                                struct runtime_paths *paths)
{
    CURSOR_FOR_EACH(credential, list) {
        const char *path = cursor_text(cursor_at(credential, "path"));
        if (*path)
            strings_add(&paths->unreadable, path_normal(path));
        struct cursor hosts = cursor_at(credential, "injectHosts");
        struct cursor mode = cursor_at(credential, "mode");
        examine_choice(file, mode, SEVERITY_SERIOUS, "deny mask");
        if (value_is_text(mode.value, "mask") && !hosts.value)
            note(file,
                 CHECK(INSIDE, SERIOUS, "secret-to-any-host", "list its own hosts in injectHosts"),
                 credential, "%s has no injectHosts, so its real value goes to every allowed host",
                 *path ? path : cursor_text(cursor_at(credential, "name")));
    }
}

static void add_paths(struct strings *paths, struct cursor list)
{
    CURSOR_FOR_EACH(item, list)
        strings_add(paths, path_normal(cursor_text(item)));
}

void examine_runtime(struct examination *file, struct cursor sandbox, struct runtime_paths *paths)
{
    examine_switches(file, sandbox);
    CURSOR_FOR_EACH(host, cursor_at(sandbox, "network.allowedDomains"))
        examine_host(file, host, cursor_text(host));
    CURSOR_FOR_EACH(socket, cursor_at(sandbox, "network.allowUnixSockets"))
        examine_socket(file, socket, cursor_text(socket));
    examine_credentials(file, cursor_at(sandbox, "credentials.files"), paths);
    examine_credentials(file, cursor_at(sandbox, "credentials.envVars"), paths);
    add_paths(&paths->unreadable, cursor_at(sandbox, "filesystem.denyRead"));
    add_paths(&paths->unwritable, cursor_at(sandbox, "filesystem.denyWrite"));
    CURSOR_FOR_EACH(path, cursor_at(sandbox, "filesystem.allowWrite"))
        examine_writable(file, path, cursor_text(path), &paths->unwritable);
    CURSOR_FOR_EACH(path, cursor_at(sandbox, "filesystem.allowRead")) {
        const char *stores = path_credentials(path_normal(cursor_text(path)));
        if (stores)
            note(file, CHECK(INSIDE, SERIOUS, "credentials-readable", "allow a narrower path"),
                 path, "%s overrides denyRead, and opens %s", cursor_text(path), stores);
    }
    note(file,
         CHECK(INSIDE, UNKNOWN, "environment", "list the secret ones under credentials.envVars"),
         (struct cursor){0},
         "commands inherit the caller's variables, which the file does not show");
}

void examine_sandbox_runtime(struct examination *file, struct cursor top)
{
    const struct cursor nowhere = {0};
    note(file, CHECK(ENFORCES, OK, "mechanism", NULL), nowhere,
         "bubblewrap on Linux or Seatbelt on macOS, on the host's own kernel, and a proxy");
    examine_keys(file, top, SHAPES);
    struct runtime_paths paths = {0};
    examine_runtime(file, top, &paths);

    const char *readable = credentials_not_among(&paths.unreadable);
    struct check check = CHECK(INSIDE, WARNING, "credentials-readable",
                               "deny reading ~, and open the project again with allowRead");
    check.severity = paths.unreadable.count ? SEVERITY_WARNING : SEVERITY_SERIOUS;
    if (readable)
        note(file, check, cursor_at(top, "filesystem.denyRead"),
             "all that is not denied can be read, which includes %s", readable);
    struct cursor hosts = cursor_at(top, "network.allowedDomains");
    if (hosts.value && !cursor_is_set(hosts))
        note(file, CHECK(ENFORCES, UNKNOWN, "empty-allowlist", "use version 0.0.16 or later"),
             hosts, "this allows no host, but older versions then allowed all (CVE-2025-66479)");
    note(file,
         CHECK(CHANGES, WARNING, "user-can-change",
               "start srt from a wrapper that users cannot avoid"),
         nowhere, "whoever starts srt picks the file: there is no administrator's layer");
}
