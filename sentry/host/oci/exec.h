/* More processes in a container. */
#pragma once

#include "hooks.h"

/* Runs a startContainer hook inside, and fails if it does. */
void exec_hook(const struct container *container, struct hook hook);
