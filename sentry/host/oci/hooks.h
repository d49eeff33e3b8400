/* The hooks of config.json that run on the host. Each gets the container's state as its input. */
#pragma once

#include "container.h"

struct hook {
    const char *path;
    struct strings arguments;
    struct strings environment;
    int seconds; /* 0: no limit */
};

struct hook hook_parse(struct field field);
/* Fails if one of any kind is malformed, so that none is found to be so when it is too late. */
void hooks_check(struct field config);
/* Fails if one does. */
void hooks_run(const struct container *container, const char *kind, enum status status);
/* Only warns. */
void hooks_run_leniently(const struct container *container, const char *kind, enum status status);

/* A file to read the text from. */
int input_file(const char *text);
/* Reaps a child, which is killed after that long if seconds is not 0. Any status but 0 is -1. */
MUST_CHECK int program_await(pid_t child, int seconds);
