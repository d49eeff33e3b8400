/* interpose trace. The fast paths are off, so that every call comes to the sentry as it was made.
 */
#include "wire/trace.h"

#include "command.h"
#include "sentry/host/run/sandbox.h"
#include "sentry/host/run/stall.h"
#include "sentry/host/trace/trace_output.h"

#include <asm/unistd.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Woverride-init"
static const char *const call_names[TRACE_NUMBERS] = {
#include "sentry/syscall_names.inc"
/* The table also has the calls that are newer than this system's headers. */
#define SYSCALL(name, ...) [__NR_##name] = #name,
#include "sentry/syscalls/table/all.inc"
};

static const struct {
    const char *name;
    const char *patterns;
} classes[] = {
    {"%file", "open openat* creat *access* stat lstat newfstatat statx statfs execve* ch[dmor]* "
              "fchmodat* fchownat lchown getcwd *link *linkat mkdir* mknod* rmdir rename* truncate "
              "utime* futimesat [glrs][eigls][stre]*xattr inotify_add_watch *mount*"},
    {"%process", "*fork clone* execve* exit* wait* *kill pidfd_* rt_*sigqueueinfo"},
    {"%network", "socket* bind connect listen accept* shutdown send[tm]* recv* ?etsockopt "
                 "getsockname getpeername"},
    {"%signal", "rt_* sigaltstack signalfd* *kill pause pidfd_send_signal"},
    {"%memory", "brk mmap munmap mremap mprotect madvise mincore msync m*lock* shmat shmdt"},
};

static _Noreturn void refuse_name(const char *word)
{
    struct strings known = {0};
    for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
        strings_add(&known, classes[i].name);
    const char *all_classes = strings_join(&known, ", ");
    for (size_t number = 0; number < TRACE_NUMBERS; number++) {
        if (call_names[number])
            strings_add(&known, call_names[number]);
    }
    const char *likely = text_suggest(word, &known);
    if (likely)
        fail("-e: there is no call %s; did you mean %s?", text_quote(word), likely);
    fail("-e: there is no call %s; give names, patterns or one of %s", text_quote(word),
         all_classes);
}

static void select_calls(const char *word, bool selected[TRACE_NUMBERS])
{
    struct strings patterns = {0};
    for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
        if (text_equal(word + (*word == '%'), classes[i].name + 1))
            patterns = strings_split(classes[i].patterns, ' ');
    }
    strings_add(&patterns, text_equal(word, "all") ? "*" : word);
    bool found = false;
    for (size_t number = 0; number < TRACE_NUMBERS; number++) {
        for (size_t i = 0; call_names[number] && i < patterns.count; i++) {
            if (fnmatch(patterns.items[i], call_names[number], 0) == 0)
                found = selected[number] = true;
        }
    }
    if (!found)
        refuse_name(word);
}

static void describe_selection(const struct settings *settings, struct launch_builder *records)
{
    bool wanted[TRACE_NUMBERS] = {0};
    bool unwanted[TRACE_NUMBERS] = {0};
    bool all = true;
    SETTINGS_FOR_EACH(setting, settings, OPTION_CALLS) {
        const char *list = text_after(setting->text, "trace=");
        list = list ? list : setting->text;
        bool negated = *list == '!';
        all &= negated;
        struct strings words = strings_split(list + negated, ',');
        if (words.count == 0)
            fail("-e needs the names of calls: -e openat,connect");
        for (size_t i = 0; i < words.count; i++)
            select_calls(text_trim(words.items[i]), negated ? unwanted : wanted);
    }
    LAUNCH_ADD(records, "trace", all ? "all" : "none");
    for (size_t number = 0; number < TRACE_NUMBERS; number++) {
        if (all ? unwanted[number] : wanted[number] && !unwanted[number])
            LAUNCH_ADD(records, "trace-call", text_format("%zu", number));
    }
}

/* A stream of its own, since standard error has no buffer. A trace holds what the guest read. */
static FILE *open_output(const char *path)
{
    int descriptor = path ? file_open_log(path, O_TRUNC) : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0 && errno == ELOOP)
        fail("%s; give -o the file itself", error_message());
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file)
        fail("cannot write the trace to %s: %m", path ? path : "standard error");
    stall_watch(descriptor);
    return file;
}

int command_trace(struct settings *settings)
{
    bool only_counts = settings_has(settings, OPTION_COUNT);
    if (settings->operands.count == 0)
        fail("trace needs a command: interpose trace [OPTIONS] -- COMMAND [ARG...]");
    if (only_counts && settings_has(settings, OPTION_STACK))
        fail("-c prints no calls, so it cannot go with --stack");
    struct launch_builder records = {0};
    describe_selection(settings, &records);
    LAUNCH_ADD(&records, "option", "no-shortcuts");
    LAUNCH_ADD(&records, "option", "no-patching");
    LAUNCH_ADD(&records, "option", "backtraces");
    if (only_counts)
        LAUNCH_ADD(&records, "option", "trace-counts");
    if (settings_has(settings, OPTION_STACK))
        LAUNCH_ADD(&records, "option", "trace-stacks");

    struct plan plan = plan_make(settings);
    const char *path = settings_text(settings, OPTION_OUTPUT, NULL);
    FILE *file = open_output(path);
    trace_output_start(file, settings_has(settings, OPTION_JSON) ? TRACE_AS_JSON : TRACE_AS_TEXT,
                       only_counts);
    int status = sandbox_run(&plan, &records).status;
    trace_output_finish();
    bool cut_short = ferror(file);
    if ((fclose(file) != 0 || cut_short) && path)
        fail("cannot write all of the trace to %s; is the disk full?", path);
    return status;
}
