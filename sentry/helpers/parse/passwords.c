/* A user's home directory, from an image's /etc/passwd. */
#include "parse.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>

const struct value *parse_passwords(const char *user, const char *text)
{
    struct value *root = value_add(NULL, "", VALUE_OBJECT, 1);
    uid_t uid = (uid_t)strtoul(user, NULL, 10);
    FILE *stream = *text ? fmemopen((char *)text, strlen(text), "r") : NULL;
    for (const struct passwd *entry; stream && !root->first && (entry = fgetpwent(stream));) {
        if (entry->pw_uid == uid && entry->pw_dir)
            value_add(root, "home", VALUE_STRING, 1)->text = text_format("%s", entry->pw_dir);
    }
    if (stream)
        fclose(stream);
    return root;
}
