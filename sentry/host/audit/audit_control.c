/* Who can change it? The user, as far as the administrator allows; a repository, once trusted. */
#include "audit.h"

#include <sys/stat.h>
#include <unistd.h>

static void audit_administrator(struct audit *audit, const struct settings *administrator)
{
    if (!administrator->has_ceiling && !administrator->locks[OPTION_ALLOW])
        audit_add(audit, QUESTION_CHANGES, SEVERITY_WARNING, "no-ceiling",
                  "list the permitted hosts under \"allow\" in " POLICY_ADMINISTRATOR_FILE,
                  "the user can allow any host");
    static const enum option_id widening[] = {
        OPTION_RW,         OPTION_RO,      OPTION_UNMASK,  OPTION_ENV,       OPTION_UPSTREAM_PROXY,
        OPTION_ADD_HOST,   OPTION_CA_FILE, OPTION_PUBLISH, OPTION_CLIPBOARD, OPTION_DIAGNOSTIC,
        OPTION_SINGLE_WALL};
    struct strings open = {0};
    for (size_t i = 0; i < ARRAY_SIZE(widening); i++) {
        if (!administrator->locks[widening[i]])
            strings_add(&open, option_rows[widening[i]].name);
    }
    if (open.count > 0)
        audit_add(audit, QUESTION_CHANGES, SEVERITY_WARNING, "unlocked",
                  "list them under \"lock\" in " POLICY_ADMINISTRATOR_FILE, "the user can set --%s",
                  strings_join(&open, ", --"));
}

static void audit_repository(struct audit *audit, const struct policy *policy)
{
    if (policy->trusted)
        audit_add(audit, QUESTION_CHANGES, SEVERITY_WARNING, "repository-trusted",
                  "interpose trust --revoke", "%s is trusted, so it can widen the sandbox",
                  policy->repository.path);
    else
        audit_add(audit, QUESTION_CHANGES, SEVERITY_OK, "repository", NULL,
                  "the repository can only tighten the sandbox");
}

static void audit_owner(struct audit *audit, const char *path)
{
    struct stat status;
    if (path && stat(path, &status) == 0 && (status.st_mode & S_IWOTH))
        audit_add(audit, QUESTION_CHANGES, SEVERITY_SERIOUS, "policy-writable",
                  text_format("chmod o-w %s", text_quote(path)), "anyone can change %s", path);
}

void audit_control(struct audit *audit, const struct plan *plan)
{
    const struct policy *policy = plan->policy;
    if (policy->administrator.path) {
        audit_add(audit, QUESTION_CHANGES, SEVERITY_OK, "administrator", NULL,
                  "%s binds every run, and only root can change it", policy->administrator.path);
        audit_administrator(audit, &policy->administrator.settings);
    } else {
        audit_add(audit, QUESTION_CHANGES, SEVERITY_WARNING, "no-administrator",
                  "to set a ceiling, write " POLICY_ADMINISTRATOR_FILE,
                  "there is no administrator's policy, so the user can change every setting");
    }
    audit_repository(audit, policy);
    audit_owner(audit, policy->user.path);
    SETTINGS_FOR_EACH(setting, plan->settings, OPTION_POLICY) {
        audit_owner(audit, setting->text);
    }
    if (policy->administrator.path && geteuid() == 0)
        audit_add(audit, QUESTION_CHANGES, SEVERITY_WARNING, "root", "run as an ordinary user",
                  "you are root, so you can change the administrator's policy");
    audit_add(
        audit, QUESTION_CHANGES, SEVERITY_UNKNOWN, "not-mandatory",
        "control which programs users can start; the policy manual says how",
        "policy binds only what runs under interpose, and an agent can be started without it");
}
