/* interpose why: judges one host, URL or path with the very rules that run would use. */
#include "command.h"
#include "sentry/host/git/in/tracked.h"
#include "sentry/host/network/network.h"
#include "sentry/host/network/network_advice.h"
#include "sentry/host/run/plan.h"

#include <string.h>
#include <sys/stat.h>

struct answer {
    bool allowed;
    const char *access; /* one word or two, for people and for programs */
    const char *reason;
    const char *remedy; /* flags, or "" */
};

static const char *cite(const struct proxy_rule *rule)
{
    return text_format("%s %s, from %s", rule->deny ? "deny" : "allow", text_quote(rule->written),
                       rule->origin);
}

static const char *flags_for(const struct strings *rules)
{
    return rules->count ? text_format("--allow %s", strings_join(rules, " --allow ")) : "";
}

/* For the whole host, as far as that is advisable; if that is too little, for the one request. */
static const char *advise(const struct proxy_target *target)
{
    char rule[PROXY_RULE_TEXT_MAX];
    proxy_rule_suggest(&target->host, target->port, "", "", rule);
    struct strings advice = advice_for(text_copy(rule, strlen(rule)));
    bool whole =
        advice.count > 0 && (advice.items[0][0] == '@' || text_equal(advice.items[0], rule));
    if (!whole && target->method[0]) {
        proxy_rule_suggest(&target->host, target->port, target->method, target->path, rule);
        advice = advice_for(rule);
    }
    return flags_for(&advice);
}

/* The flags that would allow it, or NULL if it lies beyond the administrator's rules. */
static const char *find_remedy(const struct plan *plan, const struct proxy_target *target)
{
    if (!plan->settings->has_ceiling)
        return advise(target);
    struct proxy_rules ceiling = {.workspace = plan->workspace->path, .administrator = true};
    for (const struct setting *each = plan->settings->ceiling; each; each = each->next) {
        if (proxy_rules_add(&ceiling, false, each->text, origin_text(each->origin)) < 0)
            fail("%s: %s", origin_text(each->origin), error_message());
    }
    /* Where the ceiling is narrower than the whole host, its own rule is the one to ask for. */
    const struct proxy_rule *outer = proxy_judge_target(&ceiling, target).rule;
    const char *remedy = NULL;
    if (outer) {
        bool narrower = proxy_rule_is_narrow(outer) || outer->port;
        remedy = advise(target);
        if (narrower || (strchr(remedy, '@') && outer->written[0] != '@'))
            remedy = text_format("--allow %s", text_quote(outer->written));
    }
    proxy_rules_free(&ceiling);
    return remedy;
}

static struct answer judge_host(const struct plan *plan, const struct proxy_rules *rules,
                                const char *text)
{
    struct proxy_target *target = allocate(1, sizeof(*target));
    if (proxy_target_parse(text, target) < 0)
        fail("%s; for a file, start with ./", error_message());
    struct proxy_decision decision = proxy_judge_target(rules, target);
    if (decision.verdict != PROXY_REFUSE) {
        const char *access = decision.verdict == PROXY_ALLOW ? "allowed" : "partly allowed";
        const char *reason = decision.rule ? cite(decision.rule) : "its requests are judged singly";
        return (struct answer){true, access, reason, ""};
    }
    if (decision.rule && decision.rule->deny)
        return (struct answer){false, "denied", cite(decision.rule), ""};
    const char *remedy = find_remedy(plan, target);
    if (!remedy)
        return (struct answer){false, "denied",
                               "it is beyond the allow list of " POLICY_ADMINISTRATOR_FILE, ""};
    return (struct answer){false, "denied", "no rule allows it",
                           plan->settings->locks[OPTION_ALLOW] ? "" : remedy};
}

static const char *flag_unless_locked(const struct plan *plan, enum option_id option,
                                      const char *path)
{
    if (plan->settings->locks[option])
        return "";
    return text_format("--%s %s", option_rows[option].name, text_quote(path));
}

static struct answer judge_shown(const struct plan *plan, const struct mount *mount,
                                 const char *path)
{
    const struct mask_rule *rule = path_is_directory(path) ? NULL : masks_find(&plan->masks, path);
    enum mask_style style = path_is_directory(path) ? MASK_NONE : masks_judge(&plan->masks, path);
    if (style == MASK_VALUES)
        return (struct answer){true, "filtered",
                               "secrets were found in it, and read as placeholders",
                               flag_unless_locked(plan, OPTION_UNMASK, path)};
    const char *reason = mount->reason;
    if (rule && (style != MASK_NONE || rule->reason))
        reason = rule->reason ? rule->reason : text_format("the default mask %s", rule->pattern);
    else if ((rule || masks_find_values(&plan->masks, path)) &&
             path_is_within(path, plan->workspace->path) && git_shows(path))
        reason = "git tracks it";
    const char *remedy = rule && !rule->reason ? flag_unless_locked(plan, OPTION_UNMASK, path) : "";
    if (style == MASK_ALL)
        return (struct answer){false, "masked", reason, remedy};
    if (style == MASK_CREDENTIALS)
        return (struct answer){true, "filtered", reason, remedy};
    const char *access = mount->kind == MOUNT_OVERLAY         ? "overlaid"
                         : mount->kind == MOUNT_WRITE_THROUGH ? "writable"
                                                              : "read-only";
    return (struct answer){true, access, reason, ""};
}

/* path has no symlink before its last name. */
static struct answer judge_entry(const struct plan *plan, const char *path)
{
    const struct mount *mount = view_find(&plan->view, path);
    bool is_mount = mount && text_equal(mount->target, path);
    if (mount && (view_shows(&plan->view, path) || (is_mount && mount->kind == MOUNT_FILE)))
        return judge_shown(plan, mount, path);
    if (is_mount && mount->kind == MOUNT_SYMLINK)
        return (struct answer){true, "read-only", mount->reason, ""};
    const char *reason = "it is outside the sandbox's view";
    if (mount)
        reason = text_format("%s is there instead", mount->reason);
    bool own = (mount && mount->kind == MOUNT_KERNEL) || path_is_within(path, state_directory());
    return (struct answer){false, "hidden", reason,
                           own ? "" : flag_unless_locked(plan, OPTION_RO, path)};
}

/* Without symlinks, as far as it exists. */
static const char *resolve_parent(const char *path)
{
    if (text_equal(path, "/"))
        return path;
    const char *parent = path_real(path_parent(path));
    return path_join(parent ? parent : resolve_parent(path_parent(path)), path_name(path));
}

/* A symlink is of use only if the guest sees both it and what it leads to. */
static struct answer judge_path(const struct plan *plan, const char *text)
{
    const char *path = resolve_parent(path_absolute(text, NULL));
    struct answer answer = judge_entry(plan, path);
    const char *real = path_real(path);
    if (!answer.allowed || !real || text_equal(real, path) || path_is_within(real, "/proc"))
        return answer;
    answer = judge_entry(plan, real);
    answer.reason = text_format("it leads to %s: %s", real, answer.reason);
    return answer;
}

/* "src/new.c" is a path even before it exists; "example.com/a" and "localhost/a" are not. */
static bool names_path(const char *text)
{
    struct stat status;
    bool plain_start = text[strcspn(text, "/.: ")] == '/' && !text_after(text, "localhost/");
    return strchr("/.~", text[0]) || plain_start || lstat(text, &status) == 0;
}

int command_why(struct settings *settings)
{
    if (settings->operands.count != 1 || !settings->operands.items[0][0])
        fail("why takes one host, URL or path: interpose why [OPTIONS] HOST|URL|PATH");
    const char *subject = settings->operands.items[0];
    struct plan plan = plan_make(settings);
    const struct proxy_rules *rules = network_rules(plan.settings, plan.workspace->path);
    bool is_path = names_path(subject);
    struct answer answer = is_path ? judge_path(&plan, subject) : judge_host(&plan, rules, subject);

    if (settings_has(settings, OPTION_JSON)) {
        printf("{\"version\":1,\"subject\":%s,\"kind\":\"%s\",\"allowed\":%s,\"access\":%s,"
               "\"reason\":%s,\"remedy\":%s}\n",
               text_json(subject), is_path ? "path" : "host", answer.allowed ? "true" : "false",
               text_json(answer.access), text_json(answer.reason), text_json(answer.remedy));
    } else {
        puts(text_escape(text_format("%s is %s: %s", subject, answer.access, answer.reason)));
        if (*answer.remedy)
            printf("To change that: %s\n", text_escape(answer.remedy));
    }
    return answer.allowed ? 0 : 1;
}
