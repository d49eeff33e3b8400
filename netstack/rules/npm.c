/*
 * Asks npm for its settings, since only npm knows all the files that it reads and its own default.
 * It runs outside the sandbox, so nothing of the workspace may reach it: it starts in /, and no
 * directory of the workspace is on its PATH.
 */
#include "wire/proxy_rules.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"
#define PATIENCE_SECONDS 60

static bool is_outside(const char *directory, const char *workspace)
{
    char real[PATH_MAX];
    if (directory[0] != '/' || !realpath(directory, real) || strstr(real, "/node_modules/.bin"))
        return false;
    size_t length = workspace ? strlen(workspace) : 0;
    return !workspace || strncmp(real, workspace, length) != 0 ||
           (real[length] != '/' && real[length] != '\0');
}

static int keep_path_outside(const char *workspace)
{
    const char *path = getenv("PATH");
    char *rest = strdup(path ? path : SYSTEM_PATH);
    char *kept = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&kept, &length);
    char *copy = rest;
    for (const char *directory; stream && (directory = strsep(&rest, ":"));) {
        if (is_outside(directory, workspace))
            fprintf(stream, "%s%s", ftell(stream) ? ":" : "", directory);
    }
    bool done = stream && fclose(stream) == 0 && length > 0 && setenv("PATH", kept, 1) == 0;
    free(copy);
    free(kept);
    return done ? 0 : -1;
}

static int prepare_environment(const struct proxy_rules *rules)
{
    if (!rules->administrator)
        return keep_path_outside(rules->workspace);
    if (clearenv() != 0 || setenv("PATH", SYSTEM_PATH, 1) < 0)
        return -1;
    return setenv("HOME", "/dev/null", 1);
}

static _Noreturn void become_npm(const struct proxy_rules *rules, int output)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(PATIENCE_SECONDS);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
        dup2(nothing, STDERR_FILENO) >= 0 && chdir("/") == 0 && prepare_environment(rules) == 0)
        execlp("npm", "npm", "config", "list", "--long", "--no-update-notifier", NULL);
    _exit(127);
}

static void set_registry(struct proxy_npm *npm, size_t index, const char *key, const char *url)
{
    const char *authority = strstr(url, "://");
    authority = authority ? authority + strlen("://") : url;
    const char *at = memrchr(authority, '@', strcspn(authority, "/"));
    snprintf(npm->registries[index].key, sizeof(npm->registries[index].key), "%s", key);
    snprintf(npm->registries[index].url, sizeof(npm->registries[index].url), "%.*s%s",
             (int)(authority - url), url, at ? at + 1 : authority);
}

/* Each setting in force is a line `key = "value"`; those that are overridden start with ';'. */
static void read_settings(FILE *stream, struct proxy_npm *npm)
{
    size_t count = 1;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stream) > 0;) {
        char key[sizeof(npm->registries[0].key)];
        char value[PROXY_PATTERN_MAX];
        if (sscanf(line, "%127s = \"%511[^\"]", key, value) != 2)
            continue;
        const char *colon = key[0] == '@' ? strchr(key, ':') : NULL;
        if (strcmp(key, "registry") == 0)
            set_registry(npm, 0, key, value);
        else if (colon && strcmp(colon, ":registry") == 0 && count < PROXY_NPM_REGISTRIES_MAX)
            set_registry(npm, count++, key, value);
        else if (strcmp(key, "cafile") == 0)
            memcpy(npm->ca_file, value, strlen(value) + 1);
    }
    free(line);
    npm->count = npm->registries[0].url[0] ? count : 0;
}

static void ask(const struct proxy_rules *rules, struct proxy_npm *npm)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t child = fork();
    if (child == 0)
        become_npm(rules, ends[1]);
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    if (stream) {
        read_settings(stream, npm);
        fclose(stream);
    } else {
        close(ends[0]);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

const struct proxy_npm *proxy_npm_settings(const struct proxy_rules *rules)
{
    static struct proxy_npm answers[2];
    struct proxy_npm *npm = &answers[rules->administrator];
    if (npm->count == 0)
        ask(rules, npm);
    if (npm->count > 0)
        return npm;
    error_set("@npm: `npm config list --long` named no registry; install npm outside the "
              "workspace, or allow the registry by its name");
    return NULL;
}
