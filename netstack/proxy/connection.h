/* The life of one connection, on its own thread. */
#pragma once

#include "channel.h"

/* Answers the link's request, relays it to its end, and closes every descriptor that it had. */
void connection_serve(struct link *link);
