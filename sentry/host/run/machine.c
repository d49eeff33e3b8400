/* Every run pays for these reads, so there are few, and a file that is missing is left out. */
#include "machine.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define FACT_BYTES 256 /* MemAvailable is the third line */

static void add_fact(struct launch_builder *builder, const char *name, const char *path,
                     const char *label)
{
    char text[FACT_BYTES] = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    char *start = read(descriptor, text, sizeof text - 1) > 0 ? strstr(text, label) : NULL;
    close(descriptor);
    char *end = start ? strchr(start, '\n') : NULL;
    if (end) {
        end[1] = 0;
        LAUNCH_ADD(builder, "machine", name, start + strlen(label));
    }
}

void machine_describe(struct launch_builder *builder)
{
    add_fact(builder, "available", "/proc/meminfo", "MemAvailable:");
    add_fact(builder, "overcommit", "/proc/sys/vm/overcommit_memory", "");
    add_fact(builder, "huge-pages", "/sys/kernel/mm/transparent_hugepage/enabled", "");
}
