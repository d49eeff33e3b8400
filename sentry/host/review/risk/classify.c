/* See classify.h. docs/review.md lists these tables for users; keep the two alike. */
#include "classify.h"

#include <ctype.h>
#include <string.h>

/* Each folder in .claude/worktrees is a checkout, and no part of the agent's settings. */
#define WORKTREES_STEPS 2

struct rule {
    enum risk_level level;
    const char *reason;
    const char *names; /* folded fnmatch patterns */
};

/* A rule for a directory covers all that is in it. */
static const struct rule RULES[] = {
    {RISK_HELD, "nested repository or .git pointer: git obeys its hooks and settings", ".git"},
    {RISK_HELD, "tells git which repositories to fetch, and where to put them", ".gitmodules"},
    {RISK_HELD, "git settings can run programs", ".gitconfig .lfsconfig"},
    {RISK_HELD, "another version control system obeys its hooks and settings", ".hg .jj .sl"},
    {RISK_HELD, "a hook manager runs it when you use git",
     ".husky .huskyrc .huskyrc.* husky.config.* .githooks .git-hooks .pre-commit-config.yaml "
     ".pre-commit-config.yml prek.toml .lefthook .lefthook-local lefthook.yml lefthook.* "
     ".lefthook.* lefthook-local.* .lefthook-local.* .overcommit.yml .simple-git-hooks.* "
     "simple-git-hooks.* .lintstagedrc .lintstagedrc.* lint-staged.config.*"},
    {RISK_HELD, "an agent takes hooks, servers or permissions from it",
     ".claude .claude.json .codex .gemini .cursor .mcp.json .windsurf .continue .roo .kiro "
     ".amazonq .opencode opencode.json opencode.jsonc .aider.conf.yml .srt-settings.json"},
    {RISK_HELD, "an editor runs tasks or code from it",
     ".vscode .idea .zed .helix *.code-workspace .exrc .vimrc .nvimrc .nvim.lua .lazy.lua "
     ".dir-locals.el"},
    {RISK_HELD, "a shell runs it at start-up or on entering the directory",
     ".envrc .direnv .mise.toml mise.toml .mise.*.toml mise.*.toml .bashrc .bash_profile "
     ".bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin .zlogout "
     ".kshrc .cshrc .tcshrc config.fish"},
    {RISK_HELD, "a tool runs commands from it at start-up", ".gdbinit .lldbinit .ripgreprc"},
    {RISK_HELD, "a development container runs commands from it, some on the host",
     ".devcontainer .devcontainer.json devcontainer.json"},
    {RISK_HELD, "it sets the sandbox's own policy", ".interpose.json"},
    {RISK_FLAGGED, "installed packages run when the project does",
     "node_modules .venv venv site-packages .yarn"},
    {RISK_FLAGGED, "it decides where packages come from and what runs on install",
     ".npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .pnp.cjs bunfig.toml pip.conf .cargo .mvn"},
    {RISK_FLAGGED, "a build runs it",
     "makefile gnumakefile *.mk cmakelists.txt *.cmake configure configure.ac meson.build "
     "build.rs cargo.toml setup.py setup.cfg pyproject.toml conftest.py tox.ini noxfile.py *.pth "
     "binding.gyp build.gradle build.gradle.kts gradlew pom.xml rakefile gemfile justfile "
     "taskfile.yml dockerfile docker-compose.y*ml compose.y*ml build.bazel .bazelrc flake.nix "
     "shell.nix"},
    {RISK_FLAGGED, "it chooses git's filters and how changes are shown", ".gitattributes"},
    {RISK_FLAGGED, "agents take instructions from it",
     "claude.md claude.local.md agents.md gemini.md skill.md .cursorrules .windsurfrules "
     ".clinerules copilot-instructions.md"},
};

/* Published packages often ship these, and no service looks for them there. */
static const struct rule CI_RULE = {
    RISK_HELD, "CI runs it, with the repository's secrets",
    ".gitlab-ci.yml .gitlab .circleci .buildkite .travis.yml .drone.yml .woodpecker "
    ".woodpecker.yml .cirrus.yml .forgejo .gitea jenkinsfile azure-pipelines.yml "
    "bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.yaml"};
static const char GITHUB_CI_NAMES[] = "workflows actions";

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
    if (!context->in_dependencies &&
        (name_matches_any(folded, CI_RULE.names) ||
         (context->in_github && name_matches_any(folded, GITHUB_CI_NAMES))))
        return &CI_RULE;
    for (size_t i = 0; i < ARRAY_SIZE(RULES) && RULES[i].level > context->inherited.level; i++)
        if (name_matches_any(folded, RULES[i].names))
            return &RULES[i];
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
    context->in_github = strcmp(folded, ".github") == 0;
    context->in_dependencies |= name_matches_any(folded, "node_modules site-packages");
    return context->inherited;
}

struct risk classify_path(const char *path)
{
    struct name_context context = {0};
    while (*path) {
        size_t length = strcspn(path, "/");
        classify_name(&context, path, length);
        path += length + (path[length] == '/');
    }
    return context.inherited;
}

/* Matched exactly, since another spelling of any of these is held as unknown. */
static const char GIT_DATA[] =
    "description info/exclude info/sparse-checkout lfs/objects/* hooks/*.sample";

struct risk classify_git_path(const char *path, bool is_directory)
{
    static const struct rule rules[] = {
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
