/*
 * Finds the secrets in what a server sends back, and overwrites them with stars. Lengths never
 * change, so the framing around them stays true.
 */
#pragma once

#include "netstack/proxy/buffer.h"

/* Before any thread starts. Covers the secret itself and its base64, URL and JSON spellings. */
void scrub_register(const char *secret);
void scrub_text(char *text, size_t length);

/*
 * For a stream: append to pending, then call this. Returns how many bytes at its front may go on.
 * The rest could be the start of a secret, and wait for more, or for the stream's proper end.
 */
size_t scrub_pending(struct buffer *pending);
/* For the stream's proper end. Like the next, it returns the length of pending: all may go on. */
size_t scrub_finish(struct buffer *pending);
/* For an end that may have been a cut: hides what waits, unless it is too short to matter. */
size_t scrub_cut_short(struct buffer *pending);
