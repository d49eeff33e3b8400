/*
 * Finds the secrets in what a server sends back, and overwrites them with stars. Lengths never
 * change, so the framing around them stays true.
 */
#pragma once

#include "netstack/proxy/buffer.h"

/*
 * Before any thread starts. Covers the secret and any long part of it, plainly and in its base64,
 * hexadecimal, URL and JSON spellings. Its first public_length bytes go only with the whole.
 */
void scrub_register(const char *secret, size_t public_length);
void scrub_text(char *text, size_t length);

/*
 * For a stream: append to pending, then call this. Returns how many bytes at its front may go on.
 * The rest could be the start of such a part, and wait for more, or for the stream's proper end.
 */
size_t scrub_pending(struct buffer *pending);
/* For the stream's proper end. Like the next, it returns the length of pending: all may go on. */
size_t scrub_finish(struct buffer *pending);
/* For an end that may have been a cut: hides what waits, unless it is too short to matter. */
size_t scrub_cut_short(struct buffer *pending);
