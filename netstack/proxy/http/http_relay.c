#include "http_relay.h"

#include "scrub.h"

#include <string.h>

#define STATUS_SWITCHING 101

static const char *const framing_headers[] = {"Content-Length", "Transfer-Encoding", "Trailer",
                                              NULL};

/* A company proxy's error page may quote the request, with the password that was added to it. */
static bool needs_scrubbing(const struct route *route)
{
    return route->secret || route->forwarding;
}

static void on_request_body(void *context, const char *bytes, size_t length)
{
    struct http_relay *relay = context;
    http_write_body(&relay->request, bytes, length, &relay->server->output);
}

static void release_scrubbed(struct http_relay *relay, size_t length)
{
    http_write_body(&relay->response, buffer_data(&relay->unscrubbed), length,
                    &relay->guest->output);
    buffer_consume(&relay->unscrubbed, length);
}

static void on_response_body(void *context, const char *bytes, size_t length)
{
    struct http_relay *relay = context;
    if (!needs_scrubbing(relay->route)) {
        http_write_body(&relay->response, bytes, length, &relay->guest->output);
        return;
    }
    buffer_append(&relay->unscrubbed, bytes, length);
    release_scrubbed(relay, scrub_pending(&relay->unscrubbed));
}

void http_relay_start(struct http_relay *relay)
{
    relay->asked = relay->answering = false;
    relay->route->subject.method = relay->route->subject.path = NULL;
    http_message_begin(&relay->request, HTTP_REQUEST, on_request_body, relay);
}

static void expect_response(struct http_relay *relay)
{
    http_message_begin(&relay->response, HTTP_RESPONSE, on_response_body, relay);
    relay->response.answers_head = relay->request.parser.method == HTTP_HEAD;
}

void http_relay_free(struct http_relay *relay)
{
    http_message_free(&relay->request);
    http_message_free(&relay->response);
    buffer_free(&relay->judged.headers);
    buffer_free(&relay->unscrubbed);
    buffer_free(&relay->websocket.pending);
}

static void explain(const struct subject *subject, const struct problem *problem,
                    struct buffer *text)
{
    char authority[PROXY_AUTHORITY_MAX];
    proxy_authority_format(&subject->host, subject->port, authority);
    buffer_printf(text, "interpose %s %s %s%s: %s\n",
                  problem->kind == PROXY_EVENT_FAILED ? "could not serve" : "denied",
                  subject->method ? subject->method : "a request to", authority,
                  subject->path ? subject->path : "", problem->reason);
    if (problem->kind == PROXY_EVENT_UNLISTED) {
        char rule[PROXY_RULE_TEXT_MAX];
        proxy_rule_suggest(&subject->host, subject->port, subject->method, subject->path, rule);
        buffer_printf(text, "To allow it, run the sandbox with: --allow %s\n", rule);
    }
}

/* Ends the connection, with an explanation if the guest still waits for a response. */
static void give_up(struct http_relay *relay, const struct problem *problem)
{
    event_problem(&relay->route->subject, problem);
    relay->state = relay->answering ? HTTP_RELAY_ABORTED : HTTP_RELAY_FINISHED;
    if (relay->answering)
        return;
    struct buffer text = {0};
    explain(&relay->route->subject, problem, &text);
    buffer_printf(&relay->guest->output,
                  "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                  "Content-Length: %zu\r\nConnection: close\r\n\r\n",
                  problem->status,
                  problem->status == 403   ? "Forbidden"
                  : problem->status == 400 ? "Bad Request"
                                           : "Bad Gateway",
                  buffer_length(&text));
    if (!relay->request.has_head || relay->request.parser.method != HTTP_HEAD)
        buffer_move(&relay->guest->output, &text);
    buffer_free(&text);
}

static bool forward_request(struct http_relay *relay, struct problem *problem)
{
    struct route *route = relay->route;
    if (!http_request_judge(&relay->judged, &relay->request, route, problem) ||
        !relay->reach_server(route, relay->server, problem))
        return false;
    event_log(PROXY_EVENT_REQUEST, &route->subject);
    http_request_write(&relay->judged, &relay->request, route, &relay->server->output);
    expect_response(relay);
    relay->asked = true;
    return true;
}

static bool parse_request(struct http_relay *relay, struct problem *problem)
{
    for (;;) {
        switch (http_message_parse(&relay->request, &relay->guest->input)) {
        case HTTP_STEP_HEAD:
            if (!forward_request(relay, problem))
                return false;
            break;
        case HTTP_STEP_END:
            http_write_end(&relay->request, &relay->server->output);
            return true;
        case HTTP_STEP_MORE:
            return true;
        case HTTP_STEP_ERROR:
            return problem_malformed(problem, 400, "the request is malformed: %s",
                                     relay->request.error);
        }
    }
}

static bool step_request(struct http_relay *relay)
{
    struct peer *guest = relay->guest;
    if (buffer_length(&guest->input) == 0) {
        if (relay->asked)
            return peer_forward(guest, relay->server);
        if (guest->ended)
            relay->state = HTTP_RELAY_FINISHED;
        return guest->ended;
    }
    if (relay->request.complete || peer_is_congested(relay->server))
        return false;
    struct problem problem;
    if (!parse_request(relay, &problem))
        give_up(relay, &problem);
    return true;
}

static bool is_scannable(const struct http_message *response)
{
    size_t count;
    const char *coding = http_message_find(response, "Content-Encoding", &count);
    return !response->has_body || !coding || (count == 1 && strcasecmp(coding, "identity") == 0);
}

static bool forward_response(struct http_relay *relay, struct problem *problem)
{
    const struct http_message *response = &relay->response;
    const struct secret *secret = relay->route->secret;
    unsigned status = response->parser.status_code;
    if (status == STATUS_SWITCHING && !relay->judged.upgrade)
        return problem_fail(problem, EPROTO, "the server switched protocols unasked");
    if (secret && !is_scannable(response))
        return problem_fail(problem, EPROTO,
                            "the response is compressed, so it cannot be searched for $%s",
                            secret->name);

    struct buffer *output = &relay->guest->output;
    size_t before = buffer_length(output);
    buffer_printf(output, "HTTP/1.%u %03u %s\r\n", response->parser.http_minor, status,
                  response->text);
    for (size_t i = 0; i < response->header_count; i++) {
        const struct http_header *header = &response->headers[i];
        /* A client would send the cookie back, and be refused for bringing another credential. */
        bool cookie = secret && strcasecmp(header->name, "Set-Cookie") == 0;
        if (!cookie && !http_name_is_among(header->name, framing_headers))
            buffer_printf(output, "%s: %s\r\n", header->name, header->value);
    }
    if (needs_scrubbing(relay->route))
        scrub_text(buffer_data(output) + before, buffer_length(output) - before);
    http_write_framing(response, output);
    relay->answering = status >= 200 || status == STATUS_SWITCHING;
    return true;
}

static void end_response(struct http_relay *relay)
{
    release_scrubbed(relay, scrub_finish(&relay->unscrubbed));
    http_write_end(&relay->response, &relay->guest->output);
    if (!relay->answering)
        expect_response(relay);
    else if (relay->response.parser.status_code == STATUS_SWITCHING)
        relay->state = HTTP_RELAY_SWITCHED;
    else if (!relay->response.keep_alive || !relay->request.keep_alive)
        relay->state = HTTP_RELAY_FINISHED;
}

static bool parse_response(struct http_relay *relay, struct problem *problem)
{
    for (;;) {
        enum http_step step = http_message_parse(&relay->response, &relay->server->input);
        if (step == HTTP_STEP_ERROR)
            return problem_fail(problem, EPROTO, "the response is malformed: %s",
                                relay->response.error);
        if (step == HTTP_STEP_END)
            end_response(relay);
        if (step != HTTP_STEP_HEAD)
            return true;
        if (!forward_response(relay, problem))
            return false;
    }
}

/* The guest sees the end that it would have seen without the proxy, and retries as it would. */
static void server_ended(struct http_relay *relay)
{
    if (!relay->server->broken && relay->answering && http_message_runs_to_close(&relay->response))
        release_scrubbed(relay, scrub_cut_short(&relay->unscrubbed));
    relay->state = relay->server->broken ? HTTP_RELAY_ABORTED : HTTP_RELAY_FINISHED;
}

static bool step_response(struct http_relay *relay)
{
    struct peer *server = relay->server;
    bool expected = relay->asked && !relay->response.complete;
    if (buffer_length(&server->input) == 0 && !server->ended)
        return false;
    struct problem problem;
    if (!expected)
        relay->state = HTTP_RELAY_FINISHED;
    else if (buffer_length(&server->input) == 0)
        server_ended(relay);
    else if (peer_is_congested(relay->guest))
        return false;
    else if (!parse_response(relay, &problem))
        give_up(relay, &problem);
    return true;
}

static bool step_switched(struct http_relay *relay)
{
    struct peer *server = relay->server;
    bool changed = peer_forward(relay->guest, server);
    if (!relay->route->secret)
        return peer_forward(server, relay->guest) || changed;
    if (peer_is_congested(relay->guest))
        return changed;
    size_t before = buffer_length(&server->input);
    if (!websocket_scrub(&relay->websocket, &server->input, &relay->guest->output)) {
        struct problem problem;
        problem_fail(&problem, EPROTO, "a WebSocket frame cannot be searched for $%s",
                     relay->route->secret->name);
        give_up(relay, &problem);
        return true;
    }
    if (server->ended)
        relay->state = server->broken ? HTTP_RELAY_ABORTED : HTTP_RELAY_FINISHED;
    return changed || server->ended || buffer_length(&server->input) != before;
}

bool http_relay_step(struct http_relay *relay)
{
    if (relay->state == HTTP_RELAY_SWITCHED)
        return step_switched(relay);
    if (relay->state != HTTP_RELAY_MESSAGES)
        return false;
    if (relay->asked && relay->request.complete && relay->response.complete) {
        http_relay_start(relay);
        return true;
    }
    return step_response(relay) || step_request(relay);
}
