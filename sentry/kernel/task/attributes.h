/*
 * What a task carries besides its ids: scheduling, personality, timer slack and resource usage.
 *
 * The host schedules guests, and the sentry has no call that changes how. Priorities, policies and
 * affinities are checked, kept, inherited and shown as on Linux, and have no other effect.
 */
#pragma once

#include "task.h"

#define NICE_MIN (-20)
#define NICE_MAX 19
#define SCHEDULING_RESET_ON_FORK 0x40000000 /* a flag in a task's policy */

/* For the first task, once machine has been filled in. */
void task_attributes_init(struct task *task);
void task_attributes_inherit(struct task *child, const struct task *parent);

/* Whether the caller counts as the task's owner, for changes to how it is scheduled. */
bool task_is_callers_own(const struct task *task);
/* Whether the caller may lower the task's nice value to this. */
bool task_may_have_nice(const struct task *task, int nice);

struct rusage rusage_from_usage(const struct usage *usage);
