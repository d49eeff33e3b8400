/* The mount kinds, and the tables that come from the netstack. */
#include "proc.h"

#include "kernel/netstack.h"
#include "kernel/streams.h"
#include "machine.h"

#include <linux/magic.h>

#define NET_ENTRIES_MAX 64

struct proc_entry proc_net_entries[NET_ENTRIES_MAX + 1];
struct proc_entry proc_net_setting_entries[NET_ENTRIES_MAX + 1];

static void print_to_text(void *text, const char *bytes, size_t length)
{
    text_append(text, bytes, length);
}

static int show_net_table(const struct proc_node *node, struct text *text)
{
    ((const struct netstack_table *)node->entry->context)
        ->show((struct netstack_output){print_to_text, text});
    return 0;
}

static int mount_proc(struct dentry *point, UNUSED const struct launch_record *record)
{
    static struct filesystem filesystem = {
        .type = "proc", .magic = PROC_SUPER_MAGIC, .uncached = true};
    for (size_t i = 0; i < NET_ENTRIES_MAX && netstack_tables[i].name; i++)
        proc_net_entries[i] = (struct proc_entry){.path = netstack_tables[i].name,
                                                  .show = show_net_table,
                                                  .context = &netstack_tables[i]};
    for (size_t i = 0; i < NET_ENTRIES_MAX && netstack_settings[i].path; i++)
        proc_net_setting_entries[i] =
            (struct proc_entry){netstack_settings[i].path, .text = netstack_settings[i].text};
    return proc_tree_mount(point, &filesystem, proc_root_entries);
}

static int mount_sys(struct dentry *point, UNUSED const struct launch_record *record)
{
    static struct filesystem filesystem = {
        .type = "sysfs", .magic = SYSFS_MAGIC, .read_only = true, .uncached = true};
    return proc_tree_mount(point, &filesystem, proc_sys_entries);
}

void proc_register(void)
{
    static struct mount_kind proc = {.name = "proc", .mount = mount_proc};
    static struct mount_kind sys = {.name = "sys", .mount = mount_sys};
    mount_register_kind(&proc);
    mount_register_kind(&sys);
    devices_register();
    cpu_start_timing();
}
