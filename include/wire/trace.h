/*
 * Tracing and backtraces, between the sentry, interpose and interpose-unwind. Launch records:
 *
 *   trace all|none           which calls are reported; without it there is no tracing
 *   trace-call NUMBER        the opposite holds for this call
 *   option trace-counts      names and results alone: no arguments, and no unfinished calls
 *   option trace-stacks      each call has a backtrace taken before it is served
 *   option backtraces        so has a task that dies of a fault
 *
 * Unwinding reads what the guest wrote, so it happens in a confined process of its own. That asks
 * the sentry for each byte, by way of interpose. One backtrace is under way at a time:
 *
 *   sentry     CONTROL_UNWIND                              CONTROL_UNWIND_DATA
 *   unwinder                  CONTROL_UNWIND_AREA or _READ                     ..._FRAME... _DONE
 */
#pragma once

#include "launch.h"

#define TRACE_NUMBERS 1024 /* the last stands for every higher one, and for negative ones */
#define TRACE_TIDS 32768
#define TRACE_SEPARATOR '\t' /* in an event's text: after the name, and between arguments */

/* The values of CONTROL_TRACE. */
enum trace_value {
    TRACE_EVENT,
    TRACE_PID,
    TRACE_TID,
    TRACE_NUMBER, /* of the call or the signal */
    TRACE_RESULT, /* of the call; or the wait status */
    TRACE_TIME,   /* at its start, in nanoseconds since 1970 */
    TRACE_DURATION,
};

enum trace_event {
    TRACE_CALL,
    TRACE_UNFINISHED, /* it has taken long; one of the next two follows */
    TRACE_RESUMED,
    TRACE_NO_RETURN,
    TRACE_SIGNAL, /* the text is its siginfo */
    TRACE_FAULT,  /* the task dies of it; the text is the task's name, the result the address */
    TRACE_EXIT,
};

#define UNWIND_FRAMES_MAX 64
#define UNWIND_READ_MAX (256 * KIB)
#define UNWIND_PACKET_BYTES 4000

/*
 * CONTROL_UNWIND         values[0] is the tid, and the text holds struct registers
 * CONTROL_UNWIND_AREA    values[0] is an address; answered with enum area_value, and a path
 * CONTROL_UNWIND_READ    values[1] bytes of memory at values[0]. If values[2] is not negative, they
 *                        are instead at that offset of the image which is mapped there. Answered in
 *                        packets, with each one's length in values[0], until all are sent or one
 *                        is short of UNWIND_PACKET_BYTES.
 * CONTROL_UNWIND_FRAME   the text describes the next frame
 */
enum area_value {
    AREA_START,
    AREA_END, /* 0 if there is no area */
    AREA_OFFSET,
    AREA_IMAGE, /* stands for a read-only mapping's file and its content; 0 for other memory */
    AREA_IMAGE_BYTES,
};

/*
 * Puts ? for each byte of a message's text that is neither printable ASCII nor kept. It takes
 * no memory, which matters when there is a message for every call.
 */
static inline void trace_make_printable(char text[CONTROL_TEXT_MAX], char kept)
{
    text[CONTROL_TEXT_MAX - 1] = '\0';
    for (; *text; text++) {
        if ((*text < ' ' || *text > '~') && *text != kept)
            *text = '?';
    }
}
