#include "usage_pages.h"

#include "host/support.h"
#include "wire/launch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MAPPINGS_MAX 65536

static const char *const labels[] = {PAGES_LABELS};

static struct mapping {
    uint64_t start, end;
    int64_t bytes[ARRAY_SIZE(labels)];
} mappings[MAPPINGS_MAX];
static size_t mapping_count;

static void take_line(const char *line)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16);
    if (*rest == '-') {
        mappings[mapping_count++] = (struct mapping){start, .end = strtoull(rest + 1, NULL, 16)};
        return;
    }
    for (size_t i = 0; mapping_count > 0 && i < ARRAY_SIZE(labels); i++) {
        const char *number = text_after(line, labels[i]);
        if (number)
            mappings[mapping_count - 1].bytes[i] = strtoll(number, NULL, 10) * (int64_t)KIB;
    }
}

void usage_pages_load(int directory)
{
    mapping_count = 0;
    int descriptor = openat(directory, "smaps", O_RDONLY | O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    char *line = NULL;
    size_t size = 0;
    while (file && mapping_count < MAPPINGS_MAX && getline(&line, &size, file) > 0)
        take_line(line);
    free(line);
    if (file)
        fclose(file);
    else if (descriptor >= 0)
        close(descriptor);
}

/* The host may have joined mappings that the sentry keeps apart. They then share by size. */
void usage_pages_add_up(uint64_t start, uint64_t end, int64_t values[8])
{
    for (size_t index = 0; index < mapping_count && mappings[index].start < end; index++) {
        const struct mapping *mapping = &mappings[index];
        if (mapping->end <= start || end <= start)
            continue;
        double share = (double)(MIN(end, mapping->end) - MAX(start, mapping->start)) /
                       (double)(mapping->end - mapping->start);
        for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
            values[i] += (int64_t)((double)mapping->bytes[i] * share);
    }
}
