/* See rules.h. */
#include "rules.h"

const struct rule RULES[] = {
    {RISK_HELD, "nested repository or .git pointer: git obeys its hooks and settings", ".git",
     NULL},
    {RISK_HELD, "tells git which repositories to fetch, and where to put them", ".gitmodules",
     NULL},
    {RISK_HELD, "git settings can run programs", ".gitconfig .lfsconfig", NULL},
    {RISK_HELD, "another version control system obeys its hooks and settings", ".hg .jj .sl", NULL},
    {RISK_HELD, "a hook manager runs it when you use git",
     ".husky .huskyrc .huskyrc.* husky.config.* .githooks .git-hooks .pre-commit-config.yaml "
     ".pre-commit-config.yml prek.toml .lefthook .lefthook-local lefthook.yml lefthook.* "
     ".lefthook.* lefthook-local.* .lefthook-local.* .overcommit.yml .simple-git-hooks.* "
     "simple-git-hooks.* .lintstagedrc .lintstagedrc.* lint-staged.config.*",
     NULL},
    {RISK_HELD, "an agent takes hooks, servers or permissions from it",
     ".claude .claude.json .codex .gemini .cursor .mcp.json .windsurf .continue .roo .kiro "
     ".amazonq .opencode opencode.json opencode.jsonc .aider.conf.yml .srt-settings.json "
     ".qwen .factory .kilocode .crush.json crush.json .augment .junie .trae",
     NULL},
    {RISK_HELD, "an editor runs tasks or code from it",
     ".vscode .idea .zed .helix *.code-workspace .exrc .vimrc .nvimrc .nvim.lua .lazy.lua "
     ".dir-locals.el",
     NULL},
    {RISK_HELD, "a shell runs it at start-up or on entering the directory",
     ".envrc .envrc.local .envrc.private .envrc.override .mise .rtx.toml .direnv .mise.toml "
     "mise.toml .mise.*.toml mise.*.toml .bashrc .bash_profile "
     ".bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin .zlogout "
     ".kshrc .cshrc .tcshrc config.fish",
     NULL},
    {RISK_HELD, "a tool runs commands from it at start-up", ".gdbinit .lldbinit .ripgreprc", NULL},
    {RISK_HELD, "a development container runs commands from it, some on the host",
     ".devcontainer .devcontainer.json devcontainer.json", NULL},
    {RISK_HELD, "it sets the sandbox's own policy", ".interpose.json", NULL},
    {RISK_FLAGGED, "installed packages run when the project does",
     "node_modules .venv venv site-packages .yarn", NULL},
    {RISK_FLAGGED, "it decides where packages come from and what runs on install",
     ".npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .pnp.cjs bunfig.toml pip.conf .cargo .mvn", NULL},
    {RISK_FLAGGED, "a build runs it",
     "makefile gnumakefile *.mk cmakelists.txt *.cmake configure configure.ac meson.build "
     "build.rs cargo.toml setup.py setup.cfg pyproject.toml conftest.py tox.ini noxfile.py *.pth "
     "binding.gyp build.gradle build.gradle.kts gradlew pom.xml rakefile gemfile justfile "
     "taskfile.yml dockerfile docker-compose.y*ml compose.y*ml build.bazel .bazelrc flake.nix "
     "shell.nix",
     NULL},
    {RISK_FLAGGED, "an editor runs it on opening the folder",
     "eslint.config.* .eslintrc .eslintrc.* prettier.config.* .prettierrc .prettierrc.* "
     "stylelint.config.* .stylelintrc .stylelintrc.* tailwind.config.* postcss.config.* "
     "svelte.config.* vite.config.* vitest.config.* jest.config.* playwright.config.* "
     ".markdownlint.*js .markdownlint-cli2.*js .pylintrc pylintrc .rubocop.yml",
     NULL},
    {RISK_FLAGGED, "it chooses git's filters and how changes are shown", ".gitattributes", NULL},
    {RISK_FLAGGED, "agents take instructions from it",
     "claude.md claude.local.md agents.md gemini.md skill.md .cursorrules .windsurfrules "
     ".clinerules copilot-instructions.md",
     NULL},
    {0},
};

#define CI_REASON "CI runs it, with the repository's secrets"
#define AGENT_REASON "an agent takes hooks, servers or permissions from it"
#define MISE_REASON "a shell runs it on entering the directory"

const struct rule PROJECT_RULES[] = {
    {RISK_HELD, CI_REASON,
     ".gitlab-ci.yml .gitlab .circleci .buildkite .travis.yml .drone.yml .woodpecker "
     ".woodpecker.yml .cirrus.yml .forgejo .gitea jenkinsfile azure-pipelines.yml "
     "bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.yaml",
     NULL},
    {RISK_HELD, CI_REASON, "workflows actions", ".github"},
    {RISK_HELD, AGENT_REASON, "hooks", ".github"},
    {RISK_HELD, AGENT_REASON, "hooks", ".clinerules"},
    {RISK_HELD, "it names programs that cargo runs, also for an editor", "config.toml config",
     ".cargo"},
    {RISK_HELD, MISE_REASON, "mise", ".config"},
    {RISK_HELD, MISE_REASON, "config.toml config.*.toml conf.d", "mise"},
    {0},
};

const struct keyed_file KEYED_FILES[] = {
    {".npmrc pnpm-workspace.yaml",
     "nodeoptions scriptshell shell git onloadscript initmodule pnpmfile globalpnpmfile "
     "userconfig globalconfig editor browser viewer nodegyp",
     "it names code that the package manager runs with its commands"},
    {".yarnrc .yarnrc.yml", "yarnpath plugins scriptshell",
     "it names code that yarn runs with every command"},
    {"bunfig.toml", "preload", "it names code that bun runs with every command"},
    {"rust-toolchain rust-toolchain.toml", "path",
     "it names the programs that run as cargo and rustc"},
    {0},
};

const char MANIFEST_HOOK_KEYS[] =
    "lint-staged nano-staged husky simple-git-hooks gitHooks pre-commit pre-push";

const char COMMAND_KEYS[] =
    "command cmd bash run runner entry script rc notify *Helper *Command awsAuthRefresh "
    "awsCredentialExport enter leave cd source lint-cmd test-cmd";

const char GIT_COMMAND_KEYS[] =
    "filter.*.clean filter.*.smudge filter.*.process diff.*.textconv diff.*.command diff.external "
    "merge.*.driver difftool.*.cmd mergetool.*.cmd hook.*.command core.fsmonitor core.editor "
    "core.pager core.sshcommand core.askpass core.gitproxy core.alternaterefscommand pager.* "
    "sequence.editor credential*.helper gpg*.program interactive.difffilter trailer.*.cmd "
    "trailer.*.command remote.*.uploadpack remote.*.receivepack lfs.customtransfer.*.path";

const char SCRIPT_NAMES[] =
    "*.sh *.bash *.zsh *.py *.js *.[cm]js *.jsx *.ts *.[cm]ts *.tsx *.rb *.pl *.php *.lua";

const struct start STARTS[] = {
    {".envrc .envrc.local .husky/* .lefthook/*/* .lefthook-local/*/* .clinerules/hooks/* "
     ".opencode/plugin*/*",
     LANGUAGE_ANY},
    {".pre-commit-config.yaml .pre-commit-config.yml prek.toml lefthook.yml lefthook.yaml "
     "lefthook.toml lefthook.json .lefthook.yml .lefthook.yaml lefthook-local.yml "
     ".lefthook-local.yml .overcommit.yml mise.toml .mise.toml mise.local.toml .mise/config.toml "
     ".mcp.json .claude/settings*.json .codex/config.toml .codex/hooks.json .gemini/settings.json "
     ".qwen/settings.json .cursor/mcp.json .cursor/hooks.json .factory/*.json .kilocode/mcp.json "
     ".roo/mcp.json .kiro/settings/mcp.json .kiro/hooks/* .amazonq/mcp.json .windsurf/hooks.json "
     ".continue/mcpServers/* .github/hooks/*.json .crush.json crush.json opencode.json "
     "opencode.jsonc .aider.conf.yml .vscode/mcp.json .vscode/tasks.json .zed/settings.json "
     ".devcontainer.json .devcontainer/devcontainer.json .cargo/config.toml",
     LANGUAGE_SETTINGS},
    {".lintstagedrc .lintstagedrc.json .lintstagedrc.yaml .lintstagedrc.yml .lintstagedrc.js "
     ".lintstagedrc.cjs .lintstagedrc.mjs lint-staged.config.js lint-staged.config.cjs "
     "lint-staged.config.mjs lint-staged.config.ts .huskyrc .huskyrc.json .simple-git-hooks.json",
     LANGUAGE_COMMANDS},
    {"package.json", LANGUAGE_MANIFEST},
    {".npmrc .yarnrc .yarnrc.yml bunfig.toml rust-toolchain.toml", LANGUAGE_KEYED},
    {0},
};

const char HOME_STARTS[] =
    ".claude/settings.json .codex/config.toml .codex/hooks.json .gemini/settings.json "
    ".qwen/settings.json .cursor/mcp.json .cursor/hooks.json";

const struct tool TOOLS[] = {
    {"eslint", "eslint.config.* .eslintrc.*js", LANGUAGE_ANY},
    {"prettier", "prettier.config.* .prettierrc.*js", LANGUAGE_ANY},
    {"stylelint", "stylelint.config.* .stylelintrc.*js", LANGUAGE_ANY},
    {"commitlint", "commitlint.config.* .commitlintrc.*js", LANGUAGE_ANY},
    {"jest", "jest.config.*", LANGUAGE_ANY},
    {"vitest", "vitest.config.* vite.config.*", LANGUAGE_ANY},
    {"pytest", "conftest.py", LANGUAGE_DATA},
    {"nox", "noxfile.py", LANGUAGE_PYTHON},
    {"tox", "tox.ini", LANGUAGE_DATA},
    {"rake", "Rakefile", LANGUAGE_OTHER},
    {"just", "justfile Justfile .justfile", LANGUAGE_SHELL},
    {"task", "Taskfile.y*ml", LANGUAGE_COMMANDS},
    {"cargo", "build.rs", LANGUAGE_DATA},
    {"use use_flake use_nix", "flake.nix shell.nix default.nix", LANGUAGE_DATA},
    {"dotenv dotenv_if_exists", ".env", LANGUAGE_DATA},
    {0},
};
