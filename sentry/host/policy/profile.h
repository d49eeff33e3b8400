/* Built-in policy for the agents that people run most. */
#pragma once

#include "settings.h"

struct profile {
    const char *name; /* of its program too */
    const char *allow;
    const char *api_host;
    const char *keys;      /* variables that may hold a key, separated by spaces */
    const char *variables; /* NAME=VALUE, separated by spaces */
    /* A system-wide settings file that keeps the agent from starting a sandbox of its own. */
    const char *file;
    const char *content;
};

struct strings profile_names(void);
/* The one that the settings name, or NULL. Fails if there is no such profile. */
const struct profile *profile_find(const struct settings *settings);
/* What the profile adds to the settings. It leaves alone the variables that they deal with. */
struct settings profile_settings(const struct profile *profile, const struct settings *settings);
