/* A guest can cause events without end, so noting one allocates nothing unless it is kept. */
#include "network_report.h"

#include "network_advice.h"
#include "network_log.h"

#include <string.h>
#include <unistd.h>

#define LINES_MAX 200
#define UNLISTED_SHOWN 5
#define OTHERS_SHOWN 5
#define LINE_MAX_BYTES 1024

/* Afterwards the field can stand in JSON and on a terminal as it is. */
static void make_plain(char *field, size_t size)
{
    field[size - 1] = '\0';
    for (; *field; field++) {
        if (*field < ' ' || *field > '~' || *field == '"' || *field == '\\')
            *field = '?';
    }
}

static void log_event(const struct proxy_event *event, const char *rule)
{
    static const char *const names[] = {
        [PROXY_EVENT_CONNECTION] = "connection", [PROXY_EVENT_INCOMING] = "incoming",
        [PROXY_EVENT_REQUEST] = "request",       [PROXY_EVENT_UNLISTED] = "denied",
        [PROXY_EVENT_REFUSED] = "denied",        [PROXY_EVENT_FAILED] = "failed",
    };
    const char *const optional[][2] = {{"method", event->method},
                                       {"path", event->path},
                                       {"reason", event->reason},
                                       {"allow", rule}};
    char members[sizeof(*event) + 2 * PROXY_RULE_TEXT_MAX];
    int length =
        snprintf(members, sizeof(members), "\"host\":\"%s\",\"port\":%u", event->host, event->port);
    for (size_t i = 0; i < ARRAY_SIZE(optional); i++) {
        if (optional[i][1][0])
            length += snprintf(members + length, sizeof(members) - (size_t)length, ",\"%s\":\"%s\"",
                               optional[i][0], optional[i][1]);
    }
    network_log_write(names[event->kind], members);
}

static void keep(struct network_report *report, struct strings *list, const char *line)
{
    if (strings_contain(list, line))
        return;
    if (list->count < LINES_MAX)
        strings_add(list, text_copy(line, strlen(line)));
    else
        report->overflowed = true;
}

static void describe(const struct proxy_event *event, const struct proxy_host *host,
                     char line[LINE_MAX_BYTES])
{
    char authority[PROXY_AUTHORITY_MAX] = "a connection";
    if (host->text[0])
        proxy_authority_format(host, event->port, authority);
    snprintf(line, LINE_MAX_BYTES, "%s%s%s%.100s", event->method, event->method[0] ? " " : "",
             authority, event->path);
}

void network_report_note(struct network_report *report, struct proxy_event *event)
{
    if (event->kind < PROXY_EVENT_CONNECTION || event->kind > PROXY_EVENT_FAILED)
        return;
    make_plain(event->host, sizeof(event->host));
    make_plain(event->method, sizeof(event->method));
    make_plain(event->reason, sizeof(event->reason));
    make_plain(event->path, sizeof(event->path));
    struct proxy_host host;
    if (proxy_host_parse(event->host, strlen(event->host), &host) < 0)
        host = (struct proxy_host){0};

    char subject[LINE_MAX_BYTES];
    char rule[PROXY_RULE_TEXT_MAX] = "";
    describe(event, &host, subject);
    /* A program that polls a port of the host until it opens is no news. */
    bool news = event->kind == PROXY_EVENT_REFUSED ||
                (event->kind == PROXY_EVENT_FAILED && !proxy_host_is_local(&host));
    if (event->kind == PROXY_EVENT_UNLISTED && host.text[0]) {
        proxy_rule_suggest(&host, event->port, event->method, event->path, rule);
        keep(report, &report->unlisted, subject);
        keep(report, &report->flags, rule);
    } else if (news) {
        char line[2 * LINE_MAX_BYTES];
        snprintf(line, sizeof(line), "%s %s: %s",
                 event->kind == PROXY_EVENT_FAILED ? "could not serve" : "denied", subject,
                 event->reason);
        keep(report, &report->others, line);
    }
    if (!network_log_is_open())
        return;
    bool quoted = rule[0] == '\'';
    if (quoted)
        rule[strlen(rule) - 1] = '\0';
    log_event(event, rule + quoted);
}

/* Asking npm takes a moment, so it is done only where npm is likely to have been at work. */
static bool npm_is_likely(const struct network_report *report)
{
    const struct strings *words = &report->settings->operands;
    const char *command = strings_join(words, " ");
    return strstr(command, "npm") || strstr(command, "npx") ||
           strstr(strings_join(&report->unlisted, " "), "npm") ||
           (report->rules->workspace &&
            access(path_join(report->rules->workspace, "package.json"), F_OK) == 0);
}

static void suggest_npm(const struct network_report *report)
{
    struct proxy_target registry;
    const struct proxy_npm *npm = npm_is_likely(report) ? proxy_npm_settings(report->rules) : NULL;
    if (!npm || proxy_target_parse(npm->registries[0].url, &registry) < 0)
        return;
    char authority[PROXY_AUTHORITY_MAX];
    proxy_authority_format(&registry.host, registry.port, authority);
    if (strings_contain(&report->unlisted, authority))
        notice("%s is npm's registry; to allow installing from it, and nothing else: --allow @npm",
               registry.host.text);
}

static void advise(const struct network_report *report)
{
    struct strings advised = {0};
    struct strings narrowed = {0};
    for (size_t i = 0; i < report->flags.count; i++) {
        const char *rule = report->flags.items[i];
        struct strings advice = advice_for(rule);
        if (advice.count == 0)
            notice("no flag is advised for %s, which would let data or credentials out", rule);
        else if (advice.items[0][0] != '@' && !text_equal(advice.items[0], rule))
            strings_add(&narrowed, rule);
        for (size_t j = 0; j < advice.count; j++) {
            if (!strings_contain(&advised, advice.items[j]))
                strings_add(&advised, advice.items[j]);
        }
    }
    if (advised.count > 0)
        notice("to allow %s%s: --allow %s", report->flags.count == 1 ? "it" : "them",
               report->settings->has_ceiling ? ", if the administrator's policy does" : "",
               strings_join(&advised, " --allow "));
    if (narrowed.count > 0)
        notice("that only reads from %s, where anyone can receive uploads; run with it to learn "
               "what else is needed",
               strings_join(&narrowed, ", "));
}

static void summarize_unlisted(const struct network_report *report)
{
    struct strings few = {report->unlisted.items, MIN(report->unlisted.count, UNLISTED_SHOWN)};
    size_t more = report->unlisted.count - few.count;
    notice("network: denied %s%s%s", strings_join(&few, ", "),
           more ? text_format(" and %zu more", more) : "", report->overflowed ? ", at least" : "");
    advise(report);
    suggest_npm(report);
}

void network_report_summarize(const struct network_report *report)
{
    const struct strings *others = &report->others;
    for (size_t i = 0; i < MIN(others->count, OTHERS_SHOWN); i++)
        notice("network: %s", others->items[i]);
    if (others->count > OTHERS_SHOWN)
        notice("network: and %zu more like these; --log FILE records all",
               others->count - OTHERS_SHOWN);
    if (report->unlisted.count > 0)
        summarize_unlisted(report);
}
