/* The XSAVE image in a Linux signal frame. */
#pragma once

#include "base.h"

#define VECTOR_MAGIC 0x46505853U
#define VECTOR_END_MAGIC 0x46505845U
#define VECTOR_LAYOUT_OFFSET 464
#define VECTOR_LEGACY_BYTES 512

/* Linux describes the image in bytes that the processor leaves to software. */
struct vector_layout {
    uint32_t magic;
    uint32_t extended_size; /* with the magic at the end */
    uint64_t features;
    uint32_t size;
    uint32_t padding[7];
};

static inline struct vector_layout *vector_state_layout(void *image)
{
    return (struct vector_layout *)(void *)((char *)image + VECTOR_LAYOUT_OFFSET);
}

/* The state that a new program, or a signal handler, starts with. */
static inline void vector_state_reset(void *image, const struct vector_layout *layout)
{
    const uint16_t control_word = 0x37f;
    const uint32_t mxcsr = 0x1f80;
    const uint32_t end_magic = VECTOR_END_MAGIC;
    char *bytes = image;
    __builtin_memset(bytes, 0, layout->size);
    __builtin_memcpy(bytes, &control_word, sizeof(control_word));
    __builtin_memcpy(bytes + 24, &mxcsr, sizeof(mxcsr));
    __builtin_memcpy(bytes + VECTOR_LAYOUT_OFFSET, layout, sizeof(*layout));
    __builtin_memcpy(bytes + layout->size, &end_magic, sizeof(end_magic));
}
