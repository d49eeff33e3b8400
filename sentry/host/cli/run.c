/* interpose run. */
#include "command.h"
#include "sentry/host/run/sandbox.h"

int command_run(struct settings *settings)
{
    if (settings->operands.count == 0)
        fail("run needs a command: interpose run [OPTIONS] -- COMMAND [ARG...]");
    struct plan plan = plan_make(settings);
    struct launch_builder records = {0};
    return sandbox_run(&plan, &records).status;
}
