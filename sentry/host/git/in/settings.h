/*
 * The settings that the guest's git needs and that only git can work out: the identity after every
 * kind of include, and an ignore list with the masked files. /etc/gitconfig includes the first.
 */
#pragma once

#include "mirror.h"

/*
 * Brings the directory interpose/ of the mirror up to date, and returns its stamp. ignore_file is
 * the user's own list, or NULL.
 */
const char *mirror_update_settings(const struct mirror *mirror, const struct git_place *place,
                                   const struct masks *masks, const char *ignore_file);
