/* From the command line to everything that decides what a guest can see. */
#include "environment.h"
#include "sandbox.h"

struct plan plan_make(struct settings *settings)
{
    struct plan plan = {.settings = settings, .workspace = allocate(1, sizeof(*plan.workspace))};
    *plan.workspace = workspace_find(settings);
    plan.view = view_build(plan.settings, plan.workspace);
    plan.masks = masks_build(plan.settings, &plan.view);
    plan.environment = environment_build(plan.settings, &plan.view);
    return plan;
}
