/* The edges of the special ranges in IANA's registries. Addresses are only classified here. */
#include "tests/unit/unit.h"
#include "wire/proxy_rules.h"

#include <arpa/inet.h>

static enum proxy_address_class class_of(const char *text)
{
    struct in6_addr address;
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) == 1)
        address = proxy_address_from_ipv4(ipv4);
    else
        ck_assert_int_eq(inet_pton(AF_INET6, text, &address), 1);
    return proxy_address_classify(&address);
}

static void check_range(const char *before, const char *first, const char *last, const char *after,
                        enum proxy_address_class kind)
{
    ck_assert_msg(class_of(first) == kind && class_of(last) == kind, "within %s", first);
    ck_assert_msg(class_of(before) != kind && class_of(after) != kind, "around %s", first);
}

TEST(the_private_ipv4_ranges_end_where_the_rfcs_say)
{
    enum proxy_address_class kind = PROXY_ADDRESS_PRIVATE;
    check_range("9.255.255.255", "10.0.0.0", "10.255.255.255", "11.0.0.0", kind);
    check_range("100.63.255.255", "100.64.0.0", "100.127.255.255", "100.128.0.0", kind);
    check_range("192.167.255.255", "192.168.0.0", "192.168.255.255", "192.169.0.0", kind);
    check_range("198.17.255.255", "198.18.0.0", "198.19.255.255", "198.20.0.0", kind);
}

TEST(the_link_local_ranges_end_where_the_rfcs_say)
{
    enum proxy_address_class kind = PROXY_ADDRESS_LINK_LOCAL;
    check_range("169.253.255.255", "169.254.0.0", "169.254.255.255", "169.255.0.0", kind);
    check_range("fe7f:ffff::", "fe80::", "febf:ffff::", "fec0::", kind);
}

TEST(only_2000_to_3fff_is_public_in_ipv6)
{
    check_range("1fff:ffff::", "2000::", "3fff:ffff::", "4000::", PROXY_ADDRESS_PUBLIC);
    check_range("fbff:ffff::", "fc00::", "fdff:ffff::", "fe00::", PROXY_ADDRESS_PRIVATE);
    check_range("2000:ffff::", "2001::", "2001:0:ffff::", "2001:1::", PROXY_ADDRESS_RESERVED);
}

TEST(a_carrier_has_the_class_of_the_ipv4_address_at_its_own_place)
{
    ck_assert_int_eq(class_of("2002:a00:1::cb00:7107"), PROXY_ADDRESS_PRIVATE);
    ck_assert_int_eq(class_of("2002:cb00:7107::7f00:1"), PROXY_ADDRESS_PUBLIC);
    ck_assert_int_eq(class_of("64:ff9b::203.0.113.7"), PROXY_ADDRESS_PUBLIC);
    ck_assert_int_eq(class_of("::ffff:0:127.0.0.1"), PROXY_ADDRESS_LOOPBACK);
    ck_assert_int_eq(class_of("2001:db8::ffff:127.0.0.1"), PROXY_ADDRESS_PUBLIC);
}
