/* No message here shows a secret's value or the upstream proxy's URL, which may hold a password. */
#include "network_options.h"

#include "network.h"
#include "network_ceiling.h"
#include "sentry/host/policy/policy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SECRET_BYTES_MAX 8192
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* For an error whose text names the value already: "policy.json:4: ", or "". */
static const char *place_of(const struct setting *setting)
{
    return setting->origin.file ? text_format("%s: ", origin_text(setting->origin)) : "";
}

static void add_rule(struct proxy_rules *rules, const struct setting *setting, bool deny)
{
    rules->administrator = setting->origin.layer == LAYER_ADMINISTRATOR;
    if (proxy_rules_add(rules, deny, setting->text, origin_text(setting->origin)) < 0)
        fail("%s%s", place_of(setting), error_message());
    rules->administrator = false;
}

void network_add_rules(struct proxy_rules *rules, const struct setting *settings, bool deny)
{
    for (const struct setting *setting = settings; setting; setting = setting->next)
        add_rule(rules, setting, deny);
}

void network_check_rules(const struct setting *allowed)
{
    struct proxy_rules unused = {0};
    for (const struct setting *setting = allowed; setting; setting = setting->next) {
        if (!text_equal(setting->text, "@npm"))
            add_rule(&unused, setting, false);
    }
    proxy_rules_free(&unused);
}

struct network_added_host network_added_host_parse(const struct setting *setting)
{
    const char *colon = strchr(setting->text, ':');
    struct network_added_host fixed;
    if (!colon ||
        proxy_host_parse(setting->text, (size_t)(colon - setting->text), &fixed.name) < 0 ||
        fixed.name.is_address ||
        proxy_authority_parse(colon + 1, strlen(colon + 1), &fixed.address, &fixed.port) < 0 ||
        !(fixed.address.is_address || proxy_host_is_local(&fixed.address)))
        fail("%s: expected NAME:ADDRESS or NAME:ADDRESS:PORT, as in db.example.com:10.0.0.5",
             setting_label(OPTION_ADD_HOST, setting));
    return fixed;
}

static bool denies_address(const struct proxy_rule *rule, const struct network_added_host *fixed)
{
    if (!rule->deny || (fixed->port && rule->port && rule->port != fixed->port))
        return false;
    if (proxy_rule_matches_host(rule, &fixed->address))
        return true;
    enum proxy_address_class kind = proxy_address_classify(&fixed->address.address);
    return proxy_host_is_local(&rule->host) &&
           (kind == PROXY_ADDRESS_LOOPBACK || kind == PROXY_ADDRESS_UNSPECIFIED);
}

/* Deny wins, so what is denied of an address is denied of a name that --add-host gives it. */
static void deny_added_names(struct proxy_rules *rules, const struct settings *settings)
{
    size_t count = rules->count;
    SETTINGS_FOR_EACH(setting, settings, OPTION_ADD_HOST) {
        struct network_added_host fixed = network_added_host_parse(setting);
        for (size_t i = 0; i < count; i++) {
            struct proxy_rule rule = rules->items[i];
            if (!denies_address(&rule, &fixed))
                continue;
            rule.host = fixed.name;
            rule.port = fixed.port ? 0 : rule.port;
            if (proxy_rules_append(rules, &rule) < 0)
                fail("%s", error_message());
        }
    }
}

const struct proxy_rules *network_rules(const struct settings *settings, const char *workspace)
{
    struct proxy_rules *rules = allocate(1, sizeof(*rules));
    rules->workspace = workspace;
    network_add_rules(rules, settings->values[OPTION_ALLOW], false);
    ceiling_hold(rules, settings);
    network_add_rules(rules, settings->values[OPTION_DENY], true);
    deny_added_names(rules, settings);

    struct launch_builder unused = {0};
    network_options_describe_addresses(settings, &unused);
    if (settings_has(settings, OPTION_UPSTREAM_PROXY))
        network_options_describe_upstream(settings, &unused);
    free(unused.bytes);
    SETTINGS_FOR_EACH(setting, settings, OPTION_SECRET)
        network_secret_parse(setting);
    return rules;
}

static void describe_publish(const struct setting *setting, struct strings *seen,
                             struct launch_builder *records)
{
    const char *text = setting->text;
    const char *colon = strchr(text, ':');
    const char *inner = colon ? colon + 1 : text;
    uint16_t host_port;
    uint16_t guest_port;
    if (proxy_port_parse(text, strcspn(text, ":"), &host_port) < 0 ||
        proxy_port_parse(inner, strlen(inner), &guest_port) < 0)
        fail("%s: expected PORT or HOSTPORT:PORT, each from 1 to 65535",
             setting_label(OPTION_PUBLISH, setting));
    const char *pair = text_format("%u:%u", host_port, guest_port);
    if (!strings_contain(seen, pair))
        LAUNCH_ADD(records, "publish", text_format("%u", host_port), text_format("%u", guest_port));
    strings_add(seen, pair);
}

void network_options_describe_addresses(const struct settings *settings,
                                        struct launch_builder *records)
{
    struct strings published = {0};
    SETTINGS_FOR_EACH(setting, settings, OPTION_PUBLISH)
        describe_publish(setting, &published, records);
    SETTINGS_FOR_EACH(setting, settings, OPTION_ADD_HOST)
        LAUNCH_ADD(records, "add-host", network_added_host_parse(setting).name.text,
                   strchr(setting->text, ':') + 1);
}

static const char *either_variable(const char *upper, const char *lower)
{
    const char *value = getenv(upper);
    value = value && value[0] ? value : getenv(lower);
    return value ? value : "";
}

static const char *decode_credentials(const char *text, size_t length)
{
    char *decoded = allocate(length + 2, 1);
    char *out = decoded;
    for (size_t i = 0; i < length; i++) {
        bool escape = text[i] == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
                      isxdigit((unsigned char)text[i + 2]);
        *out++ = (char)(escape ? strtol(text_copy(text + i + 1, 2), NULL, 16) : text[i]);
        i += escape ? 2 : 0;
    }
    if (!memchr(text, ':', length))
        *out = ':';
    return decoded;
}

static struct network_upstream parse_upstream(const char *url, const char *source)
{
    struct network_upstream upstream = {.credentials = ""};
    if (!url[0] || text_equal(url, "none"))
        return upstream;
    const char *rest =
        strncasecmp(url, "http://", strlen("http://")) == 0 ? url + strlen("http://") : url;
    const char *at = strrchr(rest, '@');
    const char *authority = at ? at + 1 : rest;
    if (strstr(rest, "://") || proxy_authority_parse(authority, strcspn(authority, "/"),
                                                     &upstream.host, &upstream.port) < 0)
        fail("%s is not of the form http://[USER:PASSWORD@]HOST[:PORT]; to use no proxy, pass "
             "--upstream-proxy none",
             source);
    upstream.port = upstream.port ? upstream.port : 80;
    if (at)
        upstream.credentials = decode_credentials(rest, (size_t)(at - rest));
    return upstream;
}

static struct network_upstream choose_upstream(const struct settings *settings)
{
    const struct setting *asked = settings_last(settings, OPTION_UPSTREAM_PROXY);
    struct network_upstream upstream =
        asked ? parse_upstream(asked->text, "--upstream-proxy")
              : parse_upstream(either_variable("HTTPS_PROXY", "https_proxy"), "$HTTPS_PROXY");
    if (!upstream.port || ceiling_admits_upstream(settings, &upstream))
        return upstream;
    const char *reason = "the administrator's policy does not allow that host and port; it can set "
                         "the proxy, as \"upstream-proxy\" in " POLICY_ADMINISTRATOR_FILE;
    if (asked)
        fail("%s: %s", setting_label(OPTION_UPSTREAM_PROXY, asked), reason);
    notice("ignoring $HTTPS_PROXY: %s", reason);
    return (struct network_upstream){0};
}

void network_options_describe_upstream(const struct settings *settings,
                                       struct launch_builder *records)
{
    struct network_upstream upstream = choose_upstream(settings);
    if (!upstream.port)
        return;
    char text[PROXY_AUTHORITY_MAX];
    proxy_authority_format(&upstream.host, upstream.port, text);
    LAUNCH_ADD(records, "upstream", text, upstream.credentials);
    struct strings exempt = strings_split(either_variable("NO_PROXY", "no_proxy"), ',');
    for (size_t i = 0; i < exempt.count; i++)
        LAUNCH_ADD(records, "no-proxy", text_trim(exempt.items[i]));
}

struct network_secret network_secret_parse(const struct setting *setting)
{
    const char *text = setting->text;
    size_t length = strspn(text, NAME_CHARACTERS);
    struct network_secret secret = {.name = text_copy(text, length)};
    bool valid = length > 0 && text[length] == '=' && !isdigit((unsigned char)text[0]);
    if (valid)
        secret.hosts = strings_split(text + length + 1, ',');
    struct proxy_rules hosts = {0};
    for (size_t i = 0; valid && i < secret.hosts.count; i++) {
        secret.hosts.items[i] = text_trim(secret.hosts.items[i]);
        valid = secret.hosts.items[i][0] != '@' &&
                proxy_rules_add(&hosts, false, secret.hosts.items[i], "") == 0 &&
                !proxy_rule_is_narrow(&hosts.items[i]);
    }
    proxy_rules_free(&hosts);
    /* What follows the name is not shown: a likely slip is to write the value there. */
    if (!valid || secret.hosts.count == 0)
        fail(
            "%s--secret takes NAME=HOST[,HOST]: the name of a variable, and the hosts that may get "
            "its value, with no scheme, no path and no wildcard over a public suffix",
            place_of(setting));
    return secret;
}

static const char *secret_value(const char *name)
{
    const char *value = getenv(name);
    if (!value || !value[0])
        fail("--secret %s: $%s is %s; export it before you start interpose", name, name,
             value ? "empty" : "not set");
    for (const char *at = value; *at; at++) {
        if (iscntrl((unsigned char)*at) || at - value >= SECRET_BYTES_MAX)
            fail("--secret %s: $%s cannot go into a header: it has a control character, such as a "
                 "line break, or more than %d bytes",
                 name, name, SECRET_BYTES_MAX);
    }
    return value;
}

/* The same in every run, since agents store their key, or the user's approval of it. */
static const char *placeholder_for(const char *name)
{
    return text_format("interpose_placeholder_%016lx%016lx", text_hash(name),
                       text_hash(text_format("%s=", name)));
}

static bool is_reachable(const struct proxy_rules *rules, const char *text)
{
    struct proxy_rule host;
    if (proxy_rule_parse(text, false, &host) < 0)
        return false;
    for (size_t i = 0; i < rules->count; i++) {
        const struct proxy_rule *rule = &rules->items[i];
        if (!rule->deny &&
            (proxy_rule_matches_host(rule, &host.host) ||
             proxy_rule_matches_host(&host, &rule->host) ||
             (host.wildcard && rule->wildcard && text_equal(host.host.text, rule->host.text))))
            return true;
    }
    return false;
}

void network_options_describe_secrets(const struct settings *settings,
                                      const struct proxy_rules *rules,
                                      struct launch_builder *records, struct strings *variables)
{
    struct strings names = {0};
    SETTINGS_FOR_EACH(setting, settings, OPTION_SECRET) {
        struct network_secret secret = network_secret_parse(setting);
        if (!strings_contain(&names, secret.name)) {
            const char *placeholder = placeholder_for(secret.name);
            LAUNCH_ADD(records, "secret", secret.name, placeholder, secret_value(secret.name));
            strings_add(variables, text_format("%s=%s", secret.name, placeholder));
            strings_add(&names, secret.name);
        }
        bool reachable = false;
        for (size_t i = 0; i < secret.hosts.count; i++) {
            LAUNCH_ADD(records, "secret-host", secret.name, secret.hosts.items[i]);
            reachable |= is_reachable(rules, secret.hosts.items[i]);
        }
        if (!reachable)
            notice("--secret %s opens no host by itself: --allow its hosts too", secret.name);
    }
}
