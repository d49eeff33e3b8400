/*
 * Reaching a sandbox that is already running. Its supervisor binds a datagram socket, the control
 * socket, in a directory that only its user can enter, and passes what arrives there on to the
 * sentry.
 */
#pragma once

#include "supervisor.h"

/* For the supervisor, which must have the directory to itself. */
int control_socket_open(const char *directory);
/* Passes one message on, if one is waiting. */
void control_socket_relay(int control_socket, const struct sentry_process *process);

/* Returns -1 if nobody is behind it. */
int control_socket_connect(const char *directory);
MUST_CHECK int control_socket_send(int control_socket, enum control_kind kind, int64_t first,
                                   int64_t second);

/* Hands a command that many of our descriptors, from 3 on, and closes them. */
void join_pass_extras(int channel, int count);
/*
 * Runs the command of these records in that sandbox, with our standard streams and signals, to its
 * end. on_start may be NULL.
 */
struct outcome join_run(int control_socket, const struct settings *settings,
                        struct launch_builder *records, int extras, void (*on_start)(void));

/* The few settings of a sandbox that interpose must apply to a command that joins it. */
void join_remember_settings(const struct settings *settings, const char *directory);
const struct settings *join_recall_settings(const char *directory);
