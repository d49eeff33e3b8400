/* interpose surface. */
#include "sentry/host/trace/surface.h"

#include "command.h"

#include <seccomp.h>
#include <stdlib.h>
#include <string.h>

#define SURFACE_VERSION 1

#ifdef INTERPOSE_SANITIZE
#define SANITIZING true
#else
#define SANITIZING false
#endif

static void print_rows(struct surface surface, enum host_process process)
{
    for (const struct host_call *row = host_calls; row < host_calls + host_call_count; row++) {
        if (row->process != process || !surface_has_row(surface, row))
            continue;
        printf("  %-18s %-9s %s%s%s\n", row->name, surface_verdict_name(surface, row), row->reason,
               row->pinned ? text_format(" [%s]", row->pinned) : "",
               row->sanitizer ? " (sanitizer builds only)" : "");
    }
}

static void print_table(struct surface surface)
{
    printf("Guest processes: %zu host calls, %zu of them with no approval from the sentry\n",
           surface_names(surface, HOST_GUEST, false).count,
           surface_names(surface, HOST_GUEST, true).count);
    print_rows(surface, HOST_GUEST);
    printf("\nThe sentry: %zu host calls; %zu with the guests'\n",
           surface_names(surface, HOST_SENTRY, false).count, surface_total(surface));
    print_rows(surface, HOST_SENTRY);
    printf("\nThe proxy, when a rule needs it: %zu host calls\n",
           surface_names(surface, HOST_PROXY, false).count);
    print_rows(surface, HOST_PROXY);
    printf("\nThe parser, when there is JSON or TOML to read: %zu host calls\n",
           surface_names(surface, HOST_PARSER, false).count);
    print_rows(surface, HOST_PARSER);
    printf("\nThe unwinder, when there is a backtrace to make: %zu host calls\n",
           surface_names(surface, HOST_UNWINDER, false).count);
    print_rows(surface, HOST_UNWINDER);
    printf("\nArguments are pinned to what is in brackets. The host never runs an answered or a "
           "refused call.\n%s\n",
           surface_exemption);
    if (!surface.strict)
        printf("With --strict, guests make only %zu calls without approval.\n",
               surface_names((struct surface){.strict = true}, HOST_GUEST, true).count);
}

static const char *pins_json(const struct host_call *row)
{
    struct strings pins = {0};
    for (const struct host_pin *pin = row->pins; pin < row->pins + HOST_PINS_MAX && pin->mask;
         pin++) {
        struct strings values = {0};
        for (size_t i = 0; i < pin->count; i++)
            strings_add(&values, text_format("\"0x%lx\"", pin->values[i]));
        strings_add(&pins, text_format("{\"argument\":%u,\"mask\":\"0x%lx\",\"values\":[%s]}",
                                       pin->argument, pin->mask, strings_join(&values, ",")));
    }
    return strings_join(&pins, ",");
}

static void print_names_json(const char *key, struct strings names)
{
    printf(",\n\"%s\":[\"%s\"]", key, strings_join(&names, "\",\""));
}

static void print_table_json(struct surface surface)
{
    printf("{\"version\":%d,\"strict\":%s", SURFACE_VERSION, surface.strict ? "true" : "false");
    for (enum host_process process = 0; process < HOST_PROCESSES; process++)
        print_names_json(surface_process_names[process], surface_names(surface, process, false));
    print_names_json("guest_direct", surface_names(surface, HOST_GUEST, true));
    struct strings rows = {0};
    for (const struct host_call *row = host_calls; row < host_calls + host_call_count; row++) {
        if (!surface_has_row(surface, row))
            continue;
        strings_add(&rows,
                    text_format("{\"process\":\"%s\",\"name\":\"%s\",\"number\":%d,"
                                "\"verdict\":\"%s\",\"errno\":%d,\"reason\":%s,\"pinned\":%s,"
                                "\"pins\":[%s],\"sanitizer\":%s}",
                                surface_process_names[row->process], row->name, row->number,
                                surface_verdict_name(surface, row), row->error,
                                text_json(row->reason),
                                row->pinned ? text_json(row->pinned) : "null", pins_json(row),
                                row->sanitizer ? "true" : "false"));
    }
    printf(",\n\"exempt\":[\"uprobe\",\"uretprobe\"],\n\"rows\":[\n%s]",
           strings_join(&rows, ",\n"));
}

static const char *call_name(int number)
{
    char *known = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
    const char *name = known ? text_copy(known, strlen(known)) : text_format("syscall_%d", number);
    free(known);
    return name;
}

static void print_column_json(const char *key, const uint64_t column[SURFACE_NUMBERS])
{
    struct strings members = {0};
    for (int number = 0; number < SURFACE_NUMBERS; number++) {
        if (column[number])
            strings_add(&members, text_format("\"%s\":%lu", call_name(number), column[number]));
    }
    printf("\n\"%s\":{%s}", key, strings_join(&members, ","));
}

static void print_counts_json(const struct surface_counts *counts)
{
    printf(",\n\"status\":%d,", counts->status);
    print_column_json("made", counts->made);
    printf(",\n\"reached\":{");
    for (enum host_process process = 0; process < SURFACE_PROCESSES; process++) {
        print_column_json(surface_process_names[process], counts->reached[process]);
        putchar(process + 1 < SURFACE_PROCESSES ? ',' : '}');
    }
}

#define COLUMNS (1 + SURFACE_PROCESSES)

static void print_line(const char *name, const uint64_t values[COLUMNS])
{
    printf("%-24s", name);
    for (size_t i = 0; i < COLUMNS; i++)
        printf("%11s", values[i] ? text_format("%lu", values[i]) : "-");
    putchar('\n');
}

/* The guest's commonest call first. */
static int compare_calls(const void *one, const void *other, void *made)
{
    uint64_t first = ((const uint64_t *)made)[*(const int *)one];
    uint64_t second = ((const uint64_t *)made)[*(const int *)other];
    return first == second ? *(const int *)one - *(const int *)other : first > second ? -1 : 1;
}

static void print_counts(const struct surface_counts *counts)
{
    int numbers[SURFACE_NUMBERS];
    for (int number = 0; number < SURFACE_NUMBERS; number++)
        numbers[number] = number;
    qsort_r(numbers, SURFACE_NUMBERS, sizeof(*numbers), compare_calls, (void *)counts->made);

    printf("%35s%33s\n%-24s%11s%11s%11s%11s\n", "made by", "reached the host from", "call",
           "the guest", "stub", "sentry", "proxy");
    uint64_t totals[COLUMNS] = {0};
    uint64_t kinds[COLUMNS] = {0};
    for (size_t i = 0; i < SURFACE_NUMBERS; i++) {
        int number = numbers[i];
        uint64_t values[COLUMNS];
        bool any = false;
        for (size_t column = 0; column < COLUMNS; column++) {
            values[column] = column ? counts->reached[column - 1][number] : counts->made[number];
            totals[column] += values[column];
            kinds[column] += values[column] != 0;
            any |= values[column] != 0;
        }
        if (any)
            print_line(call_name(number), values);
    }
    putchar('\n');
    print_line("calls", totals);
    print_line("different calls", kinds);
}

int command_surface(struct settings *settings)
{
    const struct surface_counts *counts = settings->operands.count ? surface_count(settings) : NULL;
    if (counts && !counts->started)
        return counts->status;
    struct surface surface = {settings_has(settings, OPTION_STRICT), SANITIZING,
                              settings_has(settings, OPTION_OCI)};
    if (settings_has(settings, OPTION_JSON)) {
        print_table_json(surface);
        if (counts)
            print_counts_json(counts);
        puts("}");
    } else if (counts) {
        print_counts(counts);
    } else {
        print_table(surface);
    }
    return counts ? counts->status : 0;
}
