/*
 * Network rules: reading them, and judging connections and requests by them. The proxy enforces
 * with the same functions that `why` and `audit` explain with.
 *
 * A host is parsed once, into the one spelling that is then matched, logged and dialled. Nothing
 * here touches the network. libpsl is loaded only to check a wildcard, and npm runs only for @npm.
 * What can fail returns -1 or NULL after error_set().
 */
#pragma once

#include "errors.h"
#include "proxy_channel.h"

#include <netinet/in.h>

#define PROXY_PATH_MAX 8192
#define PROXY_PATTERN_MAX 512
#define PROXY_METHODS_MAX 96
#define PROXY_RULE_TEXT_MAX 1024

enum proxy_address_class {
    PROXY_ADDRESS_PUBLIC,
    PROXY_ADDRESS_PRIVATE,
    PROXY_ADDRESS_LOOPBACK,
    PROXY_ADDRESS_LINK_LOCAL, /* with the clouds' metadata services, wherever they are */
    PROXY_ADDRESS_UNSPECIFIED,
    PROXY_ADDRESS_RESERVED, /* multicast, broadcast and the unassigned */
};

/* IPv4 is held as ::ffff:a.b.c.d. An IPv6 address that carries an IPv4 one has its class. */
enum proxy_address_class proxy_address_classify(const struct in6_addr *address);
struct in6_addr proxy_address_from_ipv4(struct in_addr address);

struct proxy_host {
    /* Lower case, with no trailing dot. 127.0.0.1 and ::1 are the name "localhost". */
    char text[PROXY_HOST_MAX + 1];
    bool is_address;
    struct in6_addr address;
};

/* Takes a name, or an address with or without brackets. Refuses odd bytes and odd spellings. */
MUST_CHECK int proxy_host_parse(const char *text, size_t length, struct proxy_host *host);
/* HOST[:PORT], where IPv6 needs its brackets to take a port. An absent port is 0. */
MUST_CHECK int proxy_authority_parse(const char *text, size_t length, struct proxy_host *host,
                                     uint16_t *port);
MUST_CHECK int proxy_port_parse(const char *text, size_t length, uint16_t *port);
void proxy_host_from_address(const struct in6_addr *address, struct proxy_host *host);
bool proxy_host_is_local(const struct proxy_host *host);

#define PROXY_AUTHORITY_MAX (PROXY_HOST_MAX + sizeof("[]:65535"))
/* Leaves out a port of 0. */
void proxy_authority_format(const struct proxy_host *host, uint16_t port,
                            char text[PROXY_AUTHORITY_MAX]);

/*
 * Resolves dot segments and gives escapes one spelling. The path has no query. Returns -1 for
 * one that is malformed or too long, or in which a server could still find a dot segment.
 */
MUST_CHECK int proxy_path_normalize(const char *path, size_t length, char normal[PROXY_PATH_MAX]);

struct proxy_rule {
    bool deny;
    bool wildcard;    /* the names below host */
    bool any_tcp;     /* otherwise only TLS and HTTP, whose names are checked */
    bool public_only; /* may not lead to a private address */
    bool fold_case;   /* in the path */
    struct proxy_host host;
    uint16_t port;                   /* 0 is 80 and 443 to allow, and every port to deny */
    char methods[PROXY_METHODS_MAX]; /* "GET,HEAD", or "" for all */
    char path[PROXY_PATTERN_MAX];    /* "" for all */
    char *written;                   /* as the user gave it: "@npm" */
    char *origin;                    /* as passed to proxy_rules_add */
};

/* Zero it, set the first two fields if they apply, and add rules. No rules allow nothing. */
struct proxy_rules {
    /* For @npm: no program under this directory is run to find the registry. */
    const char *workspace;
    /* For @npm: ask the system's npm, with none of the user's settings or variables. */
    bool administrator;
    struct proxy_rule *items;
    size_t count;
};

/* text is a rule or a preset. origin says where it came from ("policy.json:3"), and is copied. */
MUST_CHECK int proxy_rules_add(struct proxy_rules *rules, bool deny, const char *text,
                               const char *origin);
/* Adds a copy of rule. */
MUST_CHECK int proxy_rules_append(struct proxy_rules *rules, const struct proxy_rule *rule);
void proxy_rules_free(struct proxy_rules *rules);

/* One rule, not a preset, with no check for a public suffix. written and origin are left NULL. */
MUST_CHECK int proxy_rule_parse(const char *text, bool deny, struct proxy_rule *rule);
/* Text that parses back to the same host, port, methods and path. */
void proxy_rule_format(const struct proxy_rule *rule, char text[PROXY_RULE_TEXT_MAX]);
/* Whether the rule names methods or a path, so that the proxy must end TLS to apply it. */
bool proxy_rule_is_narrow(const struct proxy_rule *rule);
bool proxy_rule_matches_host(const struct proxy_rule *rule, const struct proxy_host *host);
/* Whether outer matches every host, port, method and path that inner does. */
bool proxy_rule_is_within(const struct proxy_rule *inner, const struct proxy_rule *outer);

/*
 * Holds the allow rules under the ceiling's: returns the first that lies within none of them, or
 * NULL. A rule inherits its ceiling's limits (any_tcp, public_only), so call it on the rules that
 * will be enforced.
 */
const struct proxy_rule *proxy_rules_confine(struct proxy_rules *rules,
                                             const struct proxy_rules *ceiling);

enum proxy_verdict {
    PROXY_REFUSE,
    PROXY_ALLOW,
    PROXY_INSPECT, /* of a connection: each request on it is judged */
};

struct proxy_decision {
    enum proxy_verdict verdict;
    const struct proxy_rule *rule; /* that decided; NULL if none matched */
    bool any_tcp;
    bool public_only;
    bool guarded; /* of a connection: a denied site may share its server, so Host must be seen */
};

/* Whether connections that this allow rule alone admits are guarded. */
bool proxy_rule_is_guarded(const struct proxy_rules *rules, const struct proxy_rule *allowed);

struct proxy_decision proxy_judge_connection(const struct proxy_rules *rules,
                                             const struct proxy_host *host, uint16_t port);
/* path is normalised. The verdict is never PROXY_INSPECT. */
struct proxy_decision proxy_judge_request(const struct proxy_rules *rules,
                                          const struct proxy_host *host, uint16_t port,
                                          const char *method, const char *path);
/*
 * Whether a name that `decision` allowed may be dialled at this address; own says that it is one of
 * this machine's. Returns NULL, or the kind of address that was refused: "a loopback address".
 */
const char *proxy_judge_address(const struct proxy_rules *rules,
                                const struct proxy_decision *decision,
                                const struct in6_addr *address, uint16_t port, bool own);

/* Why something was refused, given the deny rule that decided, or NULL. */
void proxy_explain_refusal(const struct proxy_rule *rule, char *text, size_t size);

/* What `why` is asked about: [METHOD ]URL, or HOST[:PORT]. */
struct proxy_target {
    struct proxy_host host;
    uint16_t port;                  /* 443 if a host came with none */
    bool tls;                       /* false only for an http:// or ws:// URL */
    char method[PROXY_METHODS_MAX]; /* GET if a URL came with none; "" for a host */
    char path[PROXY_PATH_MAX];      /* normalised; "" for a host */
};

MUST_CHECK int proxy_target_parse(const char *text, struct proxy_target *target);
/* As proxy_judge_request for a URL, and as proxy_judge_connection for a host. */
struct proxy_decision proxy_judge_target(const struct proxy_rules *rules,
                                         const struct proxy_target *target);
/* The narrowest rule that allows this, quoted for a shell. method and path may both be "". */
void proxy_rule_suggest(const struct proxy_host *host, uint16_t port, const char *method,
                        const char *path, char text[PROXY_RULE_TEXT_MAX]);

#define PROXY_NPM_REGISTRIES_MAX 16

/* What the user's own npm is set to, outside any project. */
struct proxy_npm {
    size_t count;
    struct {
        char key[128];               /* "registry", which comes first, or "@scope:registry" */
        char url[PROXY_PATTERN_MAX]; /* without credentials */
    } registries[PROXY_NPM_REGISTRIES_MAX];
    char ca_file[PROXY_PATTERN_MAX]; /* or "" */
};

/* Asks npm once and remembers. Returns NULL if it cannot be asked. */
const struct proxy_npm *proxy_npm_settings(const struct proxy_rules *rules);
