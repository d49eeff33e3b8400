/* Credentials among settings. One reading serves env, JSON, YAML, TOML, INI, HCL, XML and URLs. */
#pragma once

#include "wire/secrets.h"

struct stretch {
    const char *start;
    size_t length;
};

struct settings_reader {
    bool suspects_all;  /* SCOPE_RANDOM */
    bool only_literals; /* SCOPE_LITERALS */
    bool starts_line;   /* only such words as "export" stand before this one */
    bool in_comment;
    bool follows_define;
    size_t indentation;
    const char *parent_end; /* of the last group of settings whose key speaks of secrets */
    struct stretch subject; /* what the last "name" or "key" was set to */
};

/* Takes each word of a text in turn. Gives the secret that it introduces, or a length of 0. */
struct stretch settings_secret_after(struct settings_reader *reader, struct stretch word);
bool stretch_looks_random(struct stretch value, size_t least);
