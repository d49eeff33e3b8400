/* What a devcontainer.json says in the words of docker run, or of podman's. */
#pragma once

#include "examine.h"

struct container {
    struct examination *file;
    struct cursor network; /* the argument that chose one */
    const char *network_name;
    const char *user;
};

/* docker_options.c */
void examine_arguments(struct container *container, struct cursor list);
void note_privileged(struct examination *file, struct cursor cursor);
void note_variable(struct examination *file, struct cursor cursor, const char *name);
void note_unknown_option(struct examination *file, struct cursor cursor, const char *name);
void examine_capability(struct examination *file, struct cursor cursor, const char *written);
void examine_security_option(struct examination *file, struct cursor cursor, const char *option);

/* docker_mounts.c */
/* "source=A,target=B,type=bind,readonly" */
void examine_mount(struct examination *file, struct cursor cursor, const char *text);
/* "A:B:ro", where A may hold a ${variable:with:colons}. */
void examine_volume(struct examination *file, struct cursor cursor, const char *text);
bool device_holds_the_host(const char *path);
