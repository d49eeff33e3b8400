/*
 * interpose-unwind: turns a guest's registers into frames. include/wire/trace.h has the protocol,
 * which runs on descriptor 0. All that it reads is the guest's own work. On any trouble it just
 * exits.
 */
#pragma once

#include "platform/abi/x86_64/registers.h"
#include "wire/trace.h"

/* remote.c */
void channel_send(struct control_message *message);
void channel_receive(struct control_message *message);

struct remote_area {
    uint64_t start, end, offset;
    struct image *image; /* NULL for plain memory */
};
/* Forgets the areas and the memory, which were another moment's. */
void remote_begin(void);
/* NULL if nothing is mapped there. */
const struct remote_area *remote_area(uint64_t address);
/* As CONTROL_UNWIND_READ. Returns how many bytes came. */
size_t remote_fetch(void *to, uint64_t address, size_t length, int64_t offset);
bool remote_read(void *to, uint64_t address, size_t length);

/* image.c: a mapped ELF file, of which parts are fetched as they are needed, and kept. */
struct image *image_find(uint64_t identity, uint64_t size, const char *path);
const char *image_path(const struct image *image);
/* NULL if they lie outside the file. */
const void *image_bytes(const struct remote_area *area, uint64_t offset, uint64_t length);
/* What must be added to the file's addresses. False if it is no ELF file. */
bool image_bias(const struct remote_area *area, uint64_t address, uint64_t *bias);
/* The file's address of its .eh_frame_hdr, or 0. */
uint64_t image_unwind_table(const struct remote_area *area);
/* Without that table: the file's address of the frame description for one of its addresses, or 0.
 */
uint64_t image_frame_description(const struct remote_area *area, uint64_t address);
/* The function around the file's address, or NULL. */
const char *image_symbol(const struct remote_area *area, uint64_t address, uint64_t *start);

/* walk.c. Sends the frames. */
void walk_start(void);
void walk_stack(const struct registers *registers);
