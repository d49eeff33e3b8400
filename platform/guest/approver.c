/*
 * The host thread that answers the guests' seccomp notifications.
 *
 * It judges registers only, which the guest cannot change while it waits, and it knows the caller
 * by the tid that the host kernel gives. It approves what the sentry has just ordered, and refuses
 * everything else.
 */
#include "exchange.h"
#include "platform/host_call.h"
#include "platform/sched/scheduler.h"

#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>

/* Linux 6.6: wake the other side on the same CPU. */
#define NOTIFY_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIFY_SYNC_WAKE_UP 1

enum verdict {
    REFUSE,
    APPROVE,
    LEND
};

static int listener = -1;

static bool is_lend_request(const struct seccomp_data *call)
{
    return call->nr == __NR_close && (int)call->args[0] == LEND_REQUEST;
}

static bool matches(const struct approval *approval, const struct seccomp_data *call)
{
    const uint64_t *ordered = approval->step.arguments;
    if (approval->step.number != call->nr)
        return false;
    if (call->nr == __NR_clone)
        return !approval->used && ordered[0] == call->args[0];
    size_t compared = is_lend_request(call) ? 2 : 6;
    return memcmp(ordered, call->args, compared * sizeof(*ordered)) == 0;
}

/* *lent is a duplicate, because the original may be closed once the kernel lock is free. */
static enum verdict judge(const struct seccomp_notif *request, int *lent)
{
    const struct seccomp_data *call = &request->data;
    struct thread *thread = thread_of_tid(request->pid);
    if (!thread && is_lend_request(call))
        thread = space_claim(call->args[2], request->pid);
    if (!thread)
        return REFUSE;
    /* These come here only under --strict, and their pins leave nothing to judge. */
    if (call->nr == __NR_arch_prctl || (call->nr == __NR_close && !is_lend_request(call)))
        return APPROVE;

    for (size_t i = 0; i < thread->approval_count; i++) {
        struct approval *approval = &thread->approvals[i];
        if (!matches(approval, call))
            continue;
        approval->used = true;
        if (!is_lend_request(call))
            return APPROVE;
        *lent = host_control(approval->lend, F_DUPFD_CLOEXEC, 0);
        return *lent < 0 ? REFUSE : LEND;
    }
    return REFUSE;
}

static bool lend(const struct seccomp_notif *request, int descriptor)
{
    struct seccomp_notif_addfd loan = {
        .id = request->id,
        .flags = SECCOMP_ADDFD_FLAG_SETFD | SECCOMP_ADDFD_FLAG_SEND,
        .srcfd = descriptor,
        .newfd = request->data.args[1],
    };
    long result = HOST(ioctl, listener, SECCOMP_IOCTL_NOTIF_ADDFD, &loan);
    host_close(descriptor);
    return result >= 0;
}

static void approve_forever(UNUSED void *argument)
{
    for (;;) {
        struct seccomp_notif request = {0};
        if (HOST(ioctl, listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
            continue;
        int lent = -1;
        kernel_lock();
        enum verdict verdict = judge(&request, &lent);
        kernel_unlock();
        if (verdict == LEND && lend(&request, lent))
            continue;

        struct seccomp_notif_resp response = {.id = request.id};
        if (verdict == APPROVE)
            response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        else
            response.error = -EPERM;
        HOST(ioctl, listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
    }
}

void approver_start(int descriptor)
{
    listener = descriptor;
    HOST(ioctl, listener, NOTIFY_SET_FLAGS, NOTIFY_SYNC_WAKE_UP);
    scheduler_spawn(approve_forever, NULL, NULL);
}
