/* See filter.h. No byte of a request is read before the process is confined, as the parser is. */
#include "filter.h"
#include "platform/filter/host_calls.h"
#include "wire/helper_channel.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(void)
{
    static struct filter filter;
    static uint8_t bytes[FILTER_REQUEST_MAX];
    if (isatty(CHANNEL)) {
        fputs("interpose-terminal is started by interpose, not by hand\n", stderr);
        return EXIT_FAILURE;
    }
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &host_filter_parser) < 0)
        return EXIT_FAILURE;
    for (;;) {
        struct filter_header request;
        receive(&request, sizeof(request));
        if (request.length > sizeof(bytes))
            _exit(EXIT_FAILURE);
        receive(bytes, request.length);
        filter_run(&filter, request.flags, bytes, request.length);
        transmit(&filter.reply, sizeof(filter.reply));
        transmit(filter.shown, filter.reply.length);
    }
}
