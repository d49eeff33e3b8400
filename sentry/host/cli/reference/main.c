/* generate_reference NAME DIRECTORY: writes that file there. It runs during the build. */
#include "reference.h"

#include <string.h>

static const struct {
    const char *name;
    void (*print)(void);
} files[] = {
    {"interpose.1", manual_print},
    {"interpose.bash", bash_completion_print},
    {"_interpose", zsh_completion_print},
    {"policy.schema.json", schema_print},
};

const char *backslashed(const char *text, const char *letters)
{
    char *copy = allocate(strlen(text) + 1, 2);
    for (char *end = copy; *text; *end++ = *text++) {
        if (strchr(letters, *text))
            *end++ = '\\';
    }
    return copy;
}

int main(int count, char **arguments)
{
    for (size_t i = 0; count == 3 && i < ARRAY_SIZE(files); i++) {
        if (!text_equal(arguments[1], files[i].name))
            continue;
        const char *path = path_join(arguments[2], files[i].name);
        if (directory_create(arguments[2]) < 0 || !freopen(path, "w", stdout))
            fail("cannot write %s: %m", path);
        files[i].print();
        return command_finish(0);
    }
    fail("usage: generate_reference NAME DIRECTORY");
}
