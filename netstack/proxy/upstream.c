#include "upstream.h"

#include "netstack/proxy/http/http_message.h"
#include "wire/launch.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TUNNEL_SECONDS 60
#define STATUS_PROXY_AUTHENTICATION 407

static bool range_holds(const char *entry, const char *slash, const struct proxy_host *host)
{
    struct proxy_host base;
    if (!host->is_address || proxy_host_parse(entry, (size_t)(slash - entry), &base) < 0 ||
        !base.is_address)
        return false;
    unsigned long bits = strtoul(slash + 1, NULL, 10) + (strchr(entry, ':') ? 0 : 96);
    for (unsigned long i = 0; i < MIN(bits, 128); i++) {
        if ((base.address.s6_addr[i / 8] ^ host->address.s6_addr[i / 8]) & (0x80 >> i % 8))
            return false;
    }
    return true;
}

bool upstream_entry_exempts(const char *entry, const struct proxy_host *host, uint16_t port)
{
    const char *slash = strchr(entry, '/');
    if (slash)
        return range_holds(entry, slash, host);
    if (strcmp(entry, "*") == 0)
        return true;
    entry += strspn(entry, "*.");
    struct proxy_rule rule = {0};
    if (proxy_authority_parse(entry, strlen(entry), &rule.host, &rule.port) < 0 ||
        (rule.port && rule.port != port))
        return false;
    bool same = proxy_rule_matches_host(&rule, host);
    rule.wildcard = true;
    return same || proxy_rule_matches_host(&rule, host);
}

bool upstream_find(const struct proxy_host *host, uint16_t port, struct subject *proxy)
{
    const struct launch_record *upstream = launch_next("upstream", NULL);
    if (!upstream || proxy_host_is_local(host))
        return false;
    LAUNCH_FOR_EACH(record, "no-proxy") {
        if (upstream_entry_exempts(record->fields[0], host, port))
            return false;
    }
    const char *authority = upstream->fields[0];
    return proxy_authority_parse(authority, strlen(authority), &proxy->host, &proxy->port) == 0;
}

void upstream_write_credentials(struct buffer *output)
{
    const char *credentials = launch_next("upstream", NULL)->fields[1];
    if (!credentials[0])
        return;
    buffer_printf(output, "Proxy-Authorization: Basic ");
    buffer_append_base64(output, credentials, strlen(credentials));
    buffer_printf(output, "\r\n");
}

/* Returns the status, or 0 if no well-formed answer came. */
static unsigned read_answer(struct peer *proxy)
{
    struct http_message answer = {0};
    http_message_begin(&answer, HTTP_RESPONSE, NULL, NULL);
    enum http_step step = HTTP_STEP_MORE;
    while (step == HTTP_STEP_MORE && !proxy->ended) {
        peer_flush(proxy);
        if (peer_fill(proxy))
            step = http_message_parse(&answer, &proxy->input);
        else if (!peer_wait(proxy, NULL, TUNNEL_SECONDS))
            break;
    }
    http_message_free(&answer);
    return step == HTTP_STEP_HEAD ? answer.parser.status_code : 0;
}

bool upstream_tunnel(struct peer *proxy, const struct subject *destination, struct problem *problem)
{
    char authority[PROXY_AUTHORITY_MAX];
    proxy_authority_format(&destination->host, destination->port, authority);
    buffer_printf(&proxy->output, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    upstream_write_credentials(&proxy->output);
    buffer_printf(&proxy->output, "\r\n");
    unsigned status = read_answer(proxy);
    if (status / 100 == 2)
        return true;
    if (status == 0)
        return problem_fail(problem, EHOSTUNREACH, "the upstream proxy gave no HTTP answer");
    return problem_fail(problem, EHOSTUNREACH, "the upstream proxy answered %u%s", status,
                        status == STATUS_PROXY_AUTHENTICATION || status == 401
                            ? "; check USER:PASSWORD@ in its URL"
                            : "");
}
