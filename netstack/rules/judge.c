/* What the rules allow. Deny wins, order never matters, and with no matching rule it is no. */
#include "path.h"

#include <stdio.h>
#include <string.h>

static bool is_below(const char *name, const char *domain)
{
    size_t length = strlen(name);
    size_t tail = strlen(domain);
    return length > tail + 1 && name[length - tail - 1] == '.' &&
           strcmp(name + length - tail, domain) == 0;
}

bool proxy_rule_matches_host(const struct proxy_rule *rule, const struct proxy_host *host)
{
    if (rule->wildcard)
        return !host->is_address && is_below(host->text, rule->host.text);
    return strcmp(rule->host.text, host->text) == 0;
}

static bool matches_port(const struct proxy_rule *rule, uint16_t port)
{
    return rule->port ? rule->port == port : rule->deny || port == 80 || port == 443;
}

static bool matches_endpoint(const struct proxy_rule *rule, const struct proxy_host *host,
                             uint16_t port)
{
    return proxy_rule_matches_host(rule, host) && matches_port(rule, port);
}

/* Whether each of the comma-separated methods is one of the rule's. */
static bool matches_methods(const struct proxy_rule *rule, const char *methods)
{
    if (!rule->methods[0])
        return true;
    do {
        size_t length = strcspn(methods, ",");
        const char *own = rule->methods;
        while (strcspn(own, ",") != length || strncmp(own, methods, length) != 0) {
            own = strchr(own, ',');
            if (!own)
                return false;
            own++;
        }
        methods += length;
    } while (*methods++);
    return true;
}

static bool matches_path(const struct proxy_rule *rule, const char *path)
{
    if (!rule->path[0])
        return true;
    return rule->deny ? path_may_match(rule->path, path)
                      : path_matches(rule->path, path, rule->fold_case);
}

static bool is_name(const struct proxy_host *host)
{
    return !host->is_address && !proxy_host_is_local(host);
}

/* Its last two labels. Under a suffix such as co.uk that takes in strangers, which is safe. */
static const char *domain_of(const char *name)
{
    const char *last = strrchr(name, '.');
    const char *before = last ? memrchr(name, '.', (size_t)(last - name)) : NULL;
    return before ? before + 1 : name;
}

/* Names of one domain often share a server, and an address may serve any name. */
static bool has_denied_neighbour(const struct proxy_rules *rules, const struct proxy_host *host,
                                 uint16_t port)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct proxy_rule *rule = &rules->items[i];
        if (rule->deny && is_name(&rule->host) && matches_port(rule, port) &&
            (!is_name(host) || strcmp(domain_of(rule->host.text), domain_of(host->text)) == 0))
            return true;
    }
    return false;
}

/*
 * HOST:PORT asks for that very server, whatever is spoken there; but not if all that admits it is a
 * wildcard of the administrator's, from which it has public_only.
 */
static bool names_server(const struct proxy_rule *rule)
{
    return rule->any_tcp && !rule->wildcard && !rule->public_only;
}

bool proxy_rule_is_guarded(const struct proxy_rules *rules, const struct proxy_rule *allowed)
{
    if (allowed->deny || names_server(allowed))
        return false;
    if (allowed->port)
        return has_denied_neighbour(rules, &allowed->host, allowed->port);
    return has_denied_neighbour(rules, &allowed->host, 80) ||
           has_denied_neighbour(rules, &allowed->host, 443);
}

struct proxy_decision proxy_judge_connection(const struct proxy_rules *rules,
                                             const struct proxy_host *host, uint16_t port)
{
    struct proxy_decision decision = {.verdict = PROXY_REFUSE, .public_only = true};
    bool narrowly_denied = false;
    bool server_named = false;
    for (size_t i = 0; i < rules->count; i++) {
        const struct proxy_rule *rule = &rules->items[i];
        if (!matches_endpoint(rule, host, port))
            continue;
        bool narrow = proxy_rule_is_narrow(rule);
        if (rule->deny && !narrow)
            return (struct proxy_decision){.verdict = PROXY_REFUSE, .rule = rule};
        narrowly_denied |= rule->deny;
        if (rule->deny)
            continue;
        server_named |= names_server(rule);
        decision.any_tcp |= rule->any_tcp;
        decision.public_only &= rule->public_only;
        if (!decision.rule || (!narrow && decision.verdict == PROXY_INSPECT)) {
            decision.verdict = narrow ? PROXY_INSPECT : PROXY_ALLOW;
            decision.rule = rule;
        }
    }
    if (decision.rule && narrowly_denied) {
        decision.verdict = PROXY_INSPECT;
        decision.any_tcp = false;
    }
    decision.guarded = decision.rule && !server_named && has_denied_neighbour(rules, host, port);
    return decision;
}

struct proxy_decision proxy_judge_request(const struct proxy_rules *rules,
                                          const struct proxy_host *host, uint16_t port,
                                          const char *method, const char *path)
{
    struct proxy_decision decision = {.verdict = PROXY_REFUSE, .public_only = true};
    for (size_t i = 0; i < rules->count; i++) {
        const struct proxy_rule *rule = &rules->items[i];
        if (!matches_endpoint(rule, host, port) || !matches_methods(rule, method) ||
            !matches_path(rule, path))
            continue;
        if (rule->deny)
            return (struct proxy_decision){.verdict = PROXY_REFUSE, .rule = rule};
        decision.public_only &= rule->public_only;
        if (!decision.rule) {
            decision.verdict = PROXY_ALLOW;
            decision.rule = rule;
        }
    }
    return decision;
}

struct proxy_decision proxy_judge_target(const struct proxy_rules *rules,
                                         const struct proxy_target *target)
{
    if (!target->method[0])
        return proxy_judge_connection(rules, &target->host, target->port);
    return proxy_judge_request(rules, &target->host, target->port, target->method, target->path);
}

const char *proxy_judge_address(const struct proxy_rules *rules,
                                const struct proxy_decision *decision,
                                const struct in6_addr *address, uint16_t port, bool own)
{
    struct proxy_host host;
    proxy_host_from_address(address, &host);
    struct proxy_decision direct = proxy_judge_connection(rules, &host, port);
    if (direct.verdict == PROXY_ALLOW)
        return NULL;
    if (direct.verdict == PROXY_REFUSE && direct.rule)
        return "a denied address";
    /* Requests are judged by their name, so a deny rule for some of them would be passed over. */
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].deny && matches_endpoint(&rules->items[i], &host, port))
            return "an address that is partly denied";
    }
    switch (proxy_address_classify(address)) {
    case PROXY_ADDRESS_LOOPBACK:
        return "a loopback address";
    case PROXY_ADDRESS_LINK_LOCAL:
        return "a link-local address";
    case PROXY_ADDRESS_UNSPECIFIED:
        return "the unspecified address";
    case PROXY_ADDRESS_RESERVED:
        return "a reserved address";
    case PROXY_ADDRESS_PRIVATE:
        if (decision->public_only && !own)
            return "a private address, which a wildcard does not reach";
        break;
    case PROXY_ADDRESS_PUBLIC:
        break;
    }
    return own ? "this machine's own address" : NULL;
}

void proxy_explain_refusal(const struct proxy_rule *rule, char *text, size_t size)
{
    if (rule)
        snprintf(text, size, "the deny rule '%s' matches", rule->written);
    else
        snprintf(text, size, "no rule allows it");
}

static bool host_is_within(const struct proxy_rule *inner, const struct proxy_rule *outer)
{
    if (!inner->wildcard)
        return proxy_rule_matches_host(outer, &inner->host);
    return outer->wildcard && (strcmp(inner->host.text, outer->host.text) == 0 ||
                               is_below(inner->host.text, outer->host.text));
}

static bool path_is_within(const struct proxy_rule *inner, const struct proxy_rule *outer)
{
    if (!outer->path[0])
        return true;
    const char *path = inner->path[0] ? inner->path : "/*";
    return proxy_rule_is_narrow(inner) && path_matches(outer->path, path, outer->fold_case);
}

bool proxy_rule_is_within(const struct proxy_rule *inner, const struct proxy_rule *outer)
{
    bool port = inner->port ? matches_port(outer, inner->port)
                            : !outer->port && (outer->deny || !inner->deny);
    bool letter_case = !inner->fold_case || outer->fold_case || !outer->path[0];
    return port && letter_case && host_is_within(inner, outer) &&
           matches_methods(outer, inner->methods) && path_is_within(inner, outer);
}

static bool confine(struct proxy_rule *rule, const struct proxy_rules *ceiling)
{
    struct proxy_rule exact = *rule;
    exact.fold_case = false;
    struct proxy_rule widest = {.public_only = true};
    bool covered = false;
    for (size_t i = 0; i < ceiling->count; i++) {
        const struct proxy_rule *outer = &ceiling->items[i];
        if (outer->deny || !proxy_rule_is_within(&exact, outer))
            continue;
        covered = true;
        widest.any_tcp |= outer->any_tcp;
        widest.public_only &= outer->public_only;
        widest.fold_case |= proxy_rule_is_within(rule, outer);
    }
    rule->any_tcp &= widest.any_tcp;
    rule->public_only |= widest.public_only;
    rule->fold_case &= widest.fold_case;
    return covered;
}

const struct proxy_rule *proxy_rules_confine(struct proxy_rules *rules,
                                             const struct proxy_rules *ceiling)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (!rules->items[i].deny && !confine(&rules->items[i], ceiling))
            return &rules->items[i];
    }
    return NULL;
}
