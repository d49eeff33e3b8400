#include "sites.h"

#include "kernel/host.h"
#include "mm.h"

#include <stdlib.h>
#include <string.h>

static struct file_sites files[SITE_FILES_MAX];
static size_t file_count;

static void forget(struct file_sites *known)
{
    node_put(known->node);
    free(known->sites);
    free(known->plans);
    *known = (struct file_sites){0};
}

/* A file that nothing else holds is mapped nowhere, so no area counts on its plans. */
static struct file_sites *find_room(void)
{
    if (file_count < SITE_FILES_MAX)
        return &files[file_count++];
    static size_t next;
    for (size_t tries = 0; tries < SITE_FILES_MAX; tries++) {
        struct file_sites *known = &files[next++ % SITE_FILES_MAX];
        if (!known->node->opens && !known->node->hidden_opens) {
            forget(known);
            return known;
        }
    }
    return NULL;
}

struct file_sites *sites_of(struct file *file)
{
    const struct timespec *changed = &file->node->attributes.changed;
    struct file_sites *known = files;
    while (known < files + file_count && known->node != file->node)
        known++;
    if (known == files + file_count)
        known = find_room();
    else if (memcmp(&known->changed, changed, sizeof(*changed)) == 0)
        return known;
    else if (file->node->opens + file->node->hidden_opens > 1)
        return NULL;
    else
        forget(known);
    if (known)
        *known = (struct file_sites){node_get(file->node), *changed, NULL, 0, NULL, 0};
    return known;
}

static struct site *find_site(struct file_sites *known, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = known->site_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (known->sites[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < known->site_count && known->sites[low].offset == offset)
        return &known->sites[low];
    struct site *sites = known->site_count == SITES_PER_FILE_MAX
                             ? NULL
                             : reallocarray(known->sites, known->site_count + 1, sizeof(*sites));
    if (!sites)
        return NULL;
    memmove(sites + low + 1, sites + low, (known->site_count++ - low) * sizeof(*sites));
    sites[low] = (struct site){offset, 0, SITE_UNPLANNED};
    known->sites = sites;
    return &sites[low];
}

/* Two sites may have their eye on the same padding. */
static bool collides(const struct file_sites *known, const struct patch_plan *plan)
{
    const struct edit *edit = &plan->edits[0];
    for (size_t i = 0; i < known->plan_count; i++) {
        const struct edit *other = &known->plans[i].patch.edits[0];
        if (edit->address < other->address + other->length &&
            other->address < edit->address + edit->length)
            return true;
    }
    return false;
}

static int make_plan(struct file_sites *known, struct file *file, uint64_t offset)
{
    unsigned char code[PATCH_BYTES_BEFORE + PATCH_BYTES_AFTER];
    uint64_t start = offset - MIN(offset, PATCH_BYTES_BEFORE);
    struct mapping_source source;
    if (file->operations->map(file, false, &source) < 0)
        return SITE_REFUSED;
    ssize_t length = host_read(source.descriptor, code, sizeof(code), (int64_t)start, 0);
    struct site_plan plan = {.offset = offset};
    if (length <= 0 ||
        !patch_plan_make(&(struct patch_site){code, length, start, offset - start}, offset,
                         template_facts.patched_entry, &plan.patch) ||
        collides(known, &plan.patch))
        return SITE_REFUSED;
    struct site_plan *plans = reallocarray(known->plans, known->plan_count + 1, sizeof(*plans));
    if (!plans)
        return SITE_REFUSED;
    known->plans = plans;
    plans[known->plan_count] = plan;
    return (int)known->plan_count++;
}

int sites_note_traps(struct file_sites *known, struct file *file, uint64_t offset, unsigned count)
{
    struct site *site = find_site(known, offset);
    if (!site)
        return SITE_REFUSED;
    if (site->plan == SITE_UNPLANNED && (site->traps += count) >= TRAPS_BEFORE_PATCH)
        site->plan = (int16_t)make_plan(known, file, offset);
    return site->plan;
}

void sites_stop(void)
{
    while (file_count)
        forget(&files[--file_count]);
}
