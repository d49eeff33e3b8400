/* audit FILE...: telling which tool a file belongs to. People copy and rename them, so keys count.
 */
#include "examine.h"

#include <string.h>

static const struct kind {
    const char *name;
    examiner *examine;
    bool is_toml;
    const char *paths; /* where the tool itself looks, which settles it */
    const char *usual_name;
    const char *keys; /* at the top of the file */
} KINDS[] = {
    {"devcontainer", examine_devcontainer, false, "*/devcontainer.json */.devcontainer.json",
     "*devcontainer*",
     "image build dockerFile dockerComposeFile runArgs mounts privileged capAdd securityOpt "
     "remoteUser containerEnv remoteEnv customizations initializeCommand post*Command"},
    {"claude-code", examine_claude_code, false,
     "*/.claude/settings*.json */managed-settings*.json */.mcp.json", "settings*.json",
     "sandbox permissions hooks mcpServers env model *Helper *AuthRefresh *statusLine "
     "enabledPlugins "
     "awsCredentialExport fileSuggestion processWrapper "
     "*Mcp*Servers* allowManaged*"},
    {"sandbox-runtime", examine_sandbox_runtime, false, "*srt-settings*.json", "*srt*",
     "network filesystem credentials ignoreViolations enableWeaker*"},
    {"codex", examine_codex, true, "*/.codex/*.toml */requirements.toml */managed_config.toml",
     "config.toml",
     "sandbox_* approval_policy *permissions model model_* mcp_servers profiles projects "
     "shell_environment_policy allowed_*"},
};

static bool looks_like_toml(const char *path, const char *text)
{
    if (word_is_among(path, "*.toml *.json *.jsonc"))
        return word_is_among(path, "*.toml");
    return !strchr("{/", text[strspn(text, " \t\r\n")]);
}

static size_t score(const struct kind *kind, const char *path, const struct value *top)
{
    size_t points = word_is_among(path, kind->paths) ? 2 * DOCUMENT_VALUES_MAX : 0;
    /* Other tools use these names too. An editor's keys have dots, and cargo's are these two. */
    bool plausible = word_is_among(path_name(path), kind->usual_name);
    VALUE_FOR_EACH(member, top) {
        points += word_is_among(member->key, kind->keys) ? 2 : 0;
        plausible &= !strchr(member->key, '.') && !word_is_among(member->key, "build target");
    }
    return points + plausible;
}

static struct audit audit_file(const char *given)
{
    const char *path = path_absolute(given, NULL);
    const char *text = file_load_text(given, DOCUMENT_BYTES_MAX);
    if (!text)
        fail("%s", error_message());
    bool is_toml = looks_like_toml(path, text);
    const struct value *top = document_parse(is_toml ? PARSE_TOML : PARSE_JSON, text, given);
    if (!top)
        fail("%s", error_message());
    const struct kind *best = NULL;
    size_t most = 0;
    for (const struct kind *kind = KINDS; kind < KINDS + ARRAY_SIZE(KINDS); kind++) {
        size_t points = kind->is_toml == is_toml ? score(kind, path, top) : 0;
        best = points > most ? kind : best;
        most = MAX(most, points);
    }
    if (!best)
        fail("%s has none of the settings of sandbox-runtime, Claude Code, Codex or a "
             "devcontainer; for a policy of interpose's own, use audit --policy %s",
             given, text_quote(given));
    struct examination file = {.audit = {.subject = given, .kind = best->name}, .path = path};
    best->examine(&file, (struct cursor){top, ""});
    return file.audit;
}

int audit_files(const struct strings *paths, bool json)
{
    struct audit *audits = allocate(paths->count, sizeof *audits);
    for (size_t i = 0; i < paths->count; i++)
        audits[i] = audit_file(paths->items[i]);
    return audits_print(audits, paths->count, json);
}
