/* What is shipped beside the program and made from its tables. Each prints to standard output. */
#pragma once

#include "sentry/host/cli/command.h"

void manual_print(void);
void bash_completion_print(void);
void zsh_completion_print(void);
void schema_print(void);

/* A copy with a backslash before each of these letters. */
const char *backslashed(const char *text, const char *letters);
