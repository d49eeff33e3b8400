/* How rules combine, and what lies under a ceiling, as docs/network.md and docs/policy.md say. */
#include "tests/unit/unit.h"
#include "wire/proxy_rules.h"

static struct proxy_rules rules, ceiling;

/* A leading ! makes it a deny rule. */
static struct proxy_rule parse(const char *text)
{
    struct proxy_rule rule;
    bool deny = text[0] == '!';
    ck_assert_int_eq(proxy_rule_parse(text + deny, deny, &rule), 0);
    return rule;
}

static void add(struct proxy_rules *list, const char *text)
{
    struct proxy_rule rule = parse(text);
    ck_assert_int_eq(proxy_rules_append(list, &rule), 0);
}

static struct proxy_decision judge(const char *text)
{
    struct proxy_target target;
    ck_assert_int_eq(proxy_target_parse(text, &target), 0);
    return proxy_judge_target(&rules, &target);
}

static bool is_within(const char *inner, const char *outer)
{
    struct proxy_rule pair[] = {parse(inner), parse(outer)};
    return proxy_rule_is_within(&pair[0], &pair[1]);
}

LOOP_TEST(deny_wins_in_either_order_and_on_every_port, 2)
{
    add(&rules, _i ? "!a.test" : "a.test:22");
    add(&rules, _i ? "a.test:22" : "!a.test");
    ck_assert_int_eq(judge("a.test:22").verdict, PROXY_REFUSE);
    ck_assert_int_eq(judge("https://a.test:22/").verdict, PROXY_REFUSE);
}

LOOP_TEST(a_connection_is_inspected_only_if_no_rule_allows_all_of_it, 2)
{
    add(&rules, _i ? "GET *.a.test" : "b.a.test");
    add(&rules, _i ? "b.a.test" : "GET *.a.test");
    ck_assert_int_eq(judge("b.a.test").verdict, PROXY_ALLOW);
    ck_assert_int_eq(judge("c.a.test").verdict, PROXY_INSPECT);
}

TEST(a_narrow_deny_rule_allows_nothing_and_ends_raw_tcp)
{
    add(&rules, "!DELETE a.test");
    ck_assert_int_eq(judge("a.test:8080").verdict, PROXY_REFUSE);
    add(&rules, "a.test:8080");
    ck_assert_int_eq(judge("a.test:8080").verdict, PROXY_INSPECT);
    ck_assert(!judge("a.test:8080").any_tcp);
}

TEST(a_private_address_needs_a_rule_that_names_the_host)
{
    add(&rules, "b.a.test");
    add(&rules, "*.a.test");
    ck_assert(!judge("b.a.test").public_only);
    ck_assert(judge("c.a.test").public_only);
    ck_assert(judge("https://c.a.test/").public_only);
}

TEST(a_method_matches_as_a_whole_word)
{
    add(&rules, "get,PROPPATCH a.test");
    struct proxy_host host = parse("a.test").host;
    ck_assert_int_eq(proxy_judge_request(&rules, &host, 443, "GET", "/").verdict, PROXY_ALLOW);
    ck_assert_int_eq(proxy_judge_request(&rules, &host, 443, "PATCH", "/").verdict, PROXY_REFUSE);
    ck_assert_int_eq(proxy_judge_request(&rules, &host, 443, "PROP", "/").verdict, PROXY_REFUSE);
}

TEST(a_url_is_judged_by_its_host_and_not_by_what_looks_like_one)
{
    add(&rules, "a.test");
    ck_assert_int_eq(judge("https://b.test@a.test?b.test").verdict, PROXY_ALLOW);
    ck_assert_int_eq(judge("https://a.test@b.test/").verdict, PROXY_REFUSE);
    ck_assert_int_eq(judge("https://b.test#@a.test").verdict, PROXY_REFUSE);
}

TEST(a_host_lies_within_a_wildcard_above_it)
{
    ck_assert(is_within("b.a.test", "*.a.test"));
    ck_assert(is_within("*.a.test", "*.a.test"));
    ck_assert(is_within("*.b.a.test", "*.a.test"));
    ck_assert(!is_within("*.a.test", "a.test"));
    ck_assert(!is_within("*.a.test", "*.b.a.test"));
}

TEST(no_port_means_both_ports_of_the_web)
{
    ck_assert(is_within("a.test:443", "a.test"));
    ck_assert(!is_within("a.test", "a.test:443"));
    ck_assert(!is_within("a.test:22", "a.test"));
}

TEST(every_method_and_path_must_lie_within)
{
    ck_assert(is_within("HEAD,GET a.test/p/x*", "GET,HEAD,PUT a.test/p/*"));
    ck_assert(!is_within("GET,PUT a.test", "GET a.test"));
    ck_assert(!is_within("a.test/p", "GET a.test"));
    ck_assert(!is_within("a.test/p*", "a.test/p/*"));
}

/* A whole host is not inspected, so it would carry more than requests. */
TEST(a_rule_with_methods_and_no_path_lies_within_every_path)
{
    ck_assert(is_within("GET a.test", "GET a.test/*"));
    ck_assert(!is_within("a.test", "a.test/*"));
}

TEST(a_rule_inherits_the_limits_of_its_ceiling)
{
    add(&ceiling, "*.a.test");
    add(&rules, "b.a.test:443");
    ck_assert_ptr_null(proxy_rules_confine(&rules, &ceiling));
    ck_assert(judge("b.a.test").public_only);
    ck_assert(!judge("b.a.test").any_tcp);
}

TEST(a_deny_rule_needs_no_ceiling_and_is_none)
{
    add(&ceiling, "!a.test");
    add(&rules, "!b.test");
    add(&rules, "a.test");
    ck_assert_ptr_eq(proxy_rules_confine(&rules, &ceiling), &rules.items[1]);
}

TEST(a_rule_ignores_case_only_if_its_ceiling_does)
{
    add(&ceiling, "GET a.test/me/*");
    add(&rules, "GET a.test/me/app");
    rules.items[0].fold_case = true;
    ck_assert_int_eq(judge("https://a.test/ME/app").verdict, PROXY_ALLOW);
    ck_assert_ptr_null(proxy_rules_confine(&rules, &ceiling));
    ck_assert_int_eq(judge("https://a.test/ME/app").verdict, PROXY_REFUSE);
}

TEST(a_name_may_lead_to_loopback_only_if_all_of_that_port_is_allowed)
{
    struct proxy_decision by_name = {.verdict = PROXY_ALLOW};
    add(&rules, "GET localhost:8000");
    ck_assert_ptr_nonnull(proxy_judge_address(&rules, &by_name, &in6addr_loopback, 8000, true));
    add(&rules, "localhost:8000");
    ck_assert_ptr_null(proxy_judge_address(&rules, &by_name, &in6addr_loopback, 8000, true));
}

TEST(a_host_has_labels_of_63_letters_and_253_in_all)
{
    char name[254];
    struct proxy_host host;
    memset(name, 'a', sizeof(name));
    ck_assert_int_eq(proxy_host_parse(name, 64, &host), -1);
    name[63] = name[127] = name[191] = '.';
    ck_assert_int_eq(proxy_host_parse(name, 253, &host), 0);
    ck_assert_int_eq(proxy_host_parse(name, 254, &host), -1);
}
