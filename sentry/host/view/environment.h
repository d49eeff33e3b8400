/* The guest's variables, each as NAME=VALUE. */
#pragma once

#include "view.h"

/* The allowlist, what describes the view, and then --env. */
struct strings environment_build(const struct settings *settings, const struct view *view);
/* Adds NAME=VALUE, or replaces the variable of that name. */
void environment_set(struct strings *environment, const char *assignment);
