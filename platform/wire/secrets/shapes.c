/* Credentials that are known by the form that their issuer gives them. */
#include "wire/secrets.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define CAPITALS DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define PLAIN CAPITALS "abcdefghijklmnopqrstuvwxyz"
#define TOKEN PLAIN "_-"
#define BASE64 PLAIN "+/="
#define KEY_LETTERS_MIN 40
#define KEY_NAME "a private key"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it joins literals. */
#define SHAPE(start, letters, least, name) \
    { \
        start, sizeof(start) - 1, letters, least, name \
    }

static const struct {
    char start[32];
    size_t length;
    const char *letters;
    size_t least;
    const char *name;
} shapes[] = {
    SHAPE("ghp_", PLAIN, 30, "a GitHub token"),
    SHAPE("gho_", PLAIN, 30, "a GitHub token"),
    SHAPE("ghu_", PLAIN, 30, "a GitHub token"),
    SHAPE("ghs_", PLAIN, 30, "a GitHub token"),
    SHAPE("ghr_", PLAIN, 30, "a GitHub token"),
    SHAPE("github_pat_", TOKEN, 40, "a GitHub token"),
    SHAPE("glpat-", TOKEN, 20, "a GitLab token"),
    SHAPE("glrt-", TOKEN, 20, "a GitLab token"),
    SHAPE("npm_", PLAIN, 30, "an npm token"),
    SHAPE("pypi-Ag", TOKEN, 40, "a PyPI token"),
    SHAPE("rubygems_", HEX, 48, "a RubyGems key"),
    SHAPE("dckr_pat_", TOKEN, 24, "a Docker token"),
    SHAPE("AKIA", CAPITALS, 16, "an AWS access key"),
    SHAPE("ASIA", CAPITALS, 16, "an AWS access key"),
    SHAPE("AIza", TOKEN, 35, "a Google key"),
    SHAPE("GOCSPX-", TOKEN, 24, "a Google secret"),
    SHAPE("ya29.", TOKEN, 40, "a Google token"),
    SHAPE("sk-ant-", TOKEN, 24, "an Anthropic key"),
    SHAPE("sk-proj-", TOKEN, 24, "an OpenAI key"),
    SHAPE("sk-svcacct-", TOKEN, 24, "an OpenAI key"),
    SHAPE("sk-or-v1-", HEX, 40, "an OpenRouter key"),
    SHAPE("sk-", PLAIN, 32, "an API key"),
    SHAPE("gsk_", PLAIN, 40, "a Groq key"),
    SHAPE("xai-", PLAIN, 40, "an xAI key"),
    SHAPE("hf_", PLAIN, 30, "a Hugging Face token"),
    SHAPE("sk_live_", PLAIN, 20, "a Stripe key"),
    SHAPE("sk_test_", PLAIN, 20, "a Stripe key"),
    SHAPE("rk_live_", PLAIN, 20, "a Stripe key"),
    SHAPE("whsec_", BASE64, 24, "a webhook's secret"),
    SHAPE("xoxb-", TOKEN, 24, "a Slack token"),
    SHAPE("xoxp-", TOKEN, 24, "a Slack token"),
    SHAPE("xapp-", TOKEN, 24, "a Slack token"),
    SHAPE("hooks.slack.com/services/", PLAIN "/", 40, "a Slack webhook"),
    SHAPE("discord.com/api/webhooks/", TOKEN "/", 60, "a Discord webhook"),
    SHAPE("SG.", TOKEN ".", 60, "a SendGrid key"),
    SHAPE("shpat_", HEX, 32, "a Shopify token"),
    SHAPE("dop_v1_", HEX, 64, "a DigitalOcean token"),
    SHAPE("dapi", HEX, 32, "a Databricks token"),
    SHAPE("hvs.", TOKEN, 24, "a Vault token"),
    SHAPE("dp.st.", TOKEN ".", 40, "a Doppler token"),
    SHAPE("sbp_", HEX, 40, "a Supabase token"),
    SHAPE("lin_api_", PLAIN, 40, "a Linear key"),
    SHAPE("sntrys_", BASE64 "_", 40, "a Sentry token"),
    SHAPE("glsa_", TOKEN, 32, "a Grafana token"),
    SHAPE("tskey-", TOKEN, 24, "a Tailscale key"),
    SHAPE("ATATT3", TOKEN "=", 60, "an Atlassian token"),
    SHAPE("eyJhbGci", TOKEN ".", 60, "a JSON Web Token"),
    SHAPE("eyJ0eXAi", TOKEN ".", 60, "a JSON Web Token"),
    SHAPE("eyJraWQi", TOKEN ".", 60, "a JSON Web Token"),
    SHAPE("AGE-SECRET-KEY-1", CAPITALS, 50, KEY_NAME),
    /* The first line of a PEM key, itself in base64. */
    SHAPE("LS0tLS1CRUdJTiBQUklWQVRF", BASE64, 60, KEY_NAME),
    SHAPE("LS0tLS1CRUdJTiBSU0EgUFJJ", BASE64, 60, KEY_NAME),
    SHAPE("LS0tLS1CRUdJTiBFQyBQUklW", BASE64, 60, KEY_NAME),
    SHAPE("LS0tLS1CRUdJTiBPUEVOU1NI", BASE64, 60, KEY_NAME),
};

bool secret_is_word_letter(char letter)
{
    /* One bit for each of - . 0-9 and A-Z _ a-z. Branches would be mispredicted on every hash. */
    static const unsigned long long bits[] = {0x03ff600000000000, 0x07fffffe87fffffe, 0, 0};
    unsigned char byte = (unsigned char)letter;
    return (bits[byte / 64] >> (byte % 64)) & 1;
}

bool secret_is_made_up(const char *value, size_t length)
{
    return secret_list_within(" example xxxxx your_ your- placeholder redacted changeme change_me "
                              "change-me ***** ... masked ",
                              value, length);
}

/* The lines between those of dashes, which may be quoted or indented within another format. */
static size_t key_length(const char *body)
{
    size_t length = 0;
    size_t longest = 0;
    while (body[length] && strncmp(body + length, "-----", strlen("-----")) != 0) {
        size_t run = strspn(body + length, BASE64);
        if (!run && !strchr("-:,.() \t\r\n\\", body[length]))
            break;
        longest = MAX(longest, run);
        length += MAX(run, 1);
    }
    return longest >= KEY_LETTERS_MIN &&
                   strncmp(body + strspn(body, " \t\r\n\\n"), "masked", 6) != 0
               ? length
               : 0;
}

static const char *key_body(const char *word)
{
    static const char *const openings[] = {"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----",
                                           "Private-Lines: "};
    for (size_t i = 0; i < ARRAY_SIZE(openings); i++) {
        if (strncmp(word, openings[i], strlen(openings[i])) == 0)
            return word + strlen(openings[i]);
    }
    return NULL;
}

/* Small letters and dashes alone are a name, such as that of a style or a package. */
static bool is_no_name(const char *body, size_t length)
{
    return strspn(body, "abcdefghijklmnopqrstuvwxyz_-") < length || !memchr(body, '-', length);
}

const char *secret_shape_at(const char *word, const char **start, size_t *length)
{
    const char *key = *word == 'P' ? key_body(word) : NULL;
    if (key) {
        *start = key;
        *length = key_length(key);
        return *length ? KEY_NAME : NULL;
    }
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        if (word[0] != shapes[i].start[0] || word[1] != shapes[i].start[1] ||
            strncmp(word, shapes[i].start, shapes[i].length) != 0)
            continue;
        const char *body = word + shapes[i].length;
        size_t size = strspn(body, shapes[i].letters);
        if (size >= shapes[i].least && !isalnum((unsigned char)body[size]) &&
            is_no_name(body, size) && !secret_is_made_up(body, size)) {
            *start = word;
            *length = shapes[i].length + size;
            return shapes[i].name;
        }
    }
    return NULL;
}

const char *secret_shape_in(const char *text)
{
    for (const char *at = text; *at; at++) {
        const char *start;
        size_t length;
        bool starts_word = at == text || !secret_is_word_letter(at[-1]);
        const char *name = starts_word ? secret_shape_at(at, &start, &length) : NULL;
        if (name)
            return name;
    }
    return NULL;
}
