/*
 * Every command, once: (name, option groups, operands, synopsis, summary, examples). NAME.c defines
 * command_NAME. A COMMAND runs in interpose and may use only libc; a TOOL runs in interpose-tools.
 */
/* clang-format off */
COMMAND(run, FOR_RUNNING, OPERANDS_COMMAND, "-- COMMAND [ARG...]",
        "Run a command in the sandbox",
        "interpose run -- npm test\n"
        "interpose run --allow @npm -- npm install\n"
        "interpose run --name try --ro ~/data --env DEBUG=1 -- bash\n"
        "interpose run --rm --timeout 10m --memory 4G -- make check\n")
COMMAND(exec, FOR_OVERLAY, OPERANDS_COMMAND, "-- COMMAND [ARG...]",
        "Run a command in a sandbox that is already running",
        "interpose exec -- bash\n"
        "interpose exec --name try -- curl localhost:3000\n")
COMMAND(why, FOR_RUNNING | FOR_REPORT, OPERANDS_ANY, "HOST|URL|PATH",
        "Say whether a sandbox could reach something, and by which rule",
        "interpose why ~/.ssh/id_ed25519\n"
        "interpose why --profile claude api.anthropic.com\n"
        "interpose why --allow 'GET example.com/pkg/*' 'PUT https://example.com/pkg/a'\n")
COMMAND(trust, FOR_TRUST, OPERANDS_NONE, "",
        "Approve the workspace's .interpose.json as it is now",
        "interpose trust\n"
        "interpose trust --revoke\n")
TOOL(diff, FOR_OVERLAY | FOR_REPORT | FOR_REVIEW | FOR_DIFF, OPERANDS_ANY, "[PATH...]",
     "Show what the sandbox changed, as a patch or a summary",
     "interpose diff --stat\n"
     "interpose diff src/ > changes.patch\n")
TOOL(apply, FOR_OVERLAY | FOR_REPORT | FOR_REVIEW | FOR_APPLY, OPERANDS_ANY, "[PATH...]",
     "Write the sandbox's changes to the workspace",
     "interpose apply\n"
     "interpose apply -i\n"
     "interpose apply --markers src/main.c\n"
     "interpose apply --allow-risky .vscode/tasks.json\n")
COMMAND(discard, FOR_OVERLAY | FOR_REPORT, OPERANDS_ANY, "[PATH...]",
        "Drop an overlay, or some of its changes",
        "interpose discard\n"
        "interpose discard .git/hooks/pre-commit\n")
COMMAND(undo, FOR_OVERLAY | FOR_REPORT | FOR_UNDO, OPERANDS_NONE, "",
        "Reverse the last apply or discard",
        "interpose undo\n"
        "interpose undo --forget\n")
COMMAND(list, FOR_OVERLAY | FOR_REPORT, OPERANDS_NONE, "",
        "List the overlays, with their size, age and state",
        "interpose list\n"
        "interpose list --workspace . --json\n")
TOOL(audit, FOR_RUNNING | FOR_REPORT, OPERANDS_ANY, "[FILE...]",
     "Say what enforces a sandbox, what is inside it, and who can change it",
     "interpose audit --profile claude --allow github.com\n"
     "interpose audit ~/.claude/settings.json .devcontainer/devcontainer.json\n")
TOOL(doctor, FOR_REPORT, OPERANDS_NONE, "",
     "Say what this kernel offers, and what that means for a sandbox",
     "interpose doctor\n")
TOOL(surface, FOR_RUNNING | FOR_SURFACE | FOR_REPORT, OPERANDS_COMMAND, "[-- COMMAND [ARG...]]",
     "List the host calls that a sandbox may make, or count a command's",
     "interpose surface --strict\n"
     "interpose surface -- npm test\n")
COMMAND(trace, FOR_RUNNING | FOR_REPORT | FOR_TRACE, OPERANDS_COMMAND, "-- COMMAND [ARG...]",
        "Run a command in the sandbox, and print each of its system calls",
        "interpose trace -e %file,connect -- npm test\n"
        "interpose trace -c -- make\n"
        "interpose trace --stack --json -o calls.jsonl -- ./server\n")
COMMAND(help, 0, OPERANDS_ANY, "[COMMAND]",
        "Print the list of commands, or the help of one",
        "interpose help run\n")
/* clang-format on */
