/* The rule library, as functions. Nothing here opens a socket. */
#include "netstack/proxy/upstream.h"
#include "tests/unit/unit.h"
#include "wire/proxy_rules.h"

#include <arpa/inet.h>

static struct proxy_rules rules;

/* A leading ! makes it a deny rule. */
static void add(const char *text)
{
    bool deny = text[0] == '!';
    ck_assert_msg(proxy_rules_add(&rules, deny, text + deny, "test") == 0, "%s", error_message());
}

static void forget_rules(void)
{
    proxy_rules_free(&rules);
}

FIXTURE(NULL, forget_rules)

static bool allows(const char *text)
{
    struct proxy_target target;
    ck_assert_msg(proxy_target_parse(text, &target) == 0, "%s", error_message());
    return proxy_judge_target(&rules, &target).verdict != PROXY_REFUSE;
}

static const struct {
    const char *text;
    enum proxy_address_class kind;
} addresses[] = {
    {"::ffff:127.0.0.1", PROXY_ADDRESS_LOOPBACK},
    {"::ffff:127.255.0.9", PROXY_ADDRESS_LOOPBACK},
    {"::1", PROXY_ADDRESS_LOOPBACK},
    {"::127.0.0.1", PROXY_ADDRESS_LOOPBACK},
    {"64:ff9b::7f00:1", PROXY_ADDRESS_LOOPBACK},
    {"2002:7f00:1::", PROXY_ADDRESS_LOOPBACK},
    {"::ffff:169.254.7.7", PROXY_ADDRESS_LINK_LOCAL},
    {"64:ff9b::169.254.7.7", PROXY_ADDRESS_LINK_LOCAL},
    {"febf::1", PROXY_ADDRESS_LINK_LOCAL},
    {"::", PROXY_ADDRESS_UNSPECIFIED},
    {"::ffff:0.0.0.0", PROXY_ADDRESS_UNSPECIFIED},
    {"::ffff:0.1.2.3", PROXY_ADDRESS_UNSPECIFIED},
    {"::ffff:10.0.0.1", PROXY_ADDRESS_PRIVATE},
    {"::ffff:172.16.0.0", PROXY_ADDRESS_PRIVATE},
    {"::ffff:172.31.255.255", PROXY_ADDRESS_PRIVATE},
    {"::ffff:192.168.1.1", PROXY_ADDRESS_PRIVATE},
    {"::ffff:100.64.0.1", PROXY_ADDRESS_PRIVATE},
    {"fd12::1", PROXY_ADDRESS_PRIVATE},
    {"::ffff:224.0.0.1", PROXY_ADDRESS_RESERVED},
    {"::ffff:255.255.255.255", PROXY_ADDRESS_RESERVED},
    {"ff02::1", PROXY_ADDRESS_RESERVED},
    {"::ffff:172.15.255.255", PROXY_ADDRESS_PUBLIC},
    {"::ffff:172.32.0.0", PROXY_ADDRESS_PUBLIC},
    {"::ffff:203.0.113.7", PROXY_ADDRESS_PUBLIC},
    {"2001:db8::1", PROXY_ADDRESS_PUBLIC},
};

LOOP_TEST(an_address_has_its_class_in_every_spelling, ARRAY_SIZE(addresses))
{
    struct in6_addr address;
    ck_assert_int_eq(inet_pton(AF_INET6, addresses[_i].text, &address), 1);
    ck_assert_int_eq(proxy_address_classify(&address), addresses[_i].kind);

    enum proxy_address_class kind = addresses[_i].kind;
    struct proxy_decision by_name = {.verdict = PROXY_ALLOW};
    struct proxy_decision by_wildcard = {.verdict = PROXY_ALLOW, .public_only = true};
    ck_assert_int_eq(!proxy_judge_address(&rules, &by_name, &address, 443, false),
                     kind == PROXY_ADDRESS_PUBLIC || kind == PROXY_ADDRESS_PRIVATE);
    ck_assert_int_eq(!proxy_judge_address(&rules, &by_wildcard, &address, 443, false),
                     kind == PROXY_ADDRESS_PUBLIC);
    ck_assert_ptr_nonnull(proxy_judge_address(&rules, &by_name, &address, 443, true));
}

static const char *const spellings[][2] = {
    {"Example.COM.", "example.com"},
    {"[2001:DB8:0::1]", "2001:db8::1"},
    {"::ffff:203.0.113.7", "203.0.113.7"},
    {"127.0.0.1", "localhost"},
    {"[::1]", "localhost"},
    {"", NULL},
    {"a..test", NULL},
    {"a.test..", NULL},
    {"a b.test", NULL},
    {"a.test\n", NULL},
    {"a%2etest", NULL},
    {"b\xc3\xbc.test", NULL},
    {"user@a.test", NULL},
    {"127.1", NULL},
    {"0x7f000001", NULL},
    {"2130706433", NULL},
    {"0177.0.0.1", NULL},
    {"fe80::1%lo", NULL},
    {"[a.test]", NULL},
};

LOOP_TEST(a_host_has_one_spelling_or_none, ARRAY_SIZE(spellings))
{
    struct proxy_host host;
    bool parsed = proxy_host_parse(spellings[_i][0], strlen(spellings[_i][0]), &host) == 0;
    ck_assert_pstr_eq(parsed ? host.text : NULL, spellings[_i][1]);
}

TEST(a_name_does_not_end_at_a_nul)
{
    static const char name[] = "a.test\0.b.test";
    ck_assert(proxy_host_parse(name, sizeof(name) - 1, &(struct proxy_host){0}) < 0);
}

static const struct {
    const char *rule;
    const char *target;
    bool allowed;
} verdicts[] = {
    {"a.test", "A.test.:80", true},
    {"a.test", "a.test:22", false},
    {"a.test", "b.a.test", false},
    {"a.test:5432", "a.test:5432", true},
    {"a.test:5432", "a.test:443", false},
    {"*.a.test", "c.b.a.test", true},
    {"*.a.test", "a.test", false},
    {"*.a.test", "bada.test", false},
    {"*.a.test", "b.a.test.other.test", false},
    {"localhost:8000", "127.0.0.1:8000", true},
    {"GET,HEAD a.test/pkg/*", "HEAD https://a.test/pkg/x/y", true},
    {"GET,HEAD a.test/pkg/*", "PUT https://a.test/pkg/x", false},
    {"GET,HEAD a.test/pkg/*", "https://a.test/pkg/%2e%2e/x", false},
    {"@github:me/app", "POST https://github.com/Me/App.git/git-receive-pack", true},
    {"@github:me/app", "POST https://api.github.com/repos/me/app/pulls", true},
    {"@github:me/app", "POST https://github.com/me/app2.git/git-receive-pack", false},
    {"@github:me/app", "POST https://api.github.com/user/repos", false},
    {"@github:me/app", "POST https://api.github.com/gists", false},
    {"@github:me/app", "POST https://api.github.com/graphql", false},
    {"@github:me/app", "POST https://api.github.com/repos/me/app/forks", false},
    {"@github:me/app", "PATCH https://api.github.com/repos/me/app", false},
    {"@anthropic", "POST https://api.anthropic.com/v1/messages", true},
    {"@openai", "POST https://api.anthropic.com/v1/messages", false},
};

LOOP_TEST(a_rule_allows_what_it_names_and_no_rule_allows_nothing, ARRAY_SIZE(verdicts))
{
    ck_assert(!allows(verdicts[_i].target));
    add(verdicts[_i].rule);
    ck_assert_int_eq(allows(verdicts[_i].target), verdicts[_i].allowed);
}

static const char *const denials[][2] = {
    {"!github.com/admin/*", "https://github.com//admin/"},
    {"!github.com/admin/*", "https://github.com/admin"},
    {"!github.com/admin", "https://github.com/Admin;x/"},
    {"!@github:me/app", "DELETE https://github.com/me/app"},
};

LOOP_TEST(a_deny_rule_covers_what_is_the_same_to_a_server, ARRAY_SIZE(denials))
{
    add("github.com");
    add(denials[_i][0]);
    ck_assert(!allows(denials[_i][1]));
    ck_assert(allows("https://github.com/administration"));
}

static const char *const bad_rules[][2] = {
    {"*.com", "public suffix"},         {"*.github.io", "public suffix"},
    {"*", "whole first label"},         {"a*.test", "whole first label"},
    {"*.10.0.0.1", "never matches"},    {"https://a.test", "scheme"},
    {"a.test:0", "port from 1"},        {"a.test:65536", "port from 1"},
    {"FETCH a.test", "HTTP methods"},   {"a.test/x?y", "query"},
    {"a.test/x/../y", "dot segment"},   {"10.0.0.0/8", "ranges"},
    {"0.0.0.0:80", "localhost:PORT"},   {"@pip", "unknown preset"},
    {"@github:me/*", "one repository"}, {"", "expected a host"},
    {"a.test/x/..", "dot segment"},     {"a.test/%2e", "dot segment"},
    {"a.test,b.test", "one host"},
};

LOOP_TEST(a_bad_rule_says_what_is_wrong, ARRAY_SIZE(bad_rules))
{
    ck_assert(proxy_rules_add(&rules, false, bad_rules[_i][0], "test") < 0);
    ck_assert_msg(strstr(error_message(), bad_rules[_i][1]), "%s", error_message());
}

#define PICK(seed, ...) \
    (const char *[]){__VA_ARGS__}[rand_r(seed) % ARRAY_SIZE(((const char *[]){__VA_ARGS__}))]

static void random_request(unsigned *seed, char text[128])
{
    snprintf(text, 128, "%s https://%s%s%s", PICK(seed, "GET", "PUT"),
             PICK(seed, "a.test", "b.a.test"), PICK(seed, "", ":81"),
             PICK(seed, "/", "/x/1", "/it's/a"));
}

static void check_random_rules(unsigned seed)
{
    char request[128];
    random_request(&seed, request);
    for (int count = 0; count < 20; count++) {
        char rule[128];
        snprintf(rule, sizeof(rule), "%s%s%s%s%s", PICK(&seed, "", "", "!"),
                 PICK(&seed, "", "GET ", "PUT "), PICK(&seed, "a.test", "*.a.test", "b.a.test"),
                 PICK(&seed, "", ":81", ":443"), PICK(&seed, "", "/x/*", "/"));
        bool before = allows(request);
        add(rule);
        ck_assert_msg(rule[0] == '!' ? allows(request) <= before : allows(request) >= before,
                      "%s after %s", request, rule);
    }
}

TEST(a_deny_rule_never_allows_more_nor_an_allow_rule_less)
{
    for (unsigned seed = 0; seed < 300; seed++) {
        check_random_rules(seed);
        forget_rules();
    }
}

LOOP_TEST(the_suggested_rule_allows_what_was_denied, 50)
{
    char request[128];
    random_request(&(unsigned){(unsigned)_i}, request);
    struct proxy_target target;
    ck_assert(proxy_target_parse(request, &target) == 0);
    char quoted[PROXY_RULE_TEXT_MAX];
    proxy_rule_suggest(&target.host, target.port, target.method, target.path, quoted);
    ck_assert_ptr_eq(strchr(quoted + 1, '\''), quoted + strlen(quoted) - 1);
    quoted[strlen(quoted) - 1] = '\0';
    add(quoted + 1);
    ck_assert(allows(request));
}

static const struct {
    const char *entry;
    const char *host;
    bool exempt;
} exemptions[] = {
    {"*", "a.test", true},
    {"a.test", "b.a.test", true},
    {".a.test", "a.test", true},
    {"a.test", "bada.test", false},
    {"a.test:444", "a.test", false},
    {"10.0.0.0/8", "10.9.9.9", true},
    {"10.0.0.0/8", "11.0.0.0", false},
};

LOOP_TEST(no_proxy_matches_whole_labels_and_ranges, ARRAY_SIZE(exemptions))
{
    struct proxy_host host;
    ck_assert(proxy_host_parse(exemptions[_i].host, strlen(exemptions[_i].host), &host) == 0);
    ck_assert_int_eq(upstream_entry_exempts(exemptions[_i].entry, &host, 443),
                     exemptions[_i].exempt);
}
