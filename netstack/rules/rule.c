/* The text of a rule, [METHOD[,METHOD] ][*.]HOST[:PORT][/PATH], and of what `why` is asked. */
#include "wire/proxy_rules.h"

#include <stdio.h>
#include <string.h>

#define BLANKS " \t"

static const char *const known_methods[] = {
    "GET",   "HEAD",   "POST",     "PUT",       "DELETE", "PATCH", "OPTIONS",
    "TRACE", "QUERY",  "PURGE",    "COPY",      "MOVE",   "MKCOL", "REPORT",
    "LOCK",  "UNLOCK", "PROPFIND", "PROPPATCH", "SEARCH",
};

static const char *find_method(const char *text, size_t length)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_methods); i++) {
        if (strlen(known_methods[i]) == length && strncasecmp(known_methods[i], text, length) == 0)
            return known_methods[i];
    }
    return NULL;
}

/* Takes the methods, if there are any, off the front. Returns the rest, or NULL. */
static const char *take_methods(const char *text, char methods[PROXY_METHODS_MAX])
{
    methods[0] = '\0';
    if (!strpbrk(text, BLANKS))
        return text;
    for (size_t used = 0;;) {
        size_t length = strcspn(text, "," BLANKS);
        const char *method = find_method(text, length);
        if (!method || used + length + 2 > PROXY_METHODS_MAX)
            return NULL;
        used += snprintf(methods + used, length + 2, "%s%s", used ? "," : "", method);
        bool more = text[length] == ',';
        text += length + more;
        text += strspn(text, BLANKS);
        if (!more)
            return text;
    }
}

static size_t count_slashes(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '/';
    return count;
}

/* Once a slash follows it, a dot segment in any spelling costs the normal form a slash. */
static bool has_dot_segment(const char *path)
{
    char closed[PROXY_PATH_MAX];
    char normal[PROXY_PATH_MAX];
    snprintf(closed, sizeof(closed), "%s/", path);
    return proxy_path_normalize(closed, strlen(closed), normal) < 0 ||
           count_slashes(normal) != count_slashes(closed);
}

static const char *parse_pattern(const char *path, struct proxy_rule *rule)
{
    char normal[PROXY_PATH_MAX];
    /* "example.com/" is the host, as an address bar shows it; "GET example.com/" is its top page.
     */
    if (!path[0] || (strcmp(path, "/") == 0 && !rule->methods[0]))
        return NULL;
    if (strpbrk(path, "?#"))
        return "only the path is matched, so leave out the query";
    if (rule->host.is_address && path[1] && path[1 + strspn(path + 1, "0123456789")] == '\0')
        return "address ranges are not supported; name each address";
    if (proxy_path_normalize(path, strlen(path), normal) < 0 || has_dot_segment(path))
        return "the path has a space, a bad escape or a dot segment";
    if (strlen(normal) >= sizeof(rule->path))
        return "the path is too long; end a shorter one with *";
    memcpy(rule->path, normal, strlen(normal) + 1);
    return NULL;
}

static const char has_scheme[] = "leave out the scheme";

/* Returns NULL, or what is wrong. */
static const char *parse(const char *text, struct proxy_rule *rule)
{
    text = take_methods(text, rule->methods);
    if (!text)
        return "what comes before a space must be HTTP methods, as in 'GET,HEAD example.com/pkg/*'";
    size_t length = strcspn(text, "/");
    if (length > 0 && text[length - 1] == ':' && strncmp(text + length, "//", 2) == 0)
        return has_scheme;
    if (memchr(text, ',', length))
        return "a rule names one host; give each host a rule of its own";
    const char *path = text + length;
    rule->wildcard = strncmp(text, "*.", 2) == 0;
    if (rule->wildcard) {
        text += 2;
        length -= 2;
    }
    if (memchr(text, '*', length))
        return "a wildcard is a whole first label above a domain, as in *.example.com";
    if (proxy_authority_parse(text, length, &rule->host, &rule->port) < 0)
        return "expected a host name in ASCII or an address, then perhaps a port from 1 to 65535";
    if (rule->wildcard && (rule->host.is_address || proxy_host_is_local(&rule->host)))
        return "a wildcard never matches an address or localhost";
    if (rule->host.is_address && !rule->deny) {
        enum proxy_address_class kind = proxy_address_classify(&rule->host.address);
        if (kind == PROXY_ADDRESS_LOOPBACK || kind == PROXY_ADDRESS_UNSPECIFIED)
            return "that address is the sandbox's own; for the host's, write localhost:PORT";
    }
    return parse_pattern(path, rule);
}

int proxy_rule_parse(const char *text, bool deny, struct proxy_rule *rule)
{
    *rule = (struct proxy_rule){.deny = deny};
    const char *problem = parse(text, rule);
    if (problem == has_scheme)
        return error_set("bad network rule '%.300s': %s, as in %.300s", text, problem,
                         strstr(text, "://") + strlen("://"));
    if (problem)
        return error_set("bad network rule '%.300s': %s", text, problem);
    rule->any_tcp = rule->port != 0 && !proxy_rule_is_narrow(rule);
    rule->public_only = rule->wildcard;
    return 0;
}

bool proxy_rule_is_narrow(const struct proxy_rule *rule)
{
    return rule->methods[0] || rule->path[0];
}

void proxy_rule_format(const struct proxy_rule *rule, char text[PROXY_RULE_TEXT_MAX])
{
    char authority[PROXY_AUTHORITY_MAX];
    proxy_authority_format(&rule->host, rule->port, authority);
    snprintf(text, PROXY_RULE_TEXT_MAX, "%s%s%s%s%s", rule->methods, rule->methods[0] ? " " : "",
             rule->wildcard ? "*." : "", authority, rule->path);
}

void proxy_rule_suggest(const struct proxy_host *host, uint16_t port, const char *method,
                        const char *path, char text[PROXY_RULE_TEXT_MAX])
{
    struct proxy_rule rule = {.host = *host, .port = port == 80 || port == 443 ? 0 : port};
    if (find_method(method, strlen(method)))
        snprintf(rule.methods, sizeof(rule.methods), "%s", method);
    /* A quote would end the shell's word, and a long path would not fit: a star covers both. */
    int kept = (int)MIN(strcspn(path, "'"), PROXY_PATTERN_MAX / 2);
    while (path[kept] && kept > 1 && path[kept - 1] != '/')
        kept--;
    snprintf(rule.path, sizeof(rule.path), "%.*s%s", kept, path, path[kept] ? "*" : "");

    char plain[PROXY_RULE_TEXT_MAX];
    proxy_rule_format(&rule, plain);
    const char *quote = proxy_rule_is_narrow(&rule) || plain[0] == '[' ? "'" : "";
    snprintf(text, PROXY_RULE_TEXT_MAX, "%s%.*s%s", quote, PROXY_RULE_TEXT_MAX - 3, plain, quote);
}

/* Returns the length of the scheme with its "://", which is 0 if it is not one of the web's. */
static size_t take_scheme(const char *text, bool *tls)
{
    static const struct {
        const char *prefix;
        bool tls;
    } schemes[] = {{"https://", true}, {"wss://", true}, {"http://", false}, {"ws://", false}};
    for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
        size_t length = strlen(schemes[i].prefix);
        if (strncasecmp(text, schemes[i].prefix, length) == 0) {
            *tls = schemes[i].tls;
            return length;
        }
    }
    *tls = true;
    return 0;
}

static int parse_target(const char *text, struct proxy_target *target)
{
    text = take_methods(text, target->method);
    if (!text || strchr(target->method, ','))
        return -1;
    size_t scheme = take_scheme(text, &target->tls);
    text += scheme;
    const char *path = text + strcspn(text, "/?#");
    const char *at = memrchr(text, '@', (size_t)(path - text));
    if (at && scheme)
        text = at + 1;
    if (proxy_authority_parse(text, (size_t)(path - text), &target->host, &target->port) < 0)
        return -1;
    if (!target->port)
        target->port = target->tls ? 443 : 80;
    if (!scheme && !path[0] && !target->method[0])
        return 0;
    if (!target->method[0])
        memcpy(target->method, "GET", sizeof("GET"));
    if (path[0] != '/')
        path = "/";
    return proxy_path_normalize(path, strcspn(path, "?#"), target->path);
}

int proxy_target_parse(const char *text, struct proxy_target *target)
{
    *target = (struct proxy_target){0};
    if (parse_target(text, target) == 0)
        return 0;
    return error_set("'%.300s' is not a well-formed HOST[:PORT] or [METHOD ]URL", text);
}
