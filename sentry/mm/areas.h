/* Inside mm/: editing the sorted array. An edit that finds no memory ends the address space. */
#pragma once

#include "mm.h"

/* Replaces whatever was there. It takes a reference of its own to the file. */
void areas_insert(struct mm *mm, const struct area *area);
void areas_remove(struct mm *mm, guest_address start, guest_address end);
void areas_protect(struct mm *mm, guest_address start, guest_address end, int protection);
/* As a fork does it. to has no areas yet. */
void areas_copy(struct mm *to, const struct mm *from);
void areas_release(struct mm *mm);
