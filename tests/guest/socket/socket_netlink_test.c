/* Asking about interfaces, through netlink and ioctls. Nothing here changes them. */
#include "sockets.h"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#define SEQUENCE 41

static union {
    struct nlmsghdr header;
    char bytes[65536];
} reply;

static int ask(int type, int flags, int family, int index)
{
    struct {
        struct nlmsghdr header;
        struct ifinfomsg body;
    } request = {{sizeof request, type, NLM_F_REQUEST | flags, SEQUENCE, 0},
                 {.ifi_family = family, .ifi_index = index}};
    int descriptor = open_socket(AF_NETLINK, SOCK_RAW);
    CHECK_EQUAL(write(descriptor, &request, sizeof request), sizeof request);
    return descriptor;
}

/* Checks the framing of a dump, and returns how many messages it has. */
static int count_dump(int descriptor, int type, int family)
{
    struct sockaddr_nl own = {0};
    CHECK_OK(getsockname(descriptor, (struct sockaddr *)&own, &(socklen_t){sizeof own}));
    for (int count = 0;;) {
        long size = CHECK_OK(recv(descriptor, NULL, 0, MSG_PEEK | MSG_TRUNC));
        CHECK_EQUAL(read(descriptor, &reply, sizeof reply), size);
        for (struct nlmsghdr *at = &reply.header; NLMSG_OK(at, size); at = NLMSG_NEXT(at, size)) {
            CHECK_EQUAL(at->nlmsg_seq, SEQUENCE);
            CHECK_EQUAL(at->nlmsg_pid, own.nl_pid);
            CHECK(at->nlmsg_flags & NLM_F_MULTI);
            if (at->nlmsg_type == NLMSG_DONE)
                return count;
            CHECK_EQUAL(at->nlmsg_type, type);
            CHECK_EQUAL(*(unsigned char *)NLMSG_DATA(at), family);
            count++;
        }
    }
}

TEST(dumps_list_links_addresses_and_routes)
{
    CHECK(count_dump(ask(RTM_GETLINK, NLM_F_DUMP, AF_UNSPEC, 0), RTM_NEWLINK, AF_UNSPEC) > 0);
    CHECK(count_dump(ask(RTM_GETADDR, NLM_F_DUMP, AF_INET, 0), RTM_NEWADDR, AF_INET) > 0);
    CHECK(count_dump(ask(RTM_GETROUTE, NLM_F_DUMP, AF_INET, 0), RTM_NEWROUTE, AF_INET) > 0);
}

TEST(one_link_is_found_by_index)
{
    CHECK_OK(read(ask(RTM_GETLINK, 0, AF_UNSPEC, 1), &reply, sizeof reply));
    CHECK_EQUAL(reply.header.nlmsg_type, RTM_NEWLINK);
    CHECK(((struct ifinfomsg *)NLMSG_DATA(&reply.header))->ifi_flags & IFF_LOOPBACK);

    CHECK_OK(read(ask(RTM_GETLINK, 0, AF_UNSPEC, 1 << 30), &reply, sizeof reply));
    CHECK_EQUAL(reply.header.nlmsg_type, NLMSG_ERROR);
    CHECK_EQUAL(((struct nlmsgerr *)NLMSG_DATA(&reply.header))->error, -ENODEV);
}

TEST(a_port_has_one_socket)
{
    struct address address = {.storage = {AF_NETLINK}, .length = sizeof(struct sockaddr_nl)};
    address = name_of(bound_to(address, SOCK_RAW));
    CHECK_FAILS(bind_to(open_socket(AF_NETLINK, SOCK_RAW), address), EADDRINUSE);
    CHECK_FAILS(socket(AF_NETLINK, SOCK_STREAM, NETLINK_ROUTE), ESOCKTNOSUPPORT);
}

static in_addr_t inet_of(const struct sockaddr *address)
{
    struct sockaddr_in inet;
    memcpy(&inet, address, sizeof inet);
    return ntohl(inet.sin_addr.s_addr);
}

TEST(getifaddrs_finds_loopback)
{
    struct ifaddrs *all;
    CHECK_OK(getifaddrs(&all));
    const struct ifaddrs *at = all;
    while (at && !(at->ifa_addr && at->ifa_addr->sa_family == AF_INET &&
                   inet_of(at->ifa_addr) == INADDR_LOOPBACK))
        at = at->ifa_next;
    CHECK(at);
    CHECK_STRING(at->ifa_name, "lo");
    CHECK_EQUAL(inet_of(at->ifa_netmask), 0xff000000);
    CHECK(at->ifa_flags & IFF_UP);
    freeifaddrs(all);
}

TEST(ioctls_describe_loopback)
{
    char name[IF_NAMESIZE];
    struct ifreq requests[64] = {{.ifr_name = "lo"}};
    int descriptor = open_socket(AF_INET, SOCK_DGRAM);
    CHECK_STRING(if_indextoname(if_nametoindex("lo"), name), "lo");
    CHECK_EQUAL(if_nametoindex("no-such"), 0);
    CHECK_OK(ioctl(descriptor, SIOCGIFMTU, requests));
    CHECK_EQUAL(requests[0].ifr_mtu, 65536);
    struct ifconf list = {.ifc_len = sizeof requests, .ifc_req = requests};
    CHECK_OK(ioctl(descriptor, SIOCGIFCONF, &list));
    CHECK_EQUAL(list.ifc_len % sizeof *requests, 0);
    CHECK_EQUAL(inet_of(&requests[0].ifr_addr), INADDR_LOOPBACK);
}
