/* The names that guests have looked up. A name keeps its address, and no address is used twice. */
#include "dns.h"

#include "kernel/report.h"
#include "netstack/socket/packet.h"

#include <string.h>

#define NETWORK 0xc6120000U /* 198.18.0.0 */
#define BUCKETS 4096

struct name {
    uint16_t next; /* the number of the next name in its bucket */
    char text[];
};

/* Names are numbered from 1, and the number is the low half of the address. */
static struct name *names[DNS_NAMES_MAX + 1];
static uint16_t buckets[BUCKETS];
static unsigned name_count;

static uint16_t *bucket_of(const char *name)
{
    uint32_t hash = 0;
    for (; *name; name++)
        hash = hash * 31 + (unsigned char)*name;
    return &buckets[hash % BUCKETS];
}

in_addr_t dns_address_of(const char *name)
{
    uint16_t *bucket = bucket_of(name);
    for (unsigned number = *bucket; number != 0; number = names[number]->next) {
        if (strcmp(names[number]->text, name) == 0)
            return htonl(NETWORK + number);
    }
    if (name_count == DNS_NAMES_MAX) {
        report_limit("host names looked up (%d)", DNS_NAMES_MAX);
        return 0;
    }
    size_t size = strlen(name) + 1;
    struct name *added = netstack_allocate(sizeof(*added), size);
    if (!added)
        return 0;
    memcpy(added->text, name, size);
    added->next = *bucket;
    *bucket = ++name_count;
    names[name_count] = added;
    return htonl(NETWORK + name_count);
}

const char *dns_name_of(in_addr_t address)
{
    uint32_t number = ntohl(address) - NETWORK;
    return number >= 1 && number <= name_count ? names[number]->text : NULL;
}

void dns_forget_names(void)
{
    for (; name_count > 0; name_count--) {
        struct name *name = names[name_count];
        *bucket_of(name->text) = 0;
        netstack_free(name, sizeof(*name) + strlen(name->text) + 1);
    }
}
