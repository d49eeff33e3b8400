/* interpose audit. With no file to read it starts a sandbox, and reports what it finds there. */
#include "sentry/host/audit/audit.h"

#include "command.h"

static void audit_walls(struct audit *audit, const struct plan *plan,
                        const struct inspection *inspection)
{
    audit_add(audit, QUESTION_ENFORCES, SEVERITY_OK, "kernel", NULL,
              "the sandbox's own kernel (%s) answers every system call", inspection->kernel);
    unsigned walls = inspection->walls;
    enum severity severity = walls & WALL_NAMESPACES ? SEVERITY_OK
                             : walls & WALL_LANDLOCK ? SEVERITY_WARNING
                                                     : SEVERITY_SERIOUS;
    audit_add(audit, QUESTION_ENFORCES, severity, "second-wall",
              severity == SEVERITY_OK ? NULL : "allow user namespaces; see interpose doctor",
              "that kernel is confined by %s; taken over, it could still %s", walls_text(walls),
              walls_remaining_reach(walls));
    audit_add(audit, QUESTION_ENFORCES, SEVERITY_OK, "host-surface", NULL, "%s",
              settings_has(plan->settings, OPTION_STRICT)
                  ? "guest code reaches four host calls without approval (--strict)"
                  : "guest code makes futex and memory calls on the host without approval; "
                    "--strict ends that, and interpose surface lists them");
    if (!settings_has(plan->settings, OPTION_MEMORY))
        audit_add(audit, QUESTION_ENFORCES, SEVERITY_OK, "no-memory-limit", NULL,
                  "commands must leave a reserve of this machine's memory; --memory sets a limit");
    if (!settings_has(plan->settings, OPTION_DISK))
        audit_add(audit, QUESTION_ENFORCES, SEVERITY_OK, "no-disk-limit", NULL,
                  "commands must leave a reserve on the disk that holds %s; --disk sets a limit",
                  state_directory());
}

int command_audit(struct settings *settings)
{
    bool json = settings_has(settings, OPTION_JSON);
    if (settings->operands.count > 0)
        return audit_files(&settings->operands, json);
    struct plan plan = plan_make(settings);
    struct strings requests = audit_inside_requests(&plan);
    struct inspection inspection = inspection_run(&plan, &requests);
    if (!inspection.succeeded)
        return EXIT_REFUSED;
    struct audit audit = {.subject = plan.workspace->path, .kind = "interpose"};
    audit_walls(&audit, &plan, &inspection);
    audit_inside(&audit, &plan, &inspection);
    audit_network(&audit, &plan);
    audit_control(&audit, &plan);
    return audits_print(&audit, 1, json);
}
