#include "credentials.h"

#include "netstack/rules/path.h"

#include <openssl/evp.h>
#include <string.h>

#define BASIC_MAX 512
/* GitHub takes a token in the place of the user's name too. */
#define TOKEN_LIKE_LENGTH 32

/* A secret goes only into these: a server might store any other header, or show it to others. */
static const char *const authentication_headers[] = {
    "Authorization",  "X-Api-Key",     "Api-Key",      "ApiKey",
    "X-Goog-Api-Key", "Private-Token", "X-Auth-Token", NULL,
};
static const char *const credential_endings[] = {
    "Authorization", "Authentication", "Auth",     "Token",  "Api-Key", "ApiKey",
    "Access-Key",    "Secret",         "Password", "Cookie", NULL,
};
static const char *const credential_parameters[] = {
    "access_token",  "oauth_token", "private_token", "auth_token",      "api_key",
    "client_secret", "apikey",      "authorization", "x-amz-signature", NULL,
};

bool credentials_is_header(const char *name)
{
    for (const char *word = name; word; word = strpbrk(word, "-_")) {
        word += strspn(word, "-_");
        if (http_name_is_among(word, credential_endings))
            return true;
    }
    return false;
}

static const struct secret *find_placeholder(const struct route *route, const char *text)
{
    for (size_t i = 0; i < config.secret_count; i++) {
        const struct secret *secret = &config.secrets[i];
        if (strcmp(secret->placeholder, text) == 0 &&
            config_secret_goes_to(secret, &route->subject.host, route->subject.port))
            return secret;
    }
    return NULL;
}

/* The half of USER:PASSWORD that is not the placeholder must not be a credential of its own. */
static const struct secret *write_basic(const struct route *route, const char *encoded,
                                        struct buffer *output)
{
    char user[BASIC_MAX] = "";
    size_t length = strlen(encoded);
    if (length >= sizeof(user) ||
        EVP_DecodeBlock((unsigned char *)user, (const unsigned char *)encoded, (int)length) < 0)
        return NULL;
    char *password = strchr(user, ':');
    if (!password)
        return NULL;
    *password++ = '\0';

    struct buffer pair = {0};
    const struct secret *secret = find_placeholder(route, password);
    if (secret &&
        (strlen(user) < TOKEN_LIKE_LENGTH || strchr(user, '@') || strcmp(user, password) == 0))
        buffer_printf(&pair, "%s:%s", strcmp(user, password) ? user : secret->value, secret->value);
    else if ((secret = find_placeholder(route, user)) &&
             (strlen(password) <= 1 || strcmp(password, "x-oauth-basic") == 0))
        buffer_printf(&pair, "%s:%s", secret->value, password);
    else
        return NULL;
    buffer_append_base64(output, buffer_data(&pair), buffer_length(&pair));
    buffer_free(&pair);
    return secret;
}

/* The value is [SCHEME ]PLACEHOLDER, or Basic. Returns the secret that went in, or NULL. */
static const struct secret *write_value(const struct route *route, const char *value,
                                        struct buffer *output)
{
    size_t scheme = strspn(value, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-");
    size_t prefix = value[scheme] == ' ' ? scheme + strspn(value + scheme, " ") : 0;
    if (prefix >= TOKEN_LIKE_LENGTH / 2)
        return NULL;
    buffer_append(output, value, prefix);
    const struct secret *secret = find_placeholder(route, value + prefix);
    if (secret)
        buffer_printf(output, "%s", secret->value);
    else if (strncasecmp(value, "Basic ", strlen("Basic ")) == 0)
        secret = write_basic(route, value + prefix, output);
    return secret;
}

static bool has_credential_parameter(const char *query)
{
    while (*query) {
        char name[32] = "";
        size_t length = 0;
        for (query++; *query && !strchr("=&;[", *query) && length < sizeof(name) - 1; query++) {
            int byte = path_unescape(query, strnlen(query, 3));
            name[length++] = (char)(byte < 0 ? *query : byte);
            query += byte < 0 ? 0 : 2;
        }
        if (http_name_is_among(name, credential_parameters))
            return true;
        query += strcspn(query, "&;");
    }
    return false;
}

bool credentials_write(const struct route *route, const struct http_message *request,
                       const char *query, struct buffer *output, struct problem *problem)
{
    const char *name = route->secret->name;
    if (has_credential_parameter(query))
        return problem_refuse(problem, "the query holds a credential; this host takes only $%s",
                              name);
    const struct secret *used[ARRAY_SIZE(authentication_headers)] = {0};
    size_t used_count = 0;
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];
        if (!credentials_is_header(header->name) || !header->value[0])
            continue;
        size_t count;
        http_message_find(request, header->name, &count);
        buffer_printf(output, "%s: ", header->name);
        const struct secret *secret = http_name_is_among(header->name, authentication_headers)
                                          ? write_value(route, header->value, output)
                                          : NULL;
        buffer_printf(output, "\r\n");
        if (!secret)
            return problem_refuse(
                problem, "the %.40s header holds another credential; this host takes only $%s",
                header->name, name);
        if (!route->tls)
            return problem_refuse(problem, "$%s is sent only over TLS; use https", secret->name);
        for (size_t j = 0; j < used_count; j++)
            count += used[j] == secret;
        if (count > 1 || used_count == ARRAY_SIZE(used))
            return problem_refuse(problem, "$%s goes into one header only", secret->name);
        used[used_count++] = secret;
    }
    return true;
}
