/* The sentry's end of the control channel, and the commands that come from outside. */
#pragma once

#include "launch.h"
#include "sentry/mm/stack.h"
#include "task.h"

/* control.c */
void control_start(void);
void control_send(enum control_kind kind, int64_t first, int64_t second);

/* command.c. Starts the command of the launch records, and ends the sandbox when that ends. */
void command_start(unsigned walls);
/* NULL once it has exited. */
struct process *command_process(void);
/* As a shell does it. If it fails it tells the user why, and returns 126 or 127. */
int command_execute(struct string_block *arguments, const struct string_block *variables);

/* machine.c. Before confinement. */
void machine_learn(void);
