/* Starting and stopping the netstack. */
#include "netstack/dns/dns.h"
#include "netstack/socket/counters.h"
#include "netstack/tcp/outside.h"
#include "netstack/unix/unix.h"
#include "wire/launch.h"

#define DRAIN_DURATION (2 * NANOSECONDS_PER_SECOND)

struct netstack_counters netstack_counters;

void netstack_start(void)
{
    uint64_t share = launch_limit("memory", UINT64_MAX) / 2;
    netstack_memory_set_limit(MIN(share, NETSTACK_MEMORY_MAX));
    outside_channel_start();
}

void netstack_drain(void)
{
    outside_drain(deadline_after(DRAIN_DURATION));
}

void netstack_stop(void)
{
    rights_collect();
    tcp_finish_all();
    outside_channel_stop();
    dns_forget_names();
}
