/*
 * Descriptor tables. A slot holds a reference to its file.
 *
 * A slot is emptied before its file is put, so whatever that sets off sees a consistent table.
 */
#include "kernel/caller.h"
#include "kernel/report.h"
#include "locks.h"
#include "wire/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define FIRST_CAPACITY 64
#define TABLE_BYTES_MAX (512 * MIB) /* of all tables together */

struct slot {
    struct file *file;
    bool close_on_exec;
    bool claimed;
};

struct descriptor_table {
    unsigned references;
    int capacity;
    int first_free; /* no slot below this one is free */
    struct slot *slots;
    struct list claims;
};

static struct list all_claims;
static struct object_count table_count = {.name = "descriptor tables"};

static size_t table_bytes;

static bool has_room(size_t bytes)
{
    static uint64_t limit;
    if (!limit) {
        uint64_t share = launch_limit("memory", UINT64_MAX) / 2;
        limit = MIN(share, TABLE_BYTES_MAX);
    }
    if (table_bytes + bytes > limit)
        report_limit("descriptor tables (%lu MiB)", limit / MIB);
    return table_bytes + bytes <= limit;
}

static int reserve(struct descriptor_table *table, int descriptor)
{
    if (descriptor < table->capacity)
        return 0;
    int capacity = MAX(table->capacity, FIRST_CAPACITY);
    while (capacity <= descriptor)
        capacity *= 2;
    size_t added = (capacity - table->capacity) * sizeof(struct slot);
    struct slot *slots = has_room(added) ? realloc(table->slots, capacity * sizeof(*slots)) : NULL;
    if (!slots)
        return -ENOMEM;
    memset(slots + table->capacity, 0, added);
    table_bytes += added;
    table->slots = slots;
    table->capacity = capacity;
    return 0;
}

static void close_file(struct descriptor_table *table, struct file *file)
{
    if (file->node->locks && !(file->flags & O_PATH))
        locks_descriptor_closed(file->node, table);
    file_put(file);
}

static void close_slot(struct descriptor_table *table, int descriptor)
{
    struct file *file = table->slots[descriptor].file;
    table->slots[descriptor] = (struct slot){0};
    table->first_free = MIN(table->first_free, descriptor);
    close_file(table, file);
}

void descriptor_claim_end(struct descriptor_claim *claim)
{
    struct descriptor_table *table = claim->table;
    if (!table)
        return;
    struct slot *slot = &table->slots[claim->descriptor];
    claim->table = NULL;
    list_remove(&claim->link);
    list_remove(&claim->table_link);
    slot->claimed = false;
    struct file *old = slot->file;
    struct file *file = claim->settle(claim, old, &slot->close_on_exec);
    if (!file) {
        close_slot(table, claim->descriptor);
    } else if (file != old) {
        slot->file = file;
        close_file(table, old);
    }
}

static struct descriptor_claim *first_claim(const struct descriptor_table *table)
{
    return LIST_ITEM(table->claims.first, struct descriptor_claim, table_link);
}

static void end_claims(const struct descriptor_table *table)
{
    while (first_claim(table))
        descriptor_claim_end(first_claim(table));
}

void descriptor_claims_end_all(void)
{
    while (!list_is_empty(&all_claims))
        descriptor_claim_end(LIST_ITEM(all_claims.first, struct descriptor_claim, link));
}

void descriptor_claims_end_closed(const struct descriptor_table *table)
{
    LIST_FOR_EACH_SAFE(struct descriptor_claim, claim, &table->claims, table_link) {
        if (claim->is_closed(claim))
            descriptor_claim_end(claim);
    }
}

void descriptor_claim_begin(struct descriptor_claim *claim, int descriptor)
{
    struct descriptor_table *table = caller->descriptors();
    if (first_claim(table) && first_claim(table)->holder != claim->holder)
        end_claims(table);
    claim->table = table;
    claim->descriptor = descriptor;
    list_append(&all_claims, &claim->link);
    list_append(&table->claims, &claim->table_link);
    table->slots[descriptor].claimed = true;
}

static struct slot *open_slot(const struct descriptor_table *table, int descriptor)
{
    if (descriptor < 0 || descriptor >= table->capacity)
        return NULL;
    struct slot *slot = &table->slots[descriptor];
    for (struct list_link *link = table->claims.first; slot->claimed;) {
        struct descriptor_claim *claim = LIST_ITEM(link, struct descriptor_claim, table_link);
        link = link->next;
        if (claim->descriptor == descriptor)
            descriptor_claim_end(claim);
    }
    return slot->file ? slot : NULL;
}

struct descriptor_table *descriptor_table_create(void)
{
    struct descriptor_table *table = calloc(1, sizeof(*table));
    if (!table)
        return NULL;
    table->references = 1;
    object_count_add(&table_count, 1);
    return table;
}

struct descriptor_table *descriptor_table_copy(struct descriptor_table *table)
{
    struct descriptor_table *copy = descriptor_table_create();
    if (!copy)
        return NULL;
    end_claims(table);
    for (int i = table->capacity - 1; i >= 0; i--) {
        if (!table->slots[i].file)
            continue;
        if (reserve(copy, i) < 0) {
            descriptor_table_put(copy);
            return NULL;
        }
        copy->slots[i] = table->slots[i];
        file_get(copy->slots[i].file);
    }
    return copy;
}

struct descriptor_table *descriptor_table_get(struct descriptor_table *table)
{
    table->references++;
    return table;
}

void descriptor_table_put(struct descriptor_table *table)
{
    if (!table || --table->references)
        return;
    end_claims(table);
    for (int i = 0; i < table->capacity; i++) {
        if (table->slots[i].file)
            close_slot(table, i);
    }
    table_bytes -= table->capacity * sizeof(*table->slots);
    free(table->slots);
    free(table);
    object_count_add(&table_count, -1);
}

unsigned descriptor_table_users(const struct descriptor_table *table)
{
    return table->references;
}

void descriptor_table_close_on_exec(struct descriptor_table *table)
{
    end_claims(table);
    for (int i = 0; i < table->capacity; i++) {
        if (table->slots[i].close_on_exec)
            close_slot(table, i);
    }
}

int descriptor_table_next(const struct descriptor_table *table, int from)
{
    for (int i = MAX(from, 0); i < table->capacity; i++) {
        if (open_slot(table, i))
            return i;
    }
    return -1;
}

struct file *descriptor_table_peek(const struct descriptor_table *table, int descriptor,
                                   bool *close_on_exec)
{
    const struct slot *slot = open_slot(table, descriptor);
    if (!slot)
        return NULL;
    if (close_on_exec)
        *close_on_exec = slot->close_on_exec;
    return slot->file;
}

struct file *descriptor_get_or_path(int descriptor)
{
    const struct slot *slot = open_slot(caller->descriptors(), descriptor);
    return slot ? file_get(slot->file) : NULL;
}

struct file *descriptor_get(int descriptor)
{
    const struct slot *slot = open_slot(caller->descriptors(), descriptor);
    return slot && !(slot->file->flags & O_PATH) ? file_get(slot->file) : NULL;
}

static int descriptor_limit(void)
{
    uint64_t limit = caller->limit(RLIMIT_NOFILE);
    return MIN(limit, DESCRIPTORS_MAX);
}

/* A descriptor that has been closed under a claim is not empty yet. */
static int lowest_empty(struct descriptor_table *table, int lowest)
{
    int descriptor = MAX(lowest, table->first_free);
    while (descriptor < table->capacity && table->slots[descriptor].file)
        descriptor++;
    if (lowest <= table->first_free)
        table->first_free = descriptor;
    return descriptor;
}

int descriptor_lowest_empty(void)
{
    int descriptor = lowest_empty(caller->descriptors(), 0);
    return MIN(descriptor, descriptor_limit());
}

/* Higher claims are left standing, since their holder may open other files under them. */
static int lowest_free(struct descriptor_table *table, int lowest)
{
    int descriptor;
    for (;;) {
        descriptor = lowest_empty(table, lowest);
        struct descriptor_claim *closed = NULL;
        LIST_FOR_EACH(struct descriptor_claim, claim, &table->claims, table_link) {
            if (claim->descriptor >= lowest &&
                claim->descriptor < (closed ? closed->descriptor : descriptor) &&
                claim->is_closed(claim))
                closed = claim;
        }
        if (!closed)
            break;
        descriptor_claim_end(closed);
    }
    if (descriptor < descriptor_limit())
        return descriptor;
    report_limit("descriptors of one process (ulimit -n %d)", descriptor_limit());
    return -EMFILE;
}

bool descriptor_is_available(void)
{
    return descriptor_lowest_empty() < descriptor_limit() ||
           lowest_free(caller->descriptors(), 0) >= 0;
}

int descriptor_install_at(struct file *file, int descriptor, bool close_on_exec)
{
    struct descriptor_table *table = caller->descriptors();
    if (descriptor < 0 || descriptor >= descriptor_limit())
        return -EBADF;
    if (reserve(table, descriptor) < 0)
        return -ENOMEM;
    struct file *old = descriptor_table_peek(table, descriptor, NULL);
    table->slots[descriptor] = (struct slot){file_get(file), close_on_exec, false};
    if (old)
        close_file(table, old);
    return descriptor;
}

int descriptor_install_from(struct file *file, int lowest, bool close_on_exec)
{
    int descriptor = lowest_free(caller->descriptors(), lowest);
    return descriptor < 0 ? descriptor : descriptor_install_at(file, descriptor, close_on_exec);
}

int descriptor_install(struct file *file, bool close_on_exec)
{
    return descriptor_install_from(file, 0, close_on_exec);
}

int descriptor_set_close_on_exec(int descriptor, bool close_on_exec)
{
    struct slot *slot = open_slot(caller->descriptors(), descriptor);
    if (!slot)
        return -EBADF;
    slot->close_on_exec = close_on_exec;
    return 0;
}

int descriptor_close(int descriptor)
{
    struct descriptor_table *table = caller->descriptors();
    if (!open_slot(table, descriptor))
        return -EBADF;
    close_slot(table, descriptor);
    return 0;
}
