/* The frame layout is RFC 6455, 5.2. */
#include "websocket.h"

#include "scrub.h"

#define FINAL_BIT 0x80
#define EXTENSION_BITS 0x70
#define CONTROL_BIT 0x08
#define OPCODE_BITS 0x0f
#define MASK_BIT 0x80
#define SHORT_LENGTH_MAX 125
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127
/* A longer frame goes on in fragments. */
#define WHOLE_FRAME_MAX (128 * KIB)

static void put_frame(struct buffer *output, uint8_t first, const char *payload, size_t length)
{
    uint8_t header[10] = {first, (uint8_t)length};
    size_t extra = length <= SHORT_LENGTH_MAX ? 0 : length <= UINT16_MAX ? 2 : 8;
    if (extra)
        header[1] = extra == 2 ? LENGTH_IN_2_BYTES : LENGTH_IN_8_BYTES;
    for (size_t i = 0; i < extra; i++)
        header[2 + i] = (uint8_t)(length >> 8 * (extra - 1 - i));
    buffer_append(output, header, 2 + extra);
    buffer_append(output, payload, length);
}

/* Returns 1 if it took a header, or a whole control frame; 0 if it needs more; -1 on an error. */
static int take_header(struct websocket *socket, struct buffer *input, struct buffer *output)
{
    const uint8_t *bytes = (const uint8_t *)buffer_data(input);
    if (buffer_length(input) < 2)
        return 0;
    if ((bytes[0] & EXTENSION_BITS) || (bytes[1] & MASK_BIT))
        return -1;
    if (bytes[0] & CONTROL_BIT) {
        size_t size = 2 + (size_t)bytes[1];
        if (bytes[1] > SHORT_LENGTH_MAX)
            return -1;
        if (buffer_length(input) < size)
            return 0;
        scrub_text(buffer_data(input) + 2, bytes[1]);
        buffer_append(output, bytes, size);
        buffer_consume(input, size);
        return 1;
    }
    size_t extra = bytes[1] == LENGTH_IN_8_BYTES ? 8 : bytes[1] == LENGTH_IN_2_BYTES ? 2 : 0;
    if (buffer_length(input) < 2 + extra)
        return 0;
    socket->remaining = extra ? 0 : bytes[1];
    for (size_t i = 0; i < extra; i++)
        socket->remaining = socket->remaining << 8 | bytes[2 + i];
    socket->in_frame = true;
    socket->final = bytes[0] & FINAL_BIT;
    if (bytes[0] & OPCODE_BITS)
        socket->opcode = bytes[0] & OPCODE_BITS;
    buffer_consume(input, 2 + extra);
    return 1;
}

static void take_payload(struct websocket *socket, struct buffer *input, struct buffer *output)
{
    size_t length = MIN(socket->remaining, buffer_length(input));
    buffer_append(&socket->pending, buffer_data(input), length);
    buffer_consume(input, length);
    socket->remaining -= length;
    socket->in_frame = socket->remaining > 0;
    if (socket->in_frame && buffer_length(&socket->pending) < WHOLE_FRAME_MAX)
        return;

    bool last = socket->final && !socket->in_frame;
    size_t clean = last ? scrub_finish(&socket->pending) : scrub_pending(&socket->pending);
    put_frame(output, socket->opcode | (last ? FINAL_BIT : 0), buffer_data(&socket->pending),
              clean);
    buffer_consume(&socket->pending, clean);
    socket->opcode = 0;
}

bool websocket_scrub(struct websocket *socket, struct buffer *input, struct buffer *output)
{
    while (buffer_length(input) > 0) {
        int result = socket->in_frame ? 1 : take_header(socket, input, output);
        if (result <= 0)
            return result == 0;
        if (socket->in_frame)
            take_payload(socket, input, output);
    }
    return true;
}
