/* Host names, addresses and ports, each reduced to one spelling. */
#include "wire/proxy_rules.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define NAME_MAX_LENGTH 253
#define LABEL_MAX_LENGTH 63
#define NOT_A_HOST "expected a host name in ASCII, or an address"
#define NOT_A_PORT "expected a port from 1 to 65535"

void proxy_host_from_address(const struct in6_addr *address, struct proxy_host *host)
{
    struct in6_addr loopback = proxy_address_from_ipv4((struct in_addr){htonl(INADDR_LOOPBACK)});
    if (IN6_IS_ADDR_LOOPBACK(address) || IN6_ARE_ADDR_EQUAL(address, &loopback)) {
        *host = (struct proxy_host){.text = "localhost"};
        return;
    }
    *host = (struct proxy_host){.is_address = true, .address = *address};
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr[12], host->text, sizeof(host->text));
    else
        inet_ntop(AF_INET6, address, host->text, sizeof(host->text));
}

bool proxy_host_is_local(const struct proxy_host *host)
{
    return strcmp(host->text, "localhost") == 0;
}

/* Resolvers read a name that ends in a number, such as 127.1 or 0x7f000001, as an address. */
static bool is_number(const char *label)
{
    if (strncmp(label, "0x", 2) == 0)
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

static bool is_name(const char *name)
{
    if (strlen(name) > NAME_MAX_LENGTH)
        return false;
    for (;;) {
        size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (length == 0 || length > LABEL_MAX_LENGTH || name[0] == '-')
            return false;
        if (name[length] != '.')
            return name[length] == '\0' && !is_number(name);
        name += length + 1;
    }
}

int proxy_host_parse(const char *text, size_t length, struct proxy_host *host)
{
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    if (bracketed) {
        text++;
        length -= 2;
    } else if (length > 0 && text[length - 1] == '.') {
        length--;
    }
    if (length > PROXY_HOST_MAX || memchr(text, '\0', length))
        return error_set(NOT_A_HOST);
    *host = (struct proxy_host){0};
    for (size_t i = 0; i < length; i++)
        host->text[i] = (char)tolower((unsigned char)text[i]);

    struct in6_addr address;
    struct in_addr ipv4;
    if (!bracketed && inet_pton(AF_INET, host->text, &ipv4) == 1)
        address = proxy_address_from_ipv4(ipv4);
    else if (inet_pton(AF_INET6, host->text, &address) != 1)
        return !bracketed && is_name(host->text) ? 0 : error_set(NOT_A_HOST);
    proxy_host_from_address(&address, host);
    return 0;
}

int proxy_port_parse(const char *text, size_t length, uint16_t *port)
{
    unsigned value = 0;
    for (size_t i = 0; i < length; i++) {
        if (!isdigit((unsigned char)text[i]))
            return error_set(NOT_A_PORT);
        value = value * 10 + (unsigned)(text[i] - '0');
        if (value > UINT16_MAX)
            return error_set(NOT_A_PORT);
    }
    *port = (uint16_t)value;
    return value ? 0 : error_set(NOT_A_PORT);
}

int proxy_authority_parse(const char *text, size_t length, struct proxy_host *host, uint16_t *port)
{
    *port = 0;
    const char *colon = memrchr(text, ':', length);
    bool has_port = colon && colon > text &&
                    (text[0] == '[' ? colon[-1] == ']' : colon == memchr(text, ':', length));
    if (!has_port)
        return proxy_host_parse(text, length, host);
    size_t host_length = (size_t)(colon - text);
    if (proxy_host_parse(text, host_length, host) < 0)
        return -1;
    return proxy_port_parse(colon + 1, length - host_length - 1, port);
}

void proxy_authority_format(const struct proxy_host *host, uint16_t port,
                            char text[PROXY_AUTHORITY_MAX])
{
    bool brackets = strchr(host->text, ':') != NULL;
    int length = snprintf(text, PROXY_AUTHORITY_MAX, "%s%s%s", brackets ? "[" : "", host->text,
                          brackets ? "]" : "");
    if (port)
        snprintf(text + length, PROXY_AUTHORITY_MAX - (size_t)length, ":%u", port);
}
