/* linux.resources, in the files of either cgroup version. 0 means unset, and -1 unlimited. */
#include "cgroups.h"

#include <errno.h>
#include <string.h>
#include <sys/sysinfo.h>

#define SHARES_MIN 2
#define SHARES_MAX 262144
#define WEIGHT_MAX 10000

static int64_t amount(struct field field)
{
    int64_t number = field_integer(field, 0, -1, INT64_MAX);
    return number == INT64_MAX ? -1 : number;
}

static const char *or_max(int64_t number)
{
    return number < 0 ? "max" : text_format("%ld", number);
}

static void must_write(const struct strings *cgroups, struct field field, const char *file,
                       const char *text)
{
    if (cgroups_write(cgroups, file, text) < 0)
        field_fail(field, "cannot be applied: %s",
                   errno == ENOENT ? "no cgroup of yours has that controller; leave the limit out"
                                   : text_format("writing %s to %s: %m", text, file));
}

/* For an amount that each version keeps in a file of its own. */
static void apply_amount(const struct strings *cgroups, struct field field, const char *old_file,
                         const char *new_file)
{
    int64_t number = amount(field);
    if (number && cgroups_have(cgroups, old_file))
        must_write(cgroups, field, old_file, text_format("%ld", number));
    else if (number)
        must_write(cgroups, field, new_file, or_max(number));
}

static void apply_memory(const struct strings *cgroups, struct field memory)
{
    struct field limit = field_at(memory, "limit");
    struct field swap = field_at(memory, "swap");
    int64_t together = amount(swap);
    /* v1 wants this at least as large as the limit at every moment, so it is set on both sides. */
    static const char old_swap[] = "memory.memsw.limit_in_bytes";
    if (together || amount(limit) < 0)
        cgroups_write(cgroups, old_swap, text_format("%ld", together ? together : -1));
    apply_amount(cgroups, limit, "memory.limit_in_bytes", "memory.max");
    apply_amount(cgroups, field_at(memory, "reservation"), "memory.soft_limit_in_bytes",
                 "memory.low");
    if (!together)
        return;
    if (cgroups_have(cgroups, old_swap))
        must_write(cgroups, swap, old_swap, text_format("%ld", together));
    else if (together > 0 && (amount(limit) <= 0 || together < amount(limit)))
        field_fail(swap, "needs a memory limit that is no larger");
    else if (cgroups_have(cgroups, "memory.swap.max"))
        must_write(cgroups, swap, "memory.swap.max",
                   or_max(together < 0 ? -1 : together - amount(limit)));
    else
        notice("ignoring %s: this kernel does not account for swap", swap.name);
}

static void apply_cpu_time(const struct strings *cgroups, struct field cpu)
{
    struct field quota = field_at(cpu, "quota");
    struct field period = field_at(cpu, "period");
    if (!cgroups_have(cgroups, "cpu.max")) {
        apply_amount(cgroups, period, "cpu.cfs_period_us", "cpu.max");
        apply_amount(cgroups, quota, "cpu.cfs_quota_us", "cpu.max");
        return;
    }
    struct strings now = strings_split(cgroups_read(cgroups, "cpu.max"), ' ');
    if ((amount(quota) || amount(period)) && now.count == 2)
        must_write(cgroups, quota, "cpu.max",
                   text_format("%s %s", amount(quota) ? or_max(amount(quota)) : now.items[0],
                               amount(period) ? or_max(amount(period)) : now.items[1]));
}

static void apply_cpu(const struct strings *cgroups, struct field cpu)
{
    struct field shares = field_at(cpu, "shares");
    int64_t count = MIN(MAX(amount(shares), SHARES_MIN), SHARES_MAX);
    int64_t weight = 1 + (count - SHARES_MIN) * (WEIGHT_MAX - 1) / (SHARES_MAX - SHARES_MIN);
    /* ctr sends the default weight unasked, and a weight walls nothing off. */
    if (amount(shares) && cgroups_write(cgroups, "cpu.shares", or_max(count)) < 0 &&
        cgroups_write(cgroups, "cpu.weight", or_max(weight)) < 0)
        notice("ignoring %s: %m", shares.name);
    apply_cpu_time(cgroups, cpu);
    static const char *const sets[] = {"cpus", "mems"};
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        struct field set = field_at(cpu, sets[i]);
        if (field_is_set(set))
            must_write(cgroups, set, text_format("cpuset.%s", sets[i]), field_text(set, NULL));
    }
}

/* The cgroup also counts the threads of the monitor and the sentry, and the spare stubs. */
static void apply_pids(const struct strings *cgroups, struct field limit)
{
    int64_t own = 32 + get_nprocs();
    if (amount(limit))
        must_write(cgroups, limit, "pids.max",
                   or_max(amount(limit) < 0 ? -1 : amount(limit) + own));
}

static void apply_throttles(const struct strings *cgroups, struct field block)
{
    static const char *const kinds[][3] = {
        {"throttleReadBpsDevice", "blkio.throttle.read_bps_device", "rbps"},
        {"throttleWriteBpsDevice", "blkio.throttle.write_bps_device", "wbps"},
        {"throttleReadIOPSDevice", "blkio.throttle.read_iops_device", "riops"},
        {"throttleWriteIOPSDevice", "blkio.throttle.write_iops_device", "wiops"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        FIELD_FOR_EACH(item, field_at(block, kinds[i][0])) {
            const char *device = text_format("%ld:%ld", amount(field_at(item, "major")),
                                             amount(field_at(item, "minor")));
            int64_t rate = amount(field_at(item, "rate"));
            if (cgroups_have(cgroups, kinds[i][1]))
                must_write(cgroups, item, kinds[i][1], text_format("%s %ld", device, rate));
            else
                must_write(cgroups, item, "io.max",
                           text_format("%s %s=%s", device, kinds[i][2], or_max(rate ? rate : -1)));
        }
    }
}

void resources_apply(const struct strings *cgroups, struct field resources)
{
    apply_memory(cgroups, field_at(resources, "memory"));
    apply_cpu(cgroups, field_at(resources, "cpu"));
    apply_pids(cgroups, field_at(resources, "pids.limit"));
    apply_throttles(cgroups, field_at(resources, "blockIO"));
    FIELD_FOR_EACH_MEMBER(member, field_at(resources, "unified")) {
        const char *file = member.value->key;
        if (strchr(file, '/') || text_after(file, "cgroup."))
            field_fail(member, "names %s, which is no controller's file", text_quote(file));
        must_write(cgroups, member, file, field_text(member, NULL));
    }
}
