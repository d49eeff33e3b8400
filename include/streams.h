/* Pipes, devices, terminals and the standard streams, as the other folders see them. */
#pragma once

#include "file.h"

struct pipe;
struct terminal;

/*
 * Give file, which the VFS has made for a node, its operations and object. Both may park.
 * pipe is the node's own slot: NULL at first, and NULL again once the last end has closed.
 */
MUST_CHECK int fifo_open(struct file *file, struct pipe **pipe);
MUST_CHECK int device_open(struct file *file, unsigned major, unsigned minor);

/*
 * Installs descriptors 0, 1 and 2 for the caller, the first task, which leads its session.
 * If a stream is a terminal, that becomes the session's.
 */
MUST_CHECK int standard_streams_open(void);
/* Parks until what the guest wrote has been handed to the host. */
void standard_streams_drain(void);
void standard_streams_resize(int rows, int columns, int width, int height);

/* The leader of the session that terminal controls has exited. */
void terminal_session_ended(struct terminal *terminal);
