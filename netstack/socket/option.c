/* Copying option values in and out, and the options that are rows of a table. */
#include "option.h"

#include "kernel/report.h"

#include <errno.h>
#include <string.h>

/* Linux numbers the options of every level below this. */
#define OPTION_NAMES 128

const struct option_rule *option_find(const struct option_rule *rules, int name)
{
    for (; rules->kind != OPTION_END; rules++) {
        if (rules->name == name)
            return rules;
    }
    return NULL;
}

int option_store(const struct option_rule *rule, void *values, int value)
{
    if (rule->kind == OPTION_FLAG)
        value = value != 0;
    else if (rule->kind == OPTION_RESETS && value == -1)
        value = rule->fallback;
    else if (value < rule->minimum || value > rule->maximum)
        return -EINVAL;
    memcpy((char *)values + rule->offset, &value, sizeof(value));
    return 0;
}

int option_load(const struct option_rule *rule, const void *values)
{
    int value = 0;
    memcpy(&value, (const char *)values + rule->offset, sizeof(value));
    return value;
}

int option_read(const struct socket_option *option, void *value, size_t size)
{
    return (size_t)option->length < size ? -EINVAL : guest_read(value, option->value, size);
}

int option_read_int(const struct socket_option *option, int *value)
{
    return option_read(option, value, sizeof(*value));
}

int option_write(struct socket_option *option, const void *value, size_t size)
{
    size_t count = MIN(size, (size_t)option->length);
    if (count > 0 && guest_write(option->value, value, count) < 0)
        return -EFAULT;
    option->length = count;
    return 0;
}

int option_write_int(struct socket_option *option, int value)
{
    return option_write(option, &value, sizeof(value));
}

int option_unknown(const struct socket_option *option)
{
    if (option->name > 0 && option->name < OPTION_NAMES)
        report_unsupported("socket option %d of level %d", option->name, option->level);
    return -ENOPROTOOPT;
}
