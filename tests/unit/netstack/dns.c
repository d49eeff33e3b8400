/* The resolver inside the sandbox, against RFC 1035 and, for special names, RFC 6761. */
#include "netstack/dns/dns.h"
#include "kernel/report.h"
#include "netstack/socket/packet.h"
#include "tests/unit/unit.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>

#define LABEL_61 "\75aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define LABEL_62 "\76aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define LABEL_63 "\77aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define LABEL_64 "\100aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

static uint8_t query[512] = {0x12, 0x34, 0x01, 0, 0, 1}; /* recursion desired, one question */
static uint8_t reply[DNS_REPLY_MAX];
static size_t query_length, reply_length;
static int limits_reported;

void *netstack_allocate(size_t header, size_t extra)
{
    return calloc(1, header + extra);
}

void netstack_free(void *memory, UNUSED size_t size)
{
    free(memory);
}

void report_limit(UNUSED const char *format, ...)
{
    limits_reported++;
}

/* Returns the reply's code, or -1 if there is no reply. */
static int send_query(size_t length)
{
    reply_length = dns_answer(query, length, reply);
    return reply_length ? reply[3] & 0xf : -1;
}

static int ask(const char *labels, int type)
{
    uint8_t *end = mempcpy(query + NS_HFIXEDSZ, labels, strlen(labels) + 1);
    end = mempcpy(end, (uint8_t[]){0, type, 0, ns_c_in}, NS_QFIXEDSZ);
    query_length = end - query;
    return send_query(query_length);
}

static int answer_count(void)
{
    return reply[7];
}

static const uint8_t *answer_data(void)
{
    return reply + query_length + 2 + NS_RRFIXEDSZ;
}

TEST(a_reply_repeats_the_question_and_points_at_it)
{
    ck_assert_int_eq(ask("\1X\4TeSt", ns_t_a), ns_r_noerror);
    ck_assert_mem_eq(reply, "\x12\x34\x81\x80\0\1\0\1\0\0\0\0\1X\4TeSt\0\0\1\0\1\xc0\x0c\0\1\0\1",
                     30);
    ck_assert_mem_eq(answer_data() - 2, "\0\4\xc6\x12", 4);
    ck_assert_uint_eq(reply_length, 40);
}

TEST(a_name_has_one_address_in_any_case)
{
    in_addr_t address = dns_address_of("z.test");
    ck_assert_uint_ne(dns_address_of("y.test"), address);
    ask("\1Z\4TEST", ns_t_a);
    ck_assert_mem_eq(answer_data(), &address, sizeof(address));
    ck_assert_pstr_eq(dns_name_of(address), "z.test");
}

/* NXDOMAIN would tell a client that the name has no IPv4 address either. */
TEST(a_question_for_ipv6_gets_an_empty_success)
{
    ck_assert_int_eq(ask("\1x\4test", ns_t_aaaa), ns_r_noerror);
    ck_assert_int_eq(answer_count(), 0);
}

TEST(localhost_and_the_names_below_it_are_loopback)
{
    ask("\3www\11localhost", ns_t_a);
    ck_assert_mem_eq(answer_data(), "\x7f\0\0\1", 4);
    ask("\11localhost", ns_t_aaaa);
    ck_assert_mem_eq(answer_data(), &in6addr_loopback, 16);
    ask("\11localhost\4test", ns_t_a);
    ck_assert_mem_eq(answer_data(), "\xc6\x12", 2);
}

TEST(what_is_no_host_name_does_not_exist)
{
    ck_assert_int_eq(ask("\6x.test", ns_t_a), ns_r_nxdomain);
    ck_assert_int_eq(ask("\3x y\4test", ns_t_a), ns_r_nxdomain);
    ck_assert_int_eq(ask("\1x\7invalid", ns_t_a), ns_r_nxdomain);
    ck_assert_int_eq(ask("\1x\003256", ns_t_a), ns_r_nxdomain);
    ck_assert_int_eq(ask("", ns_t_a), ns_r_nxdomain);
}

TEST(a_reverse_question_finds_only_names_that_were_asked_for)
{
    ck_assert_uint_eq(dns_address_of("x.test"), inet_addr("198.18.0.1"));
    ck_assert_int_eq(ask("\0011\0010\00218\003198\7in-addr\4arpa", ns_t_ptr), ns_r_noerror);
    ck_assert_mem_eq(answer_data(), "\1x\4test", 8);
    ck_assert_int_eq(ask("\0012\0010\00218\003198\7in-addr\4arpa", ns_t_ptr), ns_r_nxdomain);
    ck_assert_int_eq(ask("\0010\0010\00218\003198\7in-addr\4arpa", ns_t_ptr), ns_r_nxdomain);
}

TEST(a_label_has_63_bytes_at_most_and_a_name_255)
{
    ck_assert_int_eq(ask(LABEL_63 LABEL_63 LABEL_63 LABEL_61, ns_t_a), ns_r_noerror);
    ck_assert_int_eq(ask(LABEL_63 LABEL_63 LABEL_63 LABEL_62, ns_t_a), ns_r_formerr);
    ck_assert_int_eq(ask(LABEL_64, ns_t_a), ns_r_formerr);
    ck_assert_int_eq(ask("\xc0\x0c", ns_t_a), ns_r_formerr);
}

TEST(a_query_cut_short_anywhere_gets_no_answer)
{
    ask("\1x\4test", ns_t_a);
    for (size_t length = 0; length < query_length; length++)
        ck_assert_int_eq(send_query(length), length < NS_HFIXEDSZ ? -1 : ns_r_formerr);
}

TEST(only_a_standard_query_of_the_internet_class_is_served)
{
    ask("\1x\4test", ns_t_a);
    query[query_length - 1] = ns_c_chaos;
    ck_assert_int_eq(send_query(query_length), ns_r_refused);
    query[5] = 2;
    ck_assert_int_eq(send_query(query_length), ns_r_formerr);
    query[2] = ns_o_update << 3;
    ck_assert_int_eq(send_query(query_length), ns_r_notimpl);
    query[2] = 0x80; /* a reply */
    ck_assert_int_eq(send_query(query_length), -1);
}

TEST(when_the_addresses_run_out_known_names_keep_theirs)
{
    in_addr_t last = 0;
    for (int i = 0; i < DNS_NAMES_MAX; i++) {
        char name[16];
        snprintf(name, sizeof(name), "n%d", i);
        last = dns_address_of(name);
    }
    ck_assert_uint_eq(last, inet_addr("198.18.255.254"));
    ck_assert_int_eq(ask("\1x", ns_t_a), ns_r_servfail);
    ck_assert_int_eq(limits_reported, 1);
    ck_assert_uint_eq(dns_address_of("n0"), inet_addr("198.18.0.1"));
}
