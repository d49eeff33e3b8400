/* Where a secret takes its placeholder's place, and what is refused toward its host. */
#include "netstack/proxy/http/credentials.h"
#include "tests/unit/unit.h"

#define REFUSED "refused"

static struct secret secrets[] = {{"TOKEN", "mine", "real", {0}}, {"OTHER", "spare", "other", {0}}};
static struct route route = {.subject.port = 443, .secret = secrets, .tls = true};

static void start(void)
{
    static struct proxy_rule hosts[] = {{.host.text = "a.test"}, {.host.text = "b.test"}};
    for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
        secrets[i].hosts = (struct proxy_rules){.items = &hosts[i], .count = 1};
    config = (struct config){.secrets = secrets, .secret_count = ARRAY_SIZE(secrets)};
    route.subject.host = hosts[0].host;
}

FIXTURE(start, NULL)

/* The credential headers that the server gets, without the last line's end. */
static const char *forwarded(const char *query, const char *headers)
{
    static struct http_message request;
    static struct buffer input, output;
    buffer_clear(&output);
    buffer_printf(&input, "GET / HTTP/1.1\r\n%s\r\n\r\n", headers);
    http_message_begin(&request, HTTP_REQUEST, NULL, NULL);
    ck_assert_int_eq(http_message_parse(&request, &input), HTTP_STEP_HEAD);
    buffer_clear(&input);
    if (!credentials_write(&route, &request, query, &output, &(struct problem){0}))
        return REFUSED;
    output.end -= MIN(buffer_length(&output), 2);
    buffer_append(&output, "", 1);
    return buffer_data(&output);
}

static const char *sent(const char *headers)
{
    return forwarded("", headers);
}

TEST(the_placeholder_must_be_the_whole_credential)
{
    ck_assert_str_eq(sent("Authorization: Bearer mine"), "Authorization: Bearer real");
    ck_assert_str_eq(sent("x-api-key: mine"), "x-api-key: real");
    ck_assert_str_eq(sent("Authorization: Bearer mine2"), REFUSED);
    ck_assert_str_eq(sent("Authorization: Bearer mine, Bearer theirs"), REFUSED);
    ck_assert_str_eq(sent("Authorization: a-token-of-their-own mine"), REFUSED);
}

TEST(basic_takes_it_as_the_password_or_as_a_user_with_none)
{
    /* git:mine, mine:, and mine:theirs */
    ck_assert_str_eq(sent("Authorization: Basic Z2l0Om1pbmU="),
                     "Authorization: Basic Z2l0OnJlYWw=");
    ck_assert_str_eq(sent("Authorization: Basic bWluZTo="), "Authorization: Basic cmVhbDo=");
    ck_assert_str_eq(sent("Authorization: Basic bWluZTp0aGVpcnM="), REFUSED);
}

TEST(a_secret_goes_only_to_its_own_host_and_over_tls)
{
    ck_assert_str_eq(sent("Authorization: Bearer spare"), REFUSED);
    route.tls = false;
    ck_assert_str_eq(sent("Authorization: Bearer mine"), REFUSED);
}

TEST(a_secret_goes_into_one_authentication_header_only)
{
    ck_assert_str_eq(sent("Authorization: mine\r\nX-Api-Key: mine"), REFUSED);
    ck_assert_str_eq(sent("X-Other-Token: mine"), REFUSED);
    ck_assert_str_eq(sent("User-Agent: mine"), "");
}

TEST(a_credential_header_is_known_by_its_last_words)
{
    ck_assert(credentials_is_header("cookie"));
    ck_assert(credentials_is_header("Job-Token"));
    ck_assert(credentials_is_header("X_Vendor_Api_Key"));
    ck_assert(!credentials_is_header("Idempotency-Key"));
    ck_assert(!credentials_is_header("X-Token-Count"));
}

TEST(a_credential_in_the_query_is_refused_in_any_spelling)
{
    ck_assert_str_eq(forwarded("?a=b&ACCESS%5ftoken=x", "A: b"), REFUSED);
    ck_assert_str_eq(forwarded("?a;api_key[]=x", "A: b"), REFUSED);
    ck_assert_str_eq(forwarded("?q=access_token&api_keys=1", "A: b"), "");
}

TEST(a_basic_user_that_is_as_long_as_a_token_is_another_credential)
{
    /* 36 times t, and :mine */
    ck_assert_str_eq(
        sent("Authorization: Basic dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0dHR0Om1pbmU="),
        REFUSED);
}
