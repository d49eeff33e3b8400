/*
 * Gives the resolver one query. Besides not crashing, it must write a reply that glibc's parser
 * takes, and an address that it hands out must stand for the very name that was asked for: that
 * name is what the proxy judges.
 *
 * Links: netstack resolv
 */
#include "kernel/guest_memory.h"
#include "kernel/report.h"
#include "netstack/dns/dns.h"

#include <arpa/nameser.h>
#include <stdlib.h>
#include <string.h>

#define LABEL "abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopqrstuvwxyz."
/* The longest name there can be, which makes the longest reply to a reverse question. */
#define KNOWN_NAME LABEL LABEL LABEL LABEL "z"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-_."

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static long live_objects;

void object_count_add(UNUSED struct object_count *count, long change)
{
    live_objects += change;
}

/* One query reaches no limit. */
void report_limit(UNUSED const char *format, ...)
{
    abort();
}

ssize_t io_put(UNUSED struct io *io, UNUSED const void *from, UNUSED size_t length)
{
    abort();
}

ssize_t io_take(UNUSED struct io *io, UNUSED void *to, UNUSED size_t length)
{
    abort();
}

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_answer(ns_msg *reply)
{
    ns_rr question;
    ns_rr answer;
    require(ns_parserr(reply, ns_s_qd, 0, &question) == 0);
    require(ns_parserr(reply, ns_s_an, 0, &answer) == 0);
    require(strcmp(question.name, answer.name) == 0);
    if (answer.type == ns_t_ptr) {
        char name[NS_MAXDNAME];
        require(ns_name_uncompress(ns_msg_base(*reply), ns_msg_end(*reply), answer.rdata, name,
                                   sizeof(name)) == answer.rdlength);
        require(strcmp(name, KNOWN_NAME) == 0);
    } else if (answer.type == ns_t_a && answer.rdata[0] != IN_LOOPBACKNET) {
        in_addr_t address;
        require(answer.rdlength == sizeof(address));
        memcpy(&address, answer.rdata, sizeof(address));
        const char *name = dns_name_of(address);
        require(name && strcasecmp(name, question.name) == 0);
        require(name[strspn(name, NAME_LETTERS)] == '\0');
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t bytes[DNS_REPLY_MAX];
    ns_msg reply;
    require(dns_address_of(KNOWN_NAME) != 0);
    size_t length = dns_answer(data, size, bytes);
    if (length > 0) {
        require(memcmp(bytes, data, sizeof(uint16_t)) == 0);
        require(ns_initparse(bytes, length, &reply) == 0);
        if (ns_msg_count(reply, ns_s_an) > 0)
            check_answer(&reply);
        /* Two resolvers must not keep each other busy. */
        require(dns_answer(bytes, length, (uint8_t[DNS_REPLY_MAX]){0}) == 0);
    }
    dns_forget_names();
    require(live_objects == 0);
    return 0;
}
