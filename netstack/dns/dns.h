/*
 * The resolver inside the sandbox. It asks nobody: each well-formed name gets an address of
 * 198.18.0.0/16 for the rest of the run, and a connect to that address is a request for the name.
 */
#pragma once

#include "base.h"

#include <netinet/in.h>

#define DNS_PORT 53
#define DNS_NAME_MAX 253
#define DNS_NAMES_MAX 65534
#define DNS_REPLY_MAX 512

/* Returns the length of the reply, or 0 if the bytes deserve none. */
size_t dns_answer(const uint8_t *query, size_t length, uint8_t reply[DNS_REPLY_MAX]);

/* name is in lower case, with no final dot. Returns 0 if there is no room for another name. */
in_addr_t dns_address_of(const char *name);
/* NULL if the address was given to no name. */
const char *dns_name_of(in_addr_t address);
void dns_forget_names(void);
