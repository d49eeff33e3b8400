/* Telling from a guest's first bytes whether a server could take them for HTTP or TLS. */
#pragma once

#include "buffer.h"

enum opening {
    OPENING_UNKNOWN, /* until more has come */
    OPENING_WEB,     /* in any form, a malformed one too */
    OPENING_OTHER,
};

/* input is not empty. */
enum opening opening_classify(const struct buffer *input);
