/* Starts, hears and ends the proxy. It exits by itself when interpose or the sentry is gone. */
#include "network.h"

#include "network_log.h"
#include "network_options.h"
#include "network_report.h"
#include "network_trust.h"
#include "sentry/host/run/sentry_process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* So that a flood of events does not keep interpose from its other work. */
#define EVENTS_A_TURN 64

struct network {
    const struct proxy_rules *rules;
    struct network_report report;
    struct network_trust trust;
    struct strings variables;
    pid_t proxy; /* 0 if there is none, or once it is reaped */
    int events;
    int channel;
};

/* What the allow rules ask of the proxy. */
struct needs {
    bool any;
    bool npm;
    bool ends_some_tls;
    bool ends_all_tls;
};

static struct needs describe_rules(const struct proxy_rules *rules, struct launch_builder *records)
{
    struct needs needs = {.ends_all_tls = true};
    for (size_t i = 0; i < rules->count; i++) {
        const struct proxy_rule *rule = &rules->items[i];
        char text[PROXY_RULE_TEXT_MAX];
        proxy_rule_format(rule, text);
        const char *flags = text_format("%s%s%s", rule->any_tcp ? "t" : "",
                                        rule->public_only ? "p" : "", rule->fold_case ? "f" : "");
        LAUNCH_ADD(records, "rule", rule->deny ? "deny" : "allow", text, flags, rule->written);
        needs.ends_some_tls |= proxy_rule_is_narrow(rule) || proxy_rule_is_guarded(rules, rule);
        if (rule->deny)
            continue;
        needs.any = true;
        needs.npm |= text_equal(rule->written, "@npm");
        needs.ends_all_tls &= proxy_rule_is_narrow(rule);
    }
    return needs;
}

/* The guest's home has none of the user's npm settings. Returns npm's file of CAs, or "". */
static const char *pass_npm_settings(struct network *network)
{
    const struct proxy_npm *npm = proxy_npm_settings(network->rules);
    if (!npm)
        fail("%s", error_message());
    for (size_t i = 0; i < npm->count; i++)
        strings_add(&network->variables, text_format("npm_config_%s=%s", npm->registries[i].key,
                                                     npm->registries[i].url));
    return npm->ca_file;
}

static void describe_switches(const struct settings *settings, struct launch_builder *records)
{
    if (network_log_is_open())
        LAUNCH_ADD(records, "option", "log");
    if (settings_has(settings, OPTION_SINGLE_WALL))
        LAUNCH_ADD(records, "option", "single-wall");
    SETTINGS_FOR_EACH(setting, settings, OPTION_DIAGNOSTIC)
        LAUNCH_ADD(records, "option", setting->text);
}

static void spawn_proxy(struct network *network, struct launch_builder *records)
{
    int descriptors[LAUNCH_FIRST_FREE];
    memset(descriptors, -1, sizeof(descriptors));
    int events[2];
    int channel[2];
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    descriptors[PROXY_RECORDS] = launch_finish(records);
    if (descriptors[PROXY_RECORDS] < 0)
        errno = -descriptors[PROXY_RECORDS];
    if (nothing < 0 || descriptors[PROXY_RECORDS] < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, events) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0 ||
        fcntl(channel[0], F_SETFL, O_NONBLOCK) < 0)
        fail("cannot prepare the proxy: %m");
    descriptors[STDIN_FILENO] = descriptors[STDOUT_FILENO] = descriptors[STDERR_FILENO] = nothing;
#ifdef INTERPOSE_SANITIZE
    descriptors[STDERR_FILENO] = STDERR_FILENO; /* for the sanitizers' reports */
#endif
    descriptors[PROXY_EVENTS] = events[1];
    descriptors[PROXY_CHANNEL] = channel[1];
    network->proxy = process_spawn(path_of_program("interpose-proxy"), descriptors);
    if (network->proxy < 0)
        fail("%s", error_message());
    network->events = events[0];
    network->channel = channel[0];
    close(nothing);
    for (int number = PROXY_RECORDS; number < PROXY_FIRST_FREE; number++)
        close(descriptors[number]);
}

/* Returns as recv does. */
static ssize_t receive(const struct network *network, struct proxy_event *event, int flags)
{
    ssize_t length;
    do {
        length = recv(network->events, event, sizeof(*event) - 1, flags);
    } while (length < 0 && errno == EINTR);
    if (length >= 0)
        memset((char *)event + length, 0, sizeof(*event) - (size_t)length);
    event->reason[sizeof(event->reason) - 1] = '\0';
    return length;
}

/* Returns its wait status. */
static int end_proxy(struct network *network)
{
    int status = 0;
    kill(network->proxy, SIGKILL);
    while (waitpid(network->proxy, &status, 0) < 0 && errno == EINTR)
        continue;
    close(network->events);
    network->proxy = 0;
    network->events = -1;
    return status;
}

static const char *describe_end(int status)
{
    return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                               : text_format("status %d", WEXITSTATUS(status));
}

/* Returns the certificate of the run's CA, or "". */
static const char *await_ready(struct network *network)
{
    struct proxy_event event = {0};
    if (receive(network, &event, 0) > 0 && event.kind == PROXY_EVENT_READY)
        return text_copy(event.path, strlen(event.path));
    int status = end_proxy(network);
    if (event.kind == PROXY_EVENT_FATAL)
        fail("%s", event.reason);
    fail("the proxy ended as it started (%s); check that OpenSSL 3 is installed",
         describe_end(status));
}

struct network *network_start(const struct settings *settings, const char *workspace)
{
    struct network *network = allocate(1, sizeof(*network));
    network->events = network->channel = -1;
    network->rules = network_rules(settings, workspace);
    network->report = (struct network_report){.settings = settings, .rules = network->rules};
    if (settings_has(settings, OPTION_LOG))
        network_log_open(settings_text(settings, OPTION_LOG, NULL));

    struct launch_builder records = {0};
    struct needs needs = describe_rules(network->rules, &records);
    network_options_describe_secrets(settings, network->rules, &records, &network->variables);
    if (needs.any || settings_has(settings, OPTION_CA_FILE))
        network->trust =
            network_trust_gather(settings, needs.npm ? pass_npm_settings(network) : "");
    if (!needs.any && !settings_has(settings, OPTION_PUBLISH)) {
        free(records.bytes);
        return network;
    }

    describe_switches(settings, &records);
    network_options_describe_addresses(settings, &records);
    if (needs.any)
        network_options_describe_upstream(settings, &records);
    if (needs.any && (needs.ends_some_tls || settings_has(settings, OPTION_SECRET))) {
        LAUNCH_ADD(&records, "option", "authority");
        LAUNCH_ADD(&records, "trusted", network->trust.extra);
        LAUNCH_ADD(&records, "trusted", network->trust.system);
    }
    spawn_proxy(network, &records);
    network->trust.authority = await_ready(network);
    if (needs.any && network_trust_is_needed(&network->trust))
        network_trust_add_variables(needs.ends_all_tls, &network->variables);
    else
        network->trust.system = NULL;
    return network;
}

static void describe_host_port(uint16_t port, struct launch_builder *builder)
{
    LAUNCH_ADD(builder, "host-port", text_format("%u", port));
}

void network_describe(const struct network *network, struct launch_builder *builder)
{
    if (!network->proxy)
        return;
    LAUNCH_ADD(builder, "proxy");
    for (size_t i = 0; i < network->rules->count; i++) {
        const struct proxy_rule *rule = &network->rules->items[i];
        if (rule->deny || !proxy_host_is_local(&rule->host))
            continue;
        describe_host_port(rule->port ? rule->port : 80, builder);
        if (!rule->port)
            describe_host_port(443, builder);
    }
    if (network->trust.system)
        network_trust_describe(&network->trust, builder);
}

static bool administrator_sets(const struct settings *settings, const char *assignment)
{
    SETTINGS_FOR_EACH(setting, settings, OPTION_ENV) {
        if (setting->origin.layer == LAYER_ADMINISTRATOR &&
            strncmp(setting->text, assignment, strcspn(assignment, "=") + 1) == 0)
            return true;
    }
    return false;
}

struct strings network_variables(const struct network *network)
{
    struct strings variables = {0};
    for (size_t i = 0; i < network->variables.count; i++) {
        if (!administrator_sets(network->report.settings, network->variables.items[i]))
            strings_add(&variables, network->variables.items[i]);
    }
    return variables;
}

int network_channel(const struct network *network)
{
    return network->channel;
}

void network_sentry_started(struct network *network)
{
    if (network->channel >= 0)
        close(network->channel);
    network->channel = -1;
}

int network_descriptor(const struct network *network)
{
    return network->events;
}

void network_pump(struct network *network)
{
    for (int i = 0; i < EVENTS_A_TURN && network->proxy; i++) {
        struct proxy_event event;
        ssize_t length = receive(network, &event, MSG_DONTWAIT);
        if (length < 0 && errno == EAGAIN)
            return;
        if (length > 0) {
            network_report_note(&network->report, &event);
            continue;
        }
        int status = end_proxy(network);
        if (status != 0)
            notice("the proxy ended (%s), and the sandbox has no network now",
                   describe_end(status));
    }
}

static bool table_has_listener(const char *path, uint16_t port)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return false;
    char wanted[sizeof(":FFFF ")];
    snprintf(wanted, sizeof(wanted), ":%04X ", port);
    bool found = false;
    /* Only a listener has no remote port and the state 0A. */
    for (char line[256]; !found && fgets(line, sizeof(line), table);)
        found = strstr(line, wanted) && strstr(line, ":0000 0A ");
    fclose(table);
    return found;
}

/* A closed port inside is a denial only if the host has a server there, other than --publish. */
static bool host_serves(const struct settings *settings, uint16_t port)
{
    SETTINGS_FOR_EACH(setting, settings, OPTION_PUBLISH) {
        if (strtoul(setting->text, NULL, 10) == port)
            return false;
    }
    return table_has_listener("/proc/net/tcp", port) || table_has_listener("/proc/net/tcp6", port);
}

void network_note_denied(struct network *network, const struct control_message *message)
{
    struct proxy_event event = {.kind = PROXY_EVENT_REFUSED, .port = (uint16_t)message->values[0]};
    struct proxy_host host;
    if (event.port == 0 || proxy_host_parse(message->text, strlen(message->text), &host) < 0) {
        snprintf(event.reason, sizeof(event.reason), "the host name or the port is malformed");
    } else if (proxy_host_is_local(&host) && !host_serves(network->report.settings, event.port)) {
        return;
    } else {
        const struct proxy_rule *rule =
            proxy_judge_connection(network->rules, &host, event.port).rule;
        memcpy(event.host, host.text, sizeof(event.host));
        event.kind = rule ? PROXY_EVENT_REFUSED : PROXY_EVENT_UNLISTED;
        proxy_explain_refusal(rule, event.reason, sizeof(event.reason));
    }
    network_report_note(&network->report, &event);
}

void network_stop(struct network *network)
{
    network_sentry_started(network);
    time_t deadline = time(NULL) + PROXY_DRAIN_SECONDS + 1;
    while (network->proxy && time(NULL) <= deadline) {
        poll(&(struct pollfd){network->events, POLLIN, 0}, 1, 1000);
        network_pump(network);
    }
    if (network->proxy)
        end_proxy(network);
}

void network_summarize(const struct network *network)
{
    network_report_summarize(&network->report);
}
