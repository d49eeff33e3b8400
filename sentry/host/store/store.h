/*
 * Where overlays are kept:
 *
 *   $XDG_STATE_HOME/interpose/overlays/WORKSPACE-HASH/
 *       .workspace      the format's version and the workspace's path
 *       .undo-NAME/     see undo_store.h
 *       NAME/           store.path: free for intent logs and sockets, which the sentry cannot reach
 *           lock        locked while a command uses the overlay; its mtime is the last run
 *           layers/     store.layers: the only part that the sentry may write, so never trusted
 *               workspace/  home/  git/  parent/
 */
#pragma once

#include "sentry/host/view/workspace.h"

#include <time.h>

#define STORE_RECORD ".workspace"
#define STORE_LAYER_WORKSPACE "workspace"
#define STORE_LAYER_HOME "home"
#define STORE_LAYER_GIT "git"
#define STORE_LAYER_PARENT "parent"

struct store {
    const char *workspace;
    const char *name;
    const char *path;
    const char *layers;
    int lock; /* -1 unless locked; the lock goes when the process does */
};

struct store_list {
    struct store *items;
    size_t count;
};

/* Created on first use. Fails unless it is private to the user. */
const char *state_directory(void);
/* The directory of a workspace's overlays. Names in it that start with a dot are not overlays. */
const char *store_directory_of(const char *workspace);
/* Whether a workspace has that directory, and marking it as the workspace's. */
bool store_has_record(const char *workspace);
void store_write_record(const char *workspace);

/* The overlay that --name picks. It need not exist. If the workspace has moved, its overlays
 * follow. */
struct store store_find(const struct workspace *workspace, const struct settings *settings);
/* A new, locked overlay for --rm. If its run is killed, the next command removes it. */
struct store store_create_temporary(const struct workspace *workspace);
/* Where a profile keeps the private home of that overlay, so that it outlives discard. */
struct store store_find_profile_home(const struct store *store, const char *profile);
/* The named overlays of every workspace. */
struct store_list store_list_all(void);
/* Those for which their workspace's directory has an entry of the prefix and their name. */
struct store_list store_list_named(const char *prefix);
/* Removes what killed runs with --rm left: in one workspace's directory, or with NULL in all. */
void store_remove_abandoned(const char *directory);

bool store_exists(const struct store *store);
bool store_is_in_use(const struct store *store);
struct timespec store_last_run(const struct store *store);
/* Creates the overlay if need be. Fails, naming exec and --name, if it is in use. */
void store_lock(struct store *store);
/* For an overlay that exists. */
bool store_try_lock(struct store *store);
void store_unlock(struct store *store);
void store_mark_run(const struct store *store);
/* Removes a locked overlay. It is gone in one step, however long the rest takes. */
void store_drop(struct store *store);
