#include "hooks.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_SHOWN 1024

int input_file(const char *text)
{
    int file = memfd_create("text", MFD_CLOEXEC);
    if (file < 0 || pwrite(file, text, strlen(text), 0) != (ssize_t)strlen(text))
        fail("cannot make a file in memory: %m");
    return file;
}

static _Noreturn void become(const char *path, const char *const *arguments,
                             const char *const *environment, int input, int output)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0)
        execve(path, (char *const *)arguments, (char *const *)environment);
    dprintf(output, "%m");
    _exit(EXIT_NOT_FOUND);
}

static int await_end(pid_t child, int seconds)
{
    struct pollfd ended = {(int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0};
    if (ended.fd < 0)
        return error_set("cannot wait for it: %m");
    bool in_time = poll(&ended, 1, seconds ? seconds * 1000 : -1) != 0;
    close(ended.fd);
    return in_time ? 0 : error_set("it was still running after %d s", seconds);
}

int program_await(pid_t child, int seconds)
{
    int result = await_end(child, seconds);
    if (result < 0)
        kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    if (result < 0)
        return -1;
    if (WIFSIGNALED(status))
        return error_set("signal %d", WTERMSIG(status));
    return status ? error_set("status %d", WEXITSTATUS(status)) : 0;
}

static int program_run(const char *path, const char *const *arguments,
                       const char *const *environment, const char *input, int seconds)
{
    signal(SIGCHLD, SIG_DFL);
    int source = input_file(input);
    int output = input_file("");
    pid_t child = fork();
    if (child == 0)
        become(path, arguments, environment, source, output);
    int result = child < 0 ? error_set_errno("start", path) : program_await(child, seconds);
    char said[OUTPUT_SHOWN] = "";
    ssize_t length = pread(output, said, sizeof(said) - 1, 0);
    close(source);
    close(output);
    if (result < 0 && length > 0)
        return error_set("%s: %s", error_message(), text_trim(said));
    return result;
}

struct hook hook_parse(struct field field)
{
    struct hook hook = {
        .path = field_text(field_at(field, "path"), NULL),
        .arguments = field_texts(field_at(field, "args")),
        .environment = field_texts(field_at(field, "env")),
        .seconds = (int)field_integer(field_at(field, "timeout"), 0, 1, INT_MAX / 1000),
    };
    if (hook.path[0] != '/')
        field_fail(field_at(field, "path"), "must be absolute");
    if (hook.arguments.count == 0)
        strings_add(&hook.arguments, hook.path);
    return hook;
}

void hooks_check(struct field config)
{
    FIELD_FOR_EACH_MEMBER(kind, field_at(config, "hooks")) {
        FIELD_FOR_EACH(field, field_at(config, text_format("hooks.%s", kind.value->key)))
            hook_parse(field);
    }
}

static void run_all(const struct container *container, const char *kind, enum status status,
                    bool lenient)
{
    FIELD_FOR_EACH(field, field_at(container->config, text_format("hooks.%s", kind))) {
        struct hook hook = hook_parse(field);
        /* As under runc, a hook with no variables of its own gets ours. */
        const char *const *environment =
            hook.environment.count ? hook.environment.items : (const char *const *)environ;
        if (program_run(hook.path, hook.arguments.items, environment,
                        container_json(container, status), hook.seconds) < 0)
            (lenient ? notice : fail)("the %s hook %s failed: %s", kind, hook.path,
                                      error_message());
    }
}

void hooks_run(const struct container *container, const char *kind, enum status status)
{
    run_all(container, kind, status, false);
}

void hooks_run_leniently(const struct container *container, const char *kind, enum status status)
{
    run_all(container, kind, status, true);
}
