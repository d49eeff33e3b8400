/* The sentry's end of the control channel, and the commands that come from outside. */
#pragma once

#include "sentry/kernel/task/task.h"
#include "sentry/mm/stack.h"
#include "wire/launch.h"

/* A command that interpose has asked for: the sandbox's first, or one that joins it. */
struct command {
    const struct launch_set *records;
    int channel;                 /* to whoever waits for it */
    int streams[LAUNCH_STREAMS]; /* host descriptors, until its task takes them */
    struct process *process;     /* NULL once it has exited */
    struct fiber *closer;        /* is woken then */
    int status;
    struct {
        int descriptor;
        bool is_file;
    } extras[CONTROL_DESCRIPTORS_MAX]; /* likewise until its task takes them */
    unsigned extra_count;
};

/* control.c */
void control_start(void);
void control_send(int channel, enum control_kind kind, int64_t first, int64_t second);
/* Says why a command cannot run, and returns the status. */
PRINTF_LIKE(3, 4) int control_refuse(int channel, int status, const char *format, ...);
/* Acts on the messages that wait on the command's channel. Returns false if that has ended. */
bool control_read(struct command *command);

/* command.c. Starts the command of the launch records, and ends the sandbox when that ends. */
void command_start(unsigned walls);
struct command *command_first(void);
/* Lets the first command run, under the option "held". */
void command_release(void);
/* A new context at the root of the file tree, or NULL. */
struct fs_context *command_root(void);

/* command_task.c */
/* A process that leads a session, with a fiber that is not woken yet; or NULL. */
struct task *command_create_leader(const struct launch_set *records, void (*entry)(void *task));
/* Makes the task the command's, as a child of init, and wakes it. */
void command_adopt(struct command *command, struct task *task);
/* On the task's own fiber, once it has an fs. Returns only if the program is loaded. */
void command_load(struct command *command, struct task *task);
/* Gives the task the descriptors that have arrived, and returns only if it can. */
void command_install_extras(struct command *command, struct task *task);

/* command_join.c */
/* Takes the descriptors of a CONTROL_JOIN. */
void command_join(const int descriptors[JOIN_DESCRIPTORS]);
/* Parks until every command that joined has been reported to have ended. */
void command_await_joined(void);

/* command_search.c. As a shell does it. If it fails it says why, and returns 126 or 127. */
int command_execute(int channel, struct string_block *arguments,
                    const struct string_block *variables);

/* machine.c. Before confinement. */
void machine_learn(void);
