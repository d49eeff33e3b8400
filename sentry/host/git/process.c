/* See process.h. Input and output go through memory files, so neither side waits for the other. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_BYTES_MAX (2 * GIB)
#define COMPLAINT_BYTES_SHOWN 400

static const char *distrusted;
static const char *program;
static bool is_inside;

void git_distrust(const char *directory)
{
    distrusted = directory;
}

void git_use_inside(const char *path)
{
    program = path;
    is_inside = true;
}

static struct strings appended(const struct strings *list, const char *item)
{
    struct strings copy = {0};
    strings_extend(&copy, list);
    strings_add(&copy, item);
    return copy;
}

struct git git_with_variable(const struct git *git, const char *name, const char *value)
{
    struct git copy = *git;
    copy.variables = appended(&git->variables, text_format("%s=%s", name, value));
    return copy;
}

struct git git_with_setting(const struct git *git, const char *key, const char *value)
{
    struct git copy = *git;
    copy.settings = appended(&git->settings, key);
    strings_add(&copy.settings, value);
    return copy;
}

struct git git_with_objects(const struct git *git, const char *own, const char *other)
{
    struct git copy = git_with_variable(git, "GIT_OBJECT_DIRECTORY", own);
    return git_with_variable(&copy, "GIT_ALTERNATE_OBJECT_DIRECTORIES", git_quote(other));
}

const char *git_quote(const char *text)
{
    char *quoted = allocate(strlen(text) + 1, 2);
    for (char *end = quoted; *text; text++) {
        if (strchr("\"\\\n", *text))
            *end++ = '\\';
        *end++ = *text == '\n' ? 'n' : *text;
    }
    return text_format("\"%s\"", quoted);
}

/* Those that choose the user's own settings and name. The others would redirect git. */
static bool is_inherited(const char *variable)
{
    static const char *const kept[] = {
        "GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM=", "GIT_COMMITTER_"};
    for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
        if (text_after(variable, kept[i]))
            return true;
    }
    return !text_after(variable, "GIT_") && !text_after(variable, "LC_ALL=");
}

static struct strings environment_for(const struct git *git)
{
    static const char *const always[] = {"LC_ALL=C",
                                         "GIT_NO_REPLACE_OBJECTS=1",
                                         "GIT_GRAFT_FILE=",
                                         "GIT_NO_LAZY_FETCH=1",
                                         "GIT_ALLOW_PROTOCOL=",
                                         "GIT_OPTIONAL_LOCKS=0"};
    struct strings variables = {0};
    for (size_t i = git->variables.count; i-- > 0;)
        strings_add(&variables, git->variables.items[i]);
    for (size_t i = 0; i < ARRAY_SIZE(always); i++)
        strings_add(&variables, always[i]);
    for (char **variable = environ; *variable; variable++) {
        if (is_inherited(*variable))
            strings_add(&variables, *variable);
    }
    if (git->directory)
        strings_add(&variables, text_format("GIT_DIR=%s", git->directory));
    if (git->directory && git->work_tree)
        strings_add(&variables, text_format("GIT_WORK_TREE=%s", git->work_tree));

    struct git quiet = git_with_setting(git, "core.hooksPath", "/dev/null");
    quiet = git_with_setting(&quiet, "core.fsmonitor", "false");
    /* By default git syncs neither refs nor the index. */
    quiet = git_with_setting(&quiet, "core.fsync", "all");
    strings_add(&variables, text_format("GIT_CONFIG_COUNT=%zu", quiet.settings.count / 2));
    for (size_t i = 0; i < quiet.settings.count; i++)
        strings_add(&variables, text_format("GIT_CONFIG_%s_%zu=%s", i % 2 ? "VALUE" : "KEY", i / 2,
                                            quiet.settings.items[i]));
    return variables;
}

/* The child never returns, so ASan's marks on its stack would be there for the next one. */
#define ON_BORROWED_STACK __attribute__((no_sanitize_address))
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)
#define REFUSE(number, error) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), ANSWER(SECCOMP_RET_ERRNO | (error))

/* This binds an honest git that hostile settings steer, so it need not list what is allowed. */
ON_BORROWED_STACK static bool forbid_processes_and_sockets(void)
{
    struct sock_filter rows[] = {
        LOAD(nr),
#ifdef SYS_fork
        REFUSE(SYS_fork, EPERM),
        REFUSE(SYS_vfork, EPERM),
#endif
        REFUSE(SYS_socket, EPERM),
        REFUSE(SYS_clone3, ENOSYS), /* its flags cannot be seen; libc then uses clone */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
        LOAD(args[0]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0),
        ANSWER(SECCOMP_RET_ERRNO | EPERM),
        ANSWER(SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {ARRAY_SIZE(rows), rows};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

struct invocation {
    const char *program;
    const char *directory;
    struct strings words;
    struct strings environment;
    int streams[3];
    bool confined;
    int error; /* why it did not start */
};

ON_BORROWED_STACK static int become_git(void *context)
{
    struct invocation *run = context;
    sigset_t none;
    sigemptyset(&none);
    bool ready = sigprocmask(SIG_SETMASK, &none, NULL) == 0 && chdir(run->directory) == 0 &&
                 prctl(PR_SET_PDEATHSIG, SIGTERM) == 0;
    for (int number = 0; ready && number < (int)ARRAY_SIZE(run->streams); number++)
        ready = dup2(run->streams[number], number) == number;
    if (ready && (!run->confined || forbid_processes_and_sockets()))
        execve(run->program, (char *const *)run->words.items,
               (char *const *)run->environment.items);
    run->error = errno;
    return EXIT_NOT_FOUND;
}

/* Returns the wait status. The child borrows our memory, which may be large, until it execs. */
static int invoke(struct invocation *run)
{
    static _Alignas(max_align_t) char stack[64 * KIB];
    pid_t child = clone(become_git, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, run);
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_set_errno("run", run->program);
    errno = run->error;
    return run->error ? error_set_errno(text_format("run %s in", run->program), run->directory)
                      : status;
}

static int memory_file(const char *bytes, size_t length)
{
    int file = memfd_create("git", MFD_CLOEXEC);
    if (file < 0 || (length && pwrite(file, bytes, length, 0) != (ssize_t)length))
        fail("cannot hold git's input and output in memory: %m");
    return file;
}

static char *read_back(int file, size_t *length)
{
    char *bytes = lseek(file, 0, SEEK_SET) == 0
                      ? file_load_descriptor(file, "git's output", OUTPUT_BYTES_MAX, length)
                      : NULL;
    if (!bytes)
        error_set_errno("read the output of", "git");
    return bytes;
}

static struct git_output *conclude(const struct invocation *run, const struct git_call *call,
                                   int status)
{
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (code != 0 && !(code == 1 && call->one_is_an_answer)) {
        const char *said = read_back(run->streams[STDERR_FILENO], NULL);
        struct strings lines = strings_split(said ? said : "", '\n');
        error_set("git %s: %.*s", call->words[0], COMPLAINT_BYTES_SHOWN,
                  lines.count ? strings_join(&lines, "; ") : "it failed, and gave no reason");
        return NULL;
    }
    struct git_output *output = allocate(1, sizeof(*output));
    output->status = code;
    output->bytes = call->output_file > 0 ? allocate(1, 1)
                                          : read_back(run->streams[STDOUT_FILENO], &output->length);
    return output->bytes ? output : NULL;
}

static struct git_output *call_program(struct invocation run, const struct git_call *call)
{
    strings_add(&run.words, "git");
    for (const char *const *word = call->words; *word; word++)
        strings_add(&run.words, *word);
    size_t length = call->input && !call->input_length ? strlen(call->input) : call->input_length;
    const int given[] = {call->input_file, call->output_file, 0};
    for (size_t i = 0; i < ARRAY_SIZE(given); i++)
        run.streams[i] = given[i] > 0 ? given[i] : memory_file(call->input, i ? 0 : length);
    int status = invoke(&run);
    struct git_output *output = status < 0 ? NULL : conclude(&run, call, status);
    for (size_t i = 0; i < ARRAY_SIZE(given); i++) {
        if (given[i] <= 0)
            close(run.streams[i]);
    }
    return output;
}

static const char *find_on_path(void)
{
    const char *search = getenv("PATH");
    struct strings directories = strings_split(search ? search : "/usr/bin:/bin", ':');
    for (size_t i = 0; i < directories.count; i++) {
        const char *path = path_join(directories.items[i], "git");
        const char *real = path[0] == '/' && access(path, X_OK) == 0 ? path_real(path) : NULL;
        if (real && !path_is_directory(real) &&
            !(distrusted && (path_is_within(path, distrusted) || path_is_within(real, distrusted))))
            return path;
    }
    error_set("git is not on PATH, and a repository needs it; install git");
    return NULL;
}

/* What is on PATH may be a script or a shim, which could not work under the filter. */
const char *git_program(void)
{
    const char *found = program ? NULL : find_on_path();
    if (!found)
        return program;
    struct invocation run = {found, "/", .environment = environment_for(&(struct git){0})};
    const struct git_output *output =
        call_program(run, &(struct git_call){.words = GIT_WORDS("--exec-path")});
    const char *real = output ? path_join(text_trim(output->bytes), "git") : found;
    program = access(real, X_OK) == 0 ? real : found;
    return program;
}

struct git_output *git_call(const struct git *git, const struct git_call *call)
{
    if (!git_program())
        return NULL;
    struct invocation run = {program, git->work_tree ? git->work_tree : "/",
                             .environment = environment_for(git), .confined = !is_inside};
    return call_program(run, call);
}

struct git_output *git_feed(const struct git *git, const struct strings *items, char terminator,
                            struct git_call call)
{
    call.input = strings_pack(items, terminator, &call.input_length);
    return git_call(git, &call);
}

struct strings git_output_split(struct git_output *output, char terminator)
{
    struct strings items = {0};
    for (char *at = output->bytes, *end = at + output->length; at < end;) {
        char *stop = memchr(at, terminator, end - at);
        strings_add(&items, at);
        if (!stop)
            break;
        *stop = '\0';
        at = stop + 1;
    }
    return items;
}

int git_disable_drivers(struct git *git)
{
    struct git_output *output =
        GIT_ASK(git, "config", "-z", "--name-only", "--get-regexp", "^(filter|hook)\\..*\\.");
    if (!output)
        return -1;
    struct strings keys = git_output_split(output, '\0');
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        if (text_after(key, "filter."))
            *git = git_with_setting(git, key, ""); /* no command, and for "required" false */
        else
            *git = git_with_setting(
                git, text_format("%.*s.enabled", (int)(strrchr(key, '.') - key), key), "false");
    }
    return 0;
}
