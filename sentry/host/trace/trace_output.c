/* See trace_output.h. There may be millions of events, so none of them keeps any memory. */
#include "trace_output.h"

#include "unwinder.h"
#include "wire/trace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAULT_FRAMES_SHOWN 8
#define ERRNO_MAX 4095
#define FIRST_RESTART_ERRNO 512
#define NAME_BYTES 40

struct count {
    char name[NAME_BYTES];
    uint64_t calls, errors, nanoseconds;
};

static struct {
    FILE *file;
    enum trace_format format;
    const char *line_end;
    struct count *counts; /* by number, or NULL */
    struct control_message fault;
    char *fault_stack;
} output;

void trace_output_start(FILE *file, enum trace_format format, bool only_counts)
{
    output.file = file;
    output.format = format;
    /* The terminal is raw while a guest reads from it. */
    output.line_end = isatty(fileno(file)) ? "\r\n" : "\n";
    output.counts = only_counts ? allocate(TRACE_NUMBERS, sizeof(*output.counts)) : NULL;
}

static double seconds(int64_t nanoseconds)
{
    return (double)nanoseconds / NANOSECONDS_PER_SECOND;
}

static bool is_error(int64_t result)
{
    return result < 0 && result >= -ERRNO_MAX;
}

static const char *error_name(int64_t result)
{
    static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND"};
    uint64_t restart = -result - FIRST_RESTART_ERRNO;
    const char *name =
        restart < ARRAY_SIZE(restarts) ? restarts[restart] : strerrorname_np(-result);
    return name ? name : "E?";
}

/* Valid until the next call. */
static const char *signal_name(int64_t signal)
{
    static char name[NAME_BYTES];
    const char *known = signal > 0 && signal < NSIG ? sigabbrev_np((int)signal) : NULL;
    if (known)
        snprintf(name, sizeof(name), "SIG%s", known);
    else
        snprintf(name, sizeof(name), "SIG%ld", signal);
    return name;
}

/* Prints the parts of a text, which a separator divides or ends, each between before and after. */
static void print_parts(const char *text, char separator, const char *before, const char *after,
                        const char *between)
{
    for (const char *at = text; *at; at += *at == separator) {
        fprintf(output.file, "%s%s", at == text ? "" : between, before);
        for (; *at && *at != separator; at++) {
            if (output.format == TRACE_AS_JSON && (*at == '"' || *at == '\\'))
                putc('\\', output.file);
            putc(*at, output.file);
        }
        fputs(after, output.file);
    }
}

static void print_result(const int64_t *values)
{
    int64_t result = values[TRACE_RESULT];
    int64_t number = values[TRACE_NUMBER];
    if (is_error(result) && -result >= FIRST_RESTART_ERRNO)
        fprintf(output.file, "? %s (a signal came)", error_name(result));
    else if (is_error(result))
        fprintf(output.file, "-1 %s (%s)", error_name(result), strerror((int)-result));
    else if (number == SYS_mmap || number == SYS_mremap || number == SYS_brk || number == SYS_shmat)
        fprintf(output.file, "%#lx", result);
    else
        fprintf(output.file, "%ld", result);
    fprintf(output.file, " <%.6f>", seconds(values[TRACE_DURATION]));
}

static void print_text(const int64_t *values, const char *name, const char *arguments,
                       const char *stack)
{
    int64_t event = values[TRACE_EVENT];
    int status = (int)values[TRACE_RESULT];
    fprintf(output.file, "[pid %5ld] ", values[TRACE_TID]);
    if (event == TRACE_SIGNAL) {
        fprintf(output.file, "--- %s %s ---", signal_name(values[TRACE_NUMBER]), name);
    } else if (event == TRACE_FAULT) {
        fprintf(output.file, "--- %s dies of %s at address 0x%lx ---", name,
                signal_name(values[TRACE_NUMBER]), values[TRACE_RESULT]);
    } else if (event == TRACE_EXIT && WIFSIGNALED(status)) {
        fprintf(output.file, "+++ killed by %s +++", signal_name(WTERMSIG(status)));
    } else if (event == TRACE_EXIT) {
        fprintf(output.file, "+++ exited with %d +++", WEXITSTATUS(status));
    } else {
        fprintf(output.file, "%s%s(", event == TRACE_RESUMED ? "<... resumed> " : "", name);
        print_parts(arguments, TRACE_SEPARATOR, "", "", ", ");
        fputs(event == TRACE_UNFINISHED ? " <unfinished ...>" : ") = ", output.file);
        if (event == TRACE_NO_RETURN)
            fputs("?", output.file);
        else if (event != TRACE_UNFINISHED)
            print_result(values);
    }
    fputs(output.line_end, output.file);
    print_parts(stack, '\n', " > ", output.line_end, "");
}

static void print_json_call(const int64_t *values, const char *name, const char *arguments)
{
    int64_t result = values[TRACE_RESULT];
    print_parts(name, '\n', ", \"call\": \"", "\"", "");
    fprintf(output.file, ", \"number\": %ld, \"arguments\": [", values[TRACE_NUMBER]);
    print_parts(arguments, TRACE_SEPARATOR, "\"", "\"", ", ");
    fputs("]", output.file);
    if (values[TRACE_EVENT] == TRACE_UNFINISHED || values[TRACE_EVENT] == TRACE_NO_RETURN)
        return;
    fprintf(output.file, ", \"result\": %ld, \"seconds\": %.6f", is_error(result) ? -1 : result,
            seconds(values[TRACE_DURATION]));
    if (is_error(result))
        fprintf(output.file, ", \"error\": \"%s\"", error_name(result));
}

static void print_json(const int64_t *values, const char *name, const char *arguments,
                       const char *stack)
{
    static const char *const events[] = {
        [TRACE_CALL] = "call",      [TRACE_UNFINISHED] = "unfinished", [TRACE_RESUMED] = "call",
        [TRACE_NO_RETURN] = "call", [TRACE_SIGNAL] = "signal",         [TRACE_FAULT] = "fault",
        [TRACE_EXIT] = "exit",
    };
    int64_t event = values[TRACE_EVENT];
    int status = (int)values[TRACE_RESULT];
    fprintf(output.file, "{\"event\": \"%s\", \"time\": %.6f, \"pid\": %ld, \"tid\": %ld",
            events[event], seconds(values[TRACE_TIME]), values[TRACE_PID], values[TRACE_TID]);
    if (event == TRACE_SIGNAL || event == TRACE_FAULT) {
        fprintf(output.file, ", \"signal\": \"%s\"", signal_name(values[TRACE_NUMBER]));
        print_parts(name, '\n', event == TRACE_SIGNAL ? ", \"info\": \"" : ", \"name\": \"", "\"",
                    "");
    } else if (event == TRACE_EXIT && WIFSIGNALED(status)) {
        fprintf(output.file, ", \"signal\": \"%s\"", signal_name(WTERMSIG(status)));
    } else if (event == TRACE_EXIT) {
        fprintf(output.file, ", \"status\": %d", WEXITSTATUS(status));
    } else {
        print_json_call(values, name, arguments);
    }
    if (*stack) {
        fputs(", \"stack\": [", output.file);
        print_parts(stack, '\n', "\"", "\"", ", ");
        fputs("]", output.file);
    }
    fprintf(output.file, "}%s", output.line_end);
}

static void count_call(const int64_t *values, const char *name)
{
    uint64_t number = MIN((uint64_t)values[TRACE_NUMBER], TRACE_NUMBERS - 1);
    struct count *count = &output.counts[number];
    if (count->calls++ == 0)
        snprintf(count->name, sizeof(count->name), "%.*s", NAME_BYTES - 1,
                 number == TRACE_NUMBERS - 1 ? "others" : name);
    count->errors += is_error(values[TRACE_RESULT]);
    count->nanoseconds += values[TRACE_DURATION];
}

void trace_output_take(struct control_message *message)
{
    uint64_t event = message->values[TRACE_EVENT];
    if (event > TRACE_EXIT)
        return;
    trace_make_printable(message->text, event == TRACE_FAULT ? 0 : TRACE_SEPARATOR);
    char *stack = unwinder_claim(message->values[TRACE_TID]);
    if (event == TRACE_FAULT && (!output.file || output.counts)) {
        free(output.fault_stack);
        output.fault = *message;
        output.fault_stack = stack;
        return;
    }
    char *arguments = strchrnul(message->text, TRACE_SEPARATOR);
    if (*arguments)
        *arguments++ = '\0';
    if (output.counts) {
        count_call(message->values, message->text);
    } else if (output.file) {
        (output.format == TRACE_AS_JSON ? print_json : print_text)(message->values, message->text,
                                                                   arguments, stack ? stack : "");
        fflush(output.file);
    }
    free(stack);
}

static int compare_counts(const void *left, const void *right)
{
    const struct count *one = left;
    const struct count *other = right;
    if (one->nanoseconds != other->nanoseconds)
        return one->nanoseconds < other->nanoseconds ? 1 : -1;
    return strcmp(one->name, other->name);
}

static void print_count(const struct count *count, uint64_t all_nanoseconds)
{
    if (output.format == TRACE_AS_JSON)
        fprintf(output.file, "{\"call\": %s, \"calls\": %lu, \"errors\": %lu, \"seconds\": %.6f}\n",
                text_json(count->name), count->calls, count->errors, seconds(count->nanoseconds));
    else
        fprintf(output.file, "%6.2f %11.6f %11lu %9lu %9lu %s\n",
                100.0 * (double)count->nanoseconds / (double)MAX(all_nanoseconds, 1),
                seconds(count->nanoseconds), count->nanoseconds / 1000 / MAX(count->calls, 1),
                count->calls, count->errors, count->name);
}

void trace_output_finish(void)
{
    if (!output.counts)
        return;
    qsort(output.counts, TRACE_NUMBERS, sizeof(*output.counts), compare_counts);
    struct count total = {.name = "total"};
    for (const struct count *count = output.counts; count < output.counts + TRACE_NUMBERS;
         count++) {
        total.calls += count->calls;
        total.errors += count->errors;
        total.nanoseconds += count->nanoseconds;
    }
    if (output.format == TRACE_AS_TEXT)
        fputs("% time     seconds  usecs/call     calls    errors syscall\n", output.file);
    for (const struct count *count = output.counts; count < output.counts + TRACE_NUMBERS;
         count++) {
        if (count->calls)
            print_count(count, total.nanoseconds);
    }
    if (output.format == TRACE_AS_TEXT)
        print_count(&total, total.nanoseconds);
}

void trace_output_summarize_fault(void)
{
    const int64_t *values = output.fault.values;
    if (values[TRACE_EVENT] != TRACE_FAULT)
        return;
    notice("%.16s (pid %ld) died of %s at address 0x%lx", output.fault.text, values[TRACE_PID],
           signal_name(values[TRACE_NUMBER]), values[TRACE_RESULT]);
    struct strings frames = strings_split(output.fault_stack ? output.fault_stack : "", '\n');
    for (size_t i = 0; i < MIN(frames.count, FAULT_FRAMES_SHOWN); i++)
        notice("  %s", frames.items[i]);
}
