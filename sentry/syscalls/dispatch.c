#include "dispatch.h"

#include "kernel/report.h"
#include "sentry/kernel/task/task.h"

#include <asm/unistd.h>

struct row {
    syscall_handler *handler;
    uint16_t arguments[6];
    const char *name;
};

#define SYSCALL(name, support, missing, ...) [__NR_##name] = {sys_##name, {__VA_ARGS__}, #name},
static const struct row rows[SYSCALL_NUMBERS] = {
#include "sentry/syscalls/table/all.inc"
};
#undef SYSCALL

static const char names[SYSCALL_NUMBERS][32] = {
#include "syscall_names.inc"
};

long syscall_dispatch(const struct syscall *call)
{
    bool in_range = call->number >= 0 && call->number < SYSCALL_NUMBERS;
    if (in_range && rows[call->number].handler)
        return rows[call->number].handler(call);
    if (in_range && names[call->number][0])
        report_unsupported("%s", names[call->number]);
    else
        report_unsupported("syscall %ld", call->number);
    return -ENOSYS;
}

const char *syscall_name(long number)
{
    if (number < 0 || number >= SYSCALL_NUMBERS)
        return NULL;
    return names[number][0] ? names[number] : rows[number].name;
}

unsigned syscall_argument_kind(long number, size_t index)
{
    bool has_row = number >= 0 && number < SYSCALL_NUMBERS && rows[number].handler;
    return has_row ? rows[number].arguments[index] : ARG_HEX;
}

static uint16_t what_to_send(unsigned kind)
{
    switch (kind) {
    case ARG_STRING:
        return AHEAD_STRING;
    case ARG_STRINGS:
        return AHEAD_STRINGS;
    case ARG_IN_BYTES:
        return AHEAD_BYTES;
    case ARG_IN_VECTORS:
        return AHEAD_VECTORS;
    case ARG_POLLS:
        return AHEAD_WORDS;
    default:
        return kind > ARG_IN_FIXED ? kind - ARG_IN_FIXED : 0;
    }
}

void syscall_publish(struct published *published)
{
    for (size_t number = 0; number < SYSCALL_NUMBERS; number++) {
        for (size_t i = 0; i < 6; i++)
            published->send_ahead[number][i] = what_to_send(rows[number].arguments[i]);
    }
}

int64_t syscall_deadline(int64_t duration)
{
    struct task *task = task_current();
    if (!task->call_is_restart)
        task->call_deadline = deadline_after(duration);
    return task->call_deadline;
}
