/* Intrusive doubly linked lists. A zeroed list is empty and a zeroed link is on no list. */
#pragma once

#include "base.h"

struct list_link {
    struct list_link *next;
    struct list_link *previous;
    struct list *owner;
};

struct list {
    struct list_link *first;
    struct list_link *last;
};

static inline bool list_is_empty(const struct list *list)
{
    return list->first == NULL;
}

static inline bool list_is_linked(const struct list_link *link)
{
    return link->owner != NULL;
}

/* Puts link in front of next, or at the end if next is NULL. */
static inline void list_insert(struct list *list, struct list_link *next, struct list_link *link)
{
    link->owner = list;
    link->next = next;
    link->previous = next ? next->previous : list->last;
    *(link->previous ? &link->previous->next : &list->first) = link;
    *(next ? &next->previous : &list->last) = link;
}

static inline void list_append(struct list *list, struct list_link *link)
{
    list_insert(list, NULL, link);
}

/* Does nothing to a link that is on no list. */
static inline void list_remove(struct list_link *link)
{
    if (!link->owner)
        return;
    *(link->previous ? &link->previous->next : &link->owner->first) = link->next;
    *(link->next ? &link->next->previous : &link->owner->last) = link->previous;
    *link = (struct list_link){0};
}

/* Unlinks and returns the first link, or NULL. */
static inline struct list_link *list_pop(struct list *list)
{
    struct list_link *link = list->first;
    if (!link)
        return NULL;
    list->first = link->next;
    *(link->next ? &link->next->previous : &list->last) = NULL;
    *link = (struct list_link){0};
    return link;
}

static inline void *list_entry_at(struct list_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The object that holds link, or NULL if link is NULL. */
#define LIST_ITEM(link, type, member) ((type *)list_entry_at(link, offsetof(type, member)))

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare variables. */
#define LIST_FOR_EACH(type, item, list, member) \
    for (type *item = LIST_ITEM((list)->first, type, member); item; \
         item = LIST_ITEM(item->member.next, type, member))

/* The body may unlink or free item, but no other member of the list. */
#define LIST_FOR_EACH_SAFE(type, item, list, member) \
    for (type *item = LIST_ITEM((list)->first, type, member), *item##_next = NULL; \
         item && (item##_next = LIST_ITEM(item->member.next, type, member), true); \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
