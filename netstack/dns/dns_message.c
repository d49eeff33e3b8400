/*
 * Reads one DNS query and writes its reply.
 *
 * Only the header and the one question are read. A name becomes text only if every label is made of
 * letters, digits, hyphens and underscores, so the text cannot mean another name than the labels.
 * Names have no IPv6 address: a client that tried both would ask the proxy twice.
 */
#include "dns.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <string.h>

#define FLAG_REPLY 0x8000
#define FLAG_OPCODE 0x7800
#define FLAG_RECURSION_DESIRED 0x0100
#define FLAG_RECURSION_AVAILABLE 0x0080
#define POINTER_TO_QUESTION (0xc000 | NS_HFIXEDSZ)
#define ANSWER_SECONDS 3600
#define REVERSE_ZONE ".in-addr.arpa"

enum header_field {
    HEADER_FLAGS = 2,
    HEADER_QUESTIONS = 4,
    HEADER_ANSWERS = 6,
};

struct question {
    char name[DNS_NAME_MAX + 1];
    bool plain; /* name holds only the characters of a host name */
    unsigned type, class;
    size_t end; /* of the question in the message */
};

struct reply {
    uint8_t *bytes;
    size_t length;
};

static unsigned read_short(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

static void write_short(uint8_t *bytes, unsigned value)
{
    bytes[0] = value >> 8;
    bytes[1] = value;
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static void add_label(struct question *question, size_t *used, const uint8_t *label, size_t size)
{
    if (*used > 0)
        question->name[(*used)++] = '.';
    for (size_t i = 0; i < size; i++) {
        char letter = label[i] >= 'A' && label[i] <= 'Z' ? label[i] - 'A' + 'a' : label[i];
        if (!(letter >= 'a' && letter <= 'z') && !is_digit(letter) && letter != '-' &&
            letter != '_')
            question->plain = false;
        question->name[(*used)++] = letter;
    }
}

/* The first name of a message has nothing to point back at, so compression is an error. */
static bool read_question(const uint8_t *query, size_t length, struct question *question)
{
    size_t at = NS_HFIXEDSZ;
    size_t used = 0;
    question->plain = true;
    for (; at < length && query[at] != 0; at += 1 + query[at]) {
        size_t size = query[at];
        if (size > NS_MAXLABEL || size >= length - at || used + (used > 0) + size > DNS_NAME_MAX)
            return false;
        add_label(question, &used, query + at + 1, size);
    }
    question->name[used] = '\0';
    question->end = at + 1 + NS_QFIXEDSZ;
    if (question->end > length)
        return false;
    question->type = read_short(query + at + 1);
    question->class = read_short(query + at + 3);
    return true;
}

static void add_answer(struct reply *reply, unsigned type, const void *data, size_t size)
{
    const unsigned fields[] = {POINTER_TO_QUESTION, type, ns_c_in, 0, ANSWER_SECONDS, size};
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++, reply->length += 2)
        write_short(reply->bytes + reply->length, fields[i]);
    memcpy(reply->bytes + reply->length, data, size);
    reply->length += size;
    write_short(reply->bytes + HEADER_ANSWERS, 1);
}

static size_t encode_name(const char *name, uint8_t bytes[NS_MAXCDNAME])
{
    size_t used = 0;
    while (*name) {
        size_t size = strcspn(name, ".");
        bytes[used++] = size;
        memcpy(bytes + used, name, size);
        used += size;
        name += size + (name[size] == '.');
    }
    bytes[used++] = 0;
    return used;
}

/* The name that a question about "4.3.2.1.in-addr.arpa" asks for, or NULL. */
static const char *reverse_lookup(const char *name)
{
    char text[INET_ADDRSTRLEN] = "";
    in_addr_t backwards = 0;
    const char *zone = strstr(name, REVERSE_ZONE);
    if (!zone || strcmp(zone, REVERSE_ZONE) != 0 || (size_t)(zone - name) >= sizeof(text))
        return NULL;
    memcpy(text, name, zone - name);
    if (inet_pton(AF_INET, text, &backwards) != 1)
        return NULL;
    return dns_name_of(__builtin_bswap32(backwards));
}

static int answer_reverse(const struct question *question, struct reply *reply)
{
    const char *name = reverse_lookup(question->name);
    uint8_t encoded[NS_MAXCDNAME];
    if (name && question->type == ns_t_ptr)
        add_answer(reply, ns_t_ptr, encoded, encode_name(name, encoded));
    return name ? ns_r_noerror : ns_r_nxdomain;
}

static int answer_localhost(const struct question *question, struct reply *reply)
{
    in_addr_t loopback = htonl(INADDR_LOOPBACK);
    if (question->type == ns_t_a)
        add_answer(reply, ns_t_a, &loopback, sizeof(loopback));
    else if (question->type == ns_t_aaaa)
        add_answer(reply, ns_t_aaaa, &in6addr_loopback, sizeof(in6addr_loopback));
    return ns_r_noerror;
}

/* Returns the reply's code. */
static int answer(const struct question *question, struct reply *reply)
{
    const char *dot = strrchr(question->name, '.');
    const char *top = dot ? dot + 1 : question->name;
    if (question->class != ns_c_in)
        return ns_r_refused;
    /* A name that ends in a number is a mistyped address. */
    if (!question->plain || top[strspn(top, "0123456789")] == '\0' || strcmp(top, "invalid") == 0)
        return ns_r_nxdomain;
    if (strcmp(top, "arpa") == 0 && (question->type == ns_t_ptr || reverse_lookup(question->name)))
        return answer_reverse(question, reply);
    if (strcmp(top, "localhost") == 0)
        return answer_localhost(question, reply);
    if (question->type != ns_t_a && question->type != ns_t_any)
        return ns_r_noerror;
    in_addr_t address = dns_address_of(question->name);
    if (address == 0)
        return ns_r_servfail;
    add_answer(reply, ns_t_a, &address, sizeof(address));
    return ns_r_noerror;
}

size_t dns_answer(const uint8_t *query, size_t length, uint8_t reply[DNS_REPLY_MAX])
{
    if (length < NS_HFIXEDSZ || (read_short(query + HEADER_FLAGS) & FLAG_REPLY))
        return 0;
    unsigned flags = read_short(query + HEADER_FLAGS) & (FLAG_OPCODE | FLAG_RECURSION_DESIRED);
    struct reply built = {reply, NS_HFIXEDSZ};
    struct question question;
    memset(reply, 0, NS_HFIXEDSZ);
    memcpy(reply, query, HEADER_FLAGS);

    if (flags & FLAG_OPCODE) {
        flags |= ns_r_notimpl;
    } else if (read_short(query + HEADER_QUESTIONS) != 1 ||
               !read_question(query, length, &question)) {
        flags |= ns_r_formerr;
    } else {
        /* The question goes back byte for byte: some clients vary its case and check. */
        memcpy(reply + NS_HFIXEDSZ, query + NS_HFIXEDSZ, question.end - NS_HFIXEDSZ);
        write_short(reply + HEADER_QUESTIONS, 1);
        built.length = question.end;
        flags |= answer(&question, &built);
    }
    write_short(reply + HEADER_FLAGS, flags | FLAG_REPLY | FLAG_RECURSION_AVAILABLE);
    return built.length;
}
