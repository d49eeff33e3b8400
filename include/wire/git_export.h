/*
 * Between interpose and interpose-git, which runs as a guest and exports the sandbox's repository.
 *
 *   interpose-git GIT COMMON-DIRECTORY
 *
 * It finds the base's git_state in EXPORT_BASE, and leaves the sandbox's in EXPORT_STATE. For the
 * repository numbered N in that it leaves N.pack, with the objects that the base lacks, unless
 * there are none. The guest wrote all that it reads, so any of this may be a lie.
 */
#pragma once

#define EXPORT_PROGRAM "/run/interpose-git"
#define EXPORT_DIRECTORY "/run/export"
#define EXPORT_BASE "base"
#define EXPORT_STATE "state"
