#include "http_request.h"

#include "credentials.h"
#include "netstack/proxy/upstream.h"

#include <string.h>

/* Written anew, or meant for a proxy. */
static const char *const replaced_headers[] = {
    "Content-Length", "Transfer-Encoding", "Connection",          "Upgrade",        "TE",
    "Trailer",        "Proxy-Connection",  "Proxy-Authorization", "HTTP2-Settings", NULL,
};
/* Each could make a response that the scrubber cannot read, or hand a secret over in slices. */
static const char *const unscannable_headers[] = {
    "Accept-Encoding", "Accept-Charset",           "Range", "Request-Range",
    "If-Range",        "Sec-WebSocket-Extensions", NULL,
};
/* Some servers let these replace the method, the path or the host that was judged. */
static const char *const overriding_headers[] = {
    "X-HTTP-Method-Override",
    "X-HTTP-Method",
    "X-Method-Override",
    "X-Original-URL",
    "X-Rewrite-URL",
    "X-Forwarded-Host",
    NULL,
};

/* Whether the rules could tell two requests on this connection apart. */
static bool is_inspected(const struct route *route)
{
    return proxy_judge_connection(&config.rules, &route->subject.host, route->subject.port)
               .verdict == PROXY_INSPECT;
}

static bool check_authority(const struct route *route, const char *text, size_t length,
                            struct problem *problem)
{
    struct proxy_host host;
    uint16_t port;
    if (proxy_authority_parse(text, length, &host, &port) < 0)
        return problem_malformed(problem, 400, "the request names a malformed host");
    if (strcmp(host.text, route->subject.host.text) != 0)
        return problem_refuse(problem, "the request names another host, %s", host.text);
    if (port && port != route->subject.port)
        return problem_refuse(problem, "the request names another port, %u", port);
    return true;
}

static bool check_target(struct http_request *request, const struct http_message *message,
                         struct route *route, struct problem *problem)
{
    const char *target = message->text;
    const char *scheme = route->tls ? "https://" : "http://";
    if (message->parser.method == HTTP_CONNECT)
        return problem_refuse(problem, "CONNECT would reach another host; see --upstream-proxy");
    if (strncasecmp(target, scheme, strlen(scheme)) == 0) {
        target += strlen(scheme);
        size_t length = strcspn(target, "/");
        if (!check_authority(route, target, length, problem))
            return false;
        target = target[length] ? target + length : "/";
    }
    request->target = target;
    bool normal = proxy_path_normalize(target, strcspn(target, "?"), request->path) == 0;
    /* Where no rule looks at paths, the server may make of an odd one what it likes. */
    if (!normal && (target[0] == '/' || strcmp(target, "*") == 0) && !is_inspected(route))
        memcpy(request->path, "/", sizeof("/"));
    else if (!normal || strchr(target, '#'))
        return problem_malformed(problem, 400, "the path is malformed, ambiguous or too long");
    route->subject.path = request->path;
    return true;
}

static bool check_host(const struct http_message *message, const struct route *route,
                       struct problem *problem)
{
    size_t count;
    const char *host = http_message_find(message, "Host", &count);
    if (count == 0 && message->parser.http_minor == 0)
        return true;
    if (count != 1)
        return problem_malformed(problem, 400, "a request needs exactly one Host header");
    return check_authority(route, host, strlen(host), problem);
}

static bool check_unambiguous(const struct http_message *message, struct problem *problem)
{
    /* A server that expects no body would read it as the next request, which nobody judged. */
    uint8_t method = message->parser.method;
    if (message->has_body && (method == HTTP_GET || method == HTTP_HEAD || method == HTTP_TRACE))
        return problem_refuse(problem, "a request with this method may not have a body");
    for (size_t i = 0; i < message->header_count; i++) {
        if (http_name_is_among(message->headers[i].name, overriding_headers))
            return problem_refuse(problem, "the %s header could override what the rules judged",
                                  message->headers[i].name);
    }
    return true;
}

/* After a switch to anything but WebSocket, such as h2c, further requests would go unjudged. */
static void write_connection(struct http_request *request, const struct http_message *message,
                             const struct route *route)
{
    const char *protocol = http_message_find(message, "Upgrade", NULL);
    bool unchecked = route->decision.any_tcp && !route->secret && !route->decision.guarded &&
                     !http_message_find(message, "HTTP2-Settings", NULL);
    request->upgrade = message->parser.upgrade && protocol && !message->has_body &&
                       (unchecked || strcasecmp(protocol, "websocket") == 0);
    if (request->upgrade)
        buffer_printf(&request->headers, "Connection: Upgrade\r\nUpgrade: %s\r\n", protocol);
    else if (http_message_find(message, "Connection", NULL))
        buffer_printf(&request->headers, "Connection: %s\r\n",
                      message->keep_alive ? "keep-alive" : "close");
}

static void write_headers(struct http_request *request, const struct http_message *message,
                          const struct route *route)
{
    buffer_clear(&request->headers);
    for (size_t i = 0; i < message->header_count; i++) {
        const struct http_header *header = &message->headers[i];
        bool guarded = route->secret && (credentials_is_header(header->name) ||
                                         http_name_is_among(header->name, unscannable_headers));
        if (!guarded && !http_name_is_among(header->name, replaced_headers))
            buffer_printf(&request->headers, "%s: %s\r\n", header->name, header->value);
    }
    if (route->secret)
        buffer_printf(&request->headers, "Accept-Encoding: identity\r\n");
    write_connection(request, message, route);
}

static const char *query_of(const struct http_request *request)
{
    return request->target + strcspn(request->target, "?");
}

bool http_request_judge(struct http_request *request, const struct http_message *message,
                        struct route *route, struct problem *problem)
{
    struct subject *subject = &route->subject;
    subject->method = llhttp_method_name(message->parser.method);
    if (!check_target(request, message, route, problem) || !check_host(message, route, problem))
        return false;
    if (is_inspected(route)) {
        route->decision = proxy_judge_request(&config.rules, &subject->host, subject->port,
                                              subject->method, subject->path);
        if (!problem_check_decision(problem, &route->decision) ||
            !check_unambiguous(message, problem))
            return false;
    } else if (route->decision.guarded && http_message_find(message, "X-Forwarded-Host", NULL)) {
        return problem_refuse(problem, "the X-Forwarded-Host header could name a denied host");
    }
    write_headers(request, message, route);
    return !route->secret ||
           credentials_write(route, message, query_of(request), &request->headers, problem);
}

void http_request_write(const struct http_request *request, const struct http_message *message,
                        const struct route *route, struct buffer *output)
{
    char authority[PROXY_AUTHORITY_MAX];
    buffer_printf(output, "%s ", route->subject.method);
    if (route->forwarding) {
        proxy_authority_format(&route->subject.host, 0, authority);
        buffer_printf(output, "http://%s", authority);
    }
    if (is_inspected(route))
        buffer_printf(output, "%s%s", request->path, query_of(request));
    else
        buffer_printf(output, "%s", request->target);
    buffer_printf(output, " HTTP/1.%u\r\n", message->parser.http_minor);
    buffer_append(output, buffer_data(&request->headers), buffer_length(&request->headers));
    if (route->forwarding)
        upstream_write_credentials(output);
    http_write_framing(message, output);
}
