#include "network_advice.h"

#include "sentry/host/policy/uploads.h"

#include <string.h>

static const char *const model_presets[] = {"@anthropic", "@openai"};

const char *advice_rule_host(const struct proxy_rule *rule)
{
    return text_format("%s%s", rule->wildcard ? "*." : "", rule->host.text);
}

static bool only_reads(const struct proxy_rule *rule)
{
    struct strings methods = strings_split(rule->methods, ',');
    struct strings reading = strings_split("GET,HEAD,OPTIONS", ',');
    /* A fetch of git's is a POST. */
    if (host_serves_git(rule->host.text) && text_ends_with(rule->path, "/git-upload-pack"))
        strings_add(&reading, "POST");
    for (size_t i = 0; i < methods.count; i++) {
        if (!strings_contain(&reading, methods.items[i]))
            return false;
    }
    return methods.count > 0;
}

const char *advice_rule_uploads(const struct proxy_rule *rule)
{
    return only_reads(rule) ? NULL : host_takes_uploads(advice_rule_host(rule));
}

bool advice_rule_covers_host(const struct proxy_rule *rule)
{
    return !*rule->path || text_equal(rule->path, "/*");
}

bool advice_rule_serves_model(const struct proxy_rule *rule)
{
    for (size_t i = 0; i < ARRAY_SIZE(model_presets); i++) {
        if (text_equal(rule->written, model_presets[i]))
            return true;
    }
    return false;
}

static const char *find_model_preset(const struct proxy_rule *wanted)
{
    const char *found = NULL;
    for (size_t i = 0; !found && i < ARRAY_SIZE(model_presets); i++) {
        struct proxy_rules rules = {0};
        if (proxy_rules_add(&rules, false, model_presets[i], "") == 0 &&
            !proxy_rules_confine(
                &(struct proxy_rules){.items = (struct proxy_rule[]){*wanted}, .count = 1}, &rules))
            found = model_presets[i];
        proxy_rules_free(&rules);
    }
    return found;
}

struct strings advice_for(const char *quoted_rule)
{
    struct strings advice = {0};
    struct proxy_rule rule;
    const char *text =
        quoted_rule[0] == '\'' ? text_copy(quoted_rule + 1, strlen(quoted_rule) - 2) : quoted_rule;
    if (proxy_rule_parse(text, false, &rule) < 0 || host_serves_metadata(rule.host.text))
        return advice;
    const char *preset = find_model_preset(&rule);
    if (preset) {
        strings_add(&advice, preset);
    } else if (!advice_rule_uploads(&rule) || !advice_rule_covers_host(&rule)) {
        strings_add(&advice, quoted_rule);
    } else if (!rule.port && !proxy_rule_is_narrow(&rule)) {
        strings_add(&advice, text_format("'GET,HEAD %s'", rule.host.text));
        if (host_serves_git(rule.host.text))
            strings_add(&advice, text_format("'POST %s/*/git-upload-pack'", rule.host.text));
    }
    return advice;
}
