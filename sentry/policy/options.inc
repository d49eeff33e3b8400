/*
 * Every option, once: OPTION(ID, name, letter, kind, argument, groups, help). The command line,
 * policy files, --help, the manual, the completions and the schema are all made from these rows.
 * Those in FOR_POLICY are also the keys of a policy file.
 */
/* clang-format off */
OPTION(WORKSPACE, "workspace", 0, KIND_PATH, "DIR", FOR_OVERLAY | FOR_TRUST, "Use DIR as the workspace")
OPTION(NAME, "name", 0, KIND_TEXT, "NAME", FOR_OVERLAY, "Which overlay of the workspace (default: default)")
OPTION(RM, "rm", 0, KIND_FLAG, "", FOR_SANDBOX, "Use a new, empty overlay and drop it afterwards")
OPTION(RO, "ro", 0, KIND_PATHS, "PATH", FOR_POLICY, "Also show PATH, read-only")
OPTION(RW, "rw", 0, KIND_PATHS, "PATH", FOR_POLICY, "Also show PATH, and write straight to the host there")
OPTION(MASK, "mask", 0, KIND_TEXTS, "GLOB", FOR_POLICY, "Hide the content of matching files")
OPTION(UNMASK, "unmask", 0, KIND_TEXTS, "GLOB", FOR_POLICY, "Show files that are hidden by default")
OPTION(ENV, "env", 0, KIND_TEXTS, "NAME[=VALUE]", FOR_POLICY, "Pass or set a variable")
OPTION(ALLOW, "allow", 0, KIND_TEXTS, "RULE", FOR_POLICY, "Allow a host, host:port, *.domain, method and path, or @preset")
OPTION(DENY, "deny", 0, KIND_TEXTS, "RULE", FOR_POLICY, "Deny what the rule matches; deny wins")
OPTION(SECRET, "secret", 0, KIND_TEXTS, "NAME=HOST[,HOST]", FOR_POLICY, "Keep $NAME outside and add it to requests to those hosts")
OPTION(UPSTREAM_PROXY, "upstream-proxy", 0, KIND_TEXT, "URL", FOR_POLICY, "Go on through this proxy (default: $HTTPS_PROXY)")
OPTION(ADD_HOST, "add-host", 0, KIND_TEXTS, "NAME:ADDRESS", FOR_POLICY, "Fix the address that the proxy dials for NAME")
OPTION(CA_FILE, "ca-file", 0, KIND_PATHS, "FILE", FOR_POLICY, "Have the proxy trust one more CA")
OPTION(PUBLISH, "publish", 0, KIND_TEXTS, "[HOSTPORT:]PORT", FOR_POLICY, "Reach a guest's server from the host's loopback")
OPTION(TIMEOUT, "timeout", 0, KIND_SECONDS, "SECONDS", FOR_POLICY, "End the sandbox after this long, with status 124")
OPTION(MEMORY, "memory", 0, KIND_SIZE, "SIZE", FOR_POLICY, "Kill the largest process when all together use more")
OPTION(PIDS, "pids", 0, KIND_COUNT, "N", FOR_POLICY, "Allow at most N processes and threads")
OPTION(DISK, "disk", 0, KIND_SIZE, "SIZE", FOR_POLICY, "Limit what the sandbox may write")
OPTION(STRICT, "strict", 0, KIND_FLAG, "", FOR_POLICY | FOR_SURFACE, "Smallest host surface, at a cost in speed")
OPTION(POLICY, "policy", 0, KIND_PATHS, "FILE", FOR_SANDBOX, "Read more policy from FILE")
OPTION(PROFILE, "profile", 0, KIND_TEXT, "NAME", FOR_POLICY, "Built-in policy for an agent: claude or codex")
OPTION(LOG, "log", 0, KIND_PATH, "FILE", FOR_POLICY, "Append connections, denials and unsupported calls as JSON Lines")
OPTION(QUIET, "quiet", 'q', KIND_FLAG, "", FOR_POLICY, "Print no closing summary")
OPTION(SINGLE_WALL, "dangerously-single-wall", 0, KIND_FLAG, "", FOR_POLICY, "Run even with neither Landlock nor namespaces")
OPTION(DIAGNOSTIC, "diagnostic", 0, KIND_TEXTS, "SWITCH", FOR_SANDBOX, "no-patching, no-shortcuts, no-namespaces, no-landlock or slot-copies")
OPTION(STAT, "stat", 0, KIND_FLAG, "", FOR_DIFF, "Summarise instead of printing a patch")
OPTION(ALLOW_RISKY, "allow-risky", 0, KIND_TEXTS, "PATH", FOR_APPLY, "Also apply PATH, though it can run outside the sandbox")
OPTION(INTERACTIVE, "interactive", 'i', KIND_FLAG, "", FOR_APPLY, "Show each change and ask")
OPTION(REVOKE, "revoke", 0, KIND_FLAG, "", FOR_TRUST, "Withdraw the approval")
OPTION(JSON, "json", 0, KIND_FLAG, "", FOR_REPORT, "Print JSON")
OPTION(HELP, "help", 'h', KIND_FLAG, "", FOR_ALL, "Print this help")
/* clang-format on */
