/*
 * Plays both a guest and a server to the proxy's HTTP relay. Besides not crashing, the relay must
 * pass on only requests that the rules allow, and must keep the secret from the guest and off any
 * connection without TLS.
 *
 * An input is a byte of flags, the guest's bytes, SEPARATOR and the server's bytes.
 *
 * Links: proxy
 */
#include "netstack/proxy/http/http_relay.h"
#include "netstack/proxy/http/scrub.h"

#include <stdlib.h>
#include <string.h>

#define HOST "a.test"
/* No path can hold a space, so this reaches the guest only if it came from the server. */
#define SECRET "made up/0123"
#define SEPARATOR "\n====\n"

enum {
    FLAG_TLS = 1,
    FLAG_SECRET = 2,
    FLAG_BYTEWISE = 4,
    FLAG_SERVER_RESETS = 8,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void configure(void)
{
    static struct secret secret = {.name = "TOKEN", .placeholder = "placeholder", .value = SECRET};
    require(proxy_rules_add(&config.rules, false, "GET,HEAD " HOST "/pkg/*", "") == 0 &&
            proxy_rules_add(&config.rules, false, "POST " HOST "/upload", "") == 0 &&
            proxy_rules_add(&config.rules, true, HOST "/pkg/private/*", "") == 0 &&
            proxy_rules_add(&secret.hosts, false, HOST, "") == 0);
    config.secrets = &secret;
    config.secret_count = 1;
    scrub_register(SECRET, 0);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The rules again, written without the code that is being tested. */
static void check_request(const struct http_message *request)
{
    const char *target = request->text;
    size_t length = strcspn(target, "?");
    require(!memmem(target, length, "/../", strlen("/../")));
    if (request->parser.method == HTTP_POST) {
        require(length == strlen("/upload") && starts_with(target, "/upload"));
        return;
    }
    require(request->parser.method == HTTP_GET || request->parser.method == HTTP_HEAD);
    require(starts_with(target, "/pkg/") && !starts_with(target, "/pkg/private/"));
    require(!request->has_body);
}

static void ignore_body(UNUSED void *context, UNUSED const char *bytes, UNUSED size_t length)
{
}

/* Reads what the server got as a server would. Past a switch of protocols there are no requests. */
static void check_requests(struct buffer *received, bool switched)
{
    static struct http_message request;
    enum http_step step = HTTP_STEP_END;
    while (step != HTTP_STEP_MORE) {
        if (step == HTTP_STEP_END)
            http_message_begin(&request, HTTP_REQUEST, ignore_body, NULL);
        step = http_message_parse(&request, received);
        require(step != HTTP_STEP_ERROR);
        if (step == HTTP_STEP_HEAD)
            check_request(&request);
        if (step == HTTP_STEP_END && switched && request.parser.upgrade)
            break;
    }
    http_message_free(&request);
}

static bool reach_server(UNUSED struct route *route, UNUSED struct peer *server,
                         UNUSED struct problem *problem)
{
    return true;
}

struct side {
    struct peer peer;
    const char *next;
    const char *end;
    struct buffer received;
};

static bool feed(struct side *side, size_t most)
{
    size_t length = MIN(most, (size_t)(side->end - side->next));
    buffer_append(&side->peer.input, side->next, length);
    side->next += length;
    return length > 0;
}

static void settle(struct http_relay *relay, struct side *guest, struct side *server)
{
    while (http_relay_step(relay)) {
        buffer_move(&guest->received, &guest->peer.output);
        buffer_move(&server->received, &server->peer.output);
    }
}

static bool has_secret(const struct buffer *bytes)
{
    return memmem(buffer_data(bytes), buffer_length(bytes), SECRET, strlen(SECRET));
}

static void release(struct side *side)
{
    buffer_free(&side->peer.input);
    buffer_free(&side->peer.output);
    buffer_free(&side->received);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!config.secrets)
        configure();
    const char *text = (const char *)data + 1;
    const char *middle = size ? memmem(text, size - 1, SEPARATOR, strlen(SEPARATOR)) : NULL;
    if (!middle)
        return 0;
    unsigned flags = data[0];
    struct side guest = {.next = text, .end = middle};
    struct side server = {.next = middle + strlen(SEPARATOR), .end = text + size - 1};
    struct route route = {
        .subject = {.host.text = HOST, .port = flags & FLAG_TLS ? 443 : 80},
        .secret = flags & FLAG_SECRET ? config.secrets : NULL,
        .tls = flags & FLAG_TLS,
    };
    struct http_relay relay = {.route = &route,
                               .guest = &guest.peer,
                               .server = &server.peer,
                               .reach_server = reach_server};
    http_relay_start(&relay);

    size_t most = flags & FLAG_BYTEWISE ? 1 : SIZE_MAX;
    while ((relay.asked && feed(&server, most)) || feed(&guest, most))
        settle(&relay, &guest, &server);
    bool switched = relay.response.parser.status_code == 101;
    server.peer.ended = true;
    server.peer.broken = flags & FLAG_SERVER_RESETS;
    settle(&relay, &guest, &server);

    /* A frame's length byte could pass for a letter, so frames are left to the proxy's tests. */
    require(!route.secret || switched || !has_secret(&guest.received));
    require(route.tls || !has_secret(&server.received) || memmem(text, middle - text, "made", 4));
    check_requests(&server.received, switched);
    http_relay_free(&relay);
    release(&guest);
    release(&server);
    return 0;
}
