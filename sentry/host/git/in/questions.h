/*
 * Answering the questions that the sentry blocks on. Each is answered by a process of its own, so
 * the sandbox's terminal and limits are served meanwhile, and a long run gathers no memory.
 */
#pragma once

#include "sentry/host/git/overlay/place.h"
#include "sentry/host/run/plan.h"

struct questions;

/* place may be NULL. */
struct questions *questions_open(const struct plan *plan, const struct git_place *place);
/* What becomes the sentry's LAUNCH_ANSWERS. All but questions_open accept NULL. */
int questions_channel(const struct questions *questions);
void questions_take(struct questions *questions, const struct control_message *message);
/* To poll, or -1. Once it is readable, call questions_answer. */
int questions_descriptor(const struct questions *questions);
void questions_answer(struct questions *questions);
/* Gives up on a question that is being worked on. */
void questions_abandon(struct questions *questions);
