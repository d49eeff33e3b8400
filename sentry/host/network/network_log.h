/* The file of --log: one JSON object a line, appended whole. With no log open, nothing is done. */
#pragma once

#include "base.h"

void network_log_open(const char *path);
bool network_log_is_open(void);
/* Writes "version", "time" and "event", then members, which is JSON: "\"path\":\"/a\"". */
void network_log_write(const char *event, const char *members);
/* One member, of untrusted text: network_log_text("masked-read", "path", message->text). */
void network_log_text(const char *event, const char *key, const char *text);
