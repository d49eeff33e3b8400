/* See parse.h. No byte of a request is read before the filter is on. */
#include "parse.h"
#include "platform/filter/host_calls.h"
#include "wire/helper_channel.h"

#include <jansson.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static int confine(void)
{
    /* Each of these asks the host for random bytes, the first time. */
    json_object_seed(0);
    allocate(1, 1);
    struct rlimit memory;
    if (getrlimit(RLIMIT_AS, &memory) < 0)
        return -1;
    memory.rlim_cur = memory.rlim_max = MIN(memory.rlim_cur, PARSE_MEMORY_BYTES_MAX);
    if (setrlimit(RLIMIT_AS, &memory) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &host_filter_parser);
}

static void answer(struct reply reply)
{
    transmit(&(uint32_t){(uint32_t)reply.length}, sizeof(uint32_t));
    transmit(reply.bytes, reply.length);
    allocations_release();
}

int main(void)
{
    if (isatty(CHANNEL)) {
        fputs("interpose-parse is started by interpose, not by hand\n", stderr);
        return EXIT_FAILURE;
    }
    if (confine() < 0) {
        answer(reply_refusing(
            0, text_format("its parser cannot be confined: %m; see interpose doctor")));
        return EXIT_FAILURE;
    }
    answer(reply_to(PARSE_JSON, "", 0));
    for (;;) {
        struct parse_request request;
        receive(&request, sizeof(request));
        char *text = allocate((size_t)request.length + 1, 1);
        receive(text, request.length);
        answer(reply_to(request.format, text, request.length));
    }
}
