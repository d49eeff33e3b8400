/* generate_docs host-calls|compatibility: prints that page of docs/. */
#include "sentry/host/trace/surface.h"
#include "sentry/syscalls/syscall.h"

#include <seccomp.h>
#include <stdlib.h>
#include <string.h>

#define LINE_COLUMNS 100
/* x86-64's numbers up to Linux 5.17, which every libseccomp that we build with can name. */
#define GAP_FIRST 335
#define GAP_END 424
#define NUMBERS_END 451

static const struct syscall_row {
    const char *name;
    enum syscall_support support;
    const char *missing;
} syscalls[] = {
#define SYSCALL(name, support, missing, ...) {#name, support, missing},
#include "sentry/syscalls/table/all.inc"
};

static void print_notice(const char *source)
{
    printf("<!-- Made from %s by `ninja -C build docs`. -->\n\n", source);
}

static void print_host_rows(enum host_process process)
{
    struct surface plain = {0};
    struct surface strict = {.strict = true};
    bool guest = process == HOST_GUEST;
    printf("\n| Call | Pinned to | For | Verdict |%s\n|---|---|---|---|%s\n",
           guest ? " With `--strict` |" : "", guest ? "---|" : "");
    for (const struct host_call *row = host_calls; row < host_calls + host_call_count; row++) {
        if (row->process == process && surface_has_row(plain, row))
            printf("| `%s` | %s | %s | %s |%s\n", row->name, row->pinned ? row->pinned : "",
                   row->reason, surface_verdict_name(plain, row),
                   guest ? text_format(" %s |", surface_verdict_name(strict, row)) : "");
    }
}

static void print_host_calls(void)
{
    struct surface plain = {0};
    puts("# Host calls\n");
    print_notice("platform/filter/host_calls.c");
    puts("These are all the calls that a sandbox's processes can make to the host's kernel once\n"
         "they are confined. The seccomp filters are generated from the same table, and no policy\n"
         "or workload adds to it. `interpose surface [--strict] [--oci] [--json]` prints it.\n");
    printf(
        "| Who | Calls |\n|---|---|\n| Guest processes | %zu |\n"
        "| Guest code, with no approval from the sentry | %zu; %zu with `--strict` |\n"
        "| The sentry | %zu |\n| The sentry and guests together | %zu; %zu under "
        "`interpose-oci` |\n| The proxy | %zu |\n| The parser | %zu |\n| The unwinder | %zu |\n\n",
        surface_names(plain, HOST_GUEST, false).count, surface_names(plain, HOST_GUEST, true).count,
        surface_names((struct surface){.strict = true}, HOST_GUEST, true).count,
        surface_names(plain, HOST_SENTRY, false).count, surface_total(plain),
        surface_total((struct surface){.container = true}),
        surface_names(plain, HOST_PROXY, false).count,
        surface_names(plain, HOST_PARSER, false).count,
        surface_names(plain, HOST_UNWINDER, false).count);
    puts("| Verdict | Means |\n|---|---|\n"
         "| direct | The host runs it |\n"
         "| approved | The host runs it once the sentry has approved its registers |\n"
         "| answered | The sentry answers it; the host never runs it, and it is not counted |\n"
         "| refused | It fails with a fixed error, and is not counted |\n");
    printf("%s\n\n## Guest processes\n\n", surface_exemption);
    puts("A guest's own `syscall` instructions always trap. These rows apply to one page of the\n"
         "stub, which guest code can jump into, and any other call from there is `ENOSYS`.");
    print_host_rows(HOST_GUEST);
    puts("\n## The sentry\n\nAny other call ends the sandbox.");
    print_host_rows(HOST_SENTRY);
    puts("\nUnder `interpose-oci` it has these too, and always a root of its own that they cannot "
         "leave:\n\n"
         "| Call | Pinned to | For |\n|---|---|---|");
    for (const struct host_call *row = host_calls; row < host_calls + host_call_count; row++) {
        if (row->container)
            printf("| `%s` | %s | %s |\n", row->name, row->pinned ? row->pinned : "", row->reason);
    }
    puts("\n## The proxy\n\nAny other call ends the proxy, and with it the network.");
    print_host_rows(HOST_PROXY);
    puts("\n## The parser\n\nIt reads [untrusted files](security.md#parsers). The terminal's "
         "filter has the same list. Any other call ends "
         "it, and the file is refused.");
    print_host_rows(HOST_PARSER);
    puts("\n## The unwinder\n\nIt makes [backtraces](trace.md#backtraces). Any other call fails "
         "with `EPERM`.");
    print_host_rows(HOST_UNWINDER);
    puts(
        "\n## Counting a command's calls\n\n"
        "`interpose surface -- npm test` runs the command as `run` would, and then sets the calls\n"
        "that the guest made beside those that reached the host. It counts from outside, with\n"
        "ptrace, and with patching off, so it is slow and shows one `rt_sigreturn` for each of\n"
        "the guest's calls. The command's output goes to standard error.\n\n"
        "The JSON has the names in `guest`, `guest_direct`, `sentry`, `proxy`, `parser` and\n"
        "`unwinder`, and the rows with their masks and values in `rows`. With a command it has\n"
        "`made`, `reached` and `status` too.");
}

/* missing may be NULL, for any. */
static struct strings names_with(enum syscall_support support, const char *missing)
{
    struct strings names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++) {
        if (syscalls[i].support == support &&
            (!missing || text_equal(syscalls[i].missing, missing)))
            strings_add(&names, syscalls[i].name);
    }
    return strings_sort(names);
}

static struct strings names_without_rows(void)
{
    struct strings served = {0};
    struct strings names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++)
        strings_add(&served, syscalls[i].name);
    for (int number = 0; number < NUMBERS_END;
         number = number + 1 == GAP_FIRST ? GAP_END : number + 1) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86_64, number);
        if (name && !strings_contain(&served, name))
            strings_add(&names, text_copy(name, strlen(name)));
        free(name);
    }
    return strings_sort(names);
}

static void print_paragraph(struct strings names)
{
    size_t column = 0;
    for (size_t i = 0; i < names.count; i++) {
        bool fits = column > 0 && column + strlen(names.items[i]) + 4 <= LINE_COLUMNS;
        putchar(fits ? ' ' : '\n');
        column = (fits ? column + 1 : 0) +
                 printf("`%s`%c", names.items[i], i + 1 < names.count ? ',' : '.');
    }
    putchar('\n');
}

/* Calls that lack the same thing share a line. */
static void print_groups(enum syscall_support support, const char *heading)
{
    struct strings lines = {0};
    for (size_t i = 0; i < ARRAY_SIZE(syscalls); i++) {
        if (syscalls[i].support != support)
            continue;
        struct strings names = names_with(support, syscalls[i].missing);
        if (text_equal(names.items[0], syscalls[i].name))
            strings_add(&lines, text_format("| `%s` | %s |", strings_join(&names, "`, `"),
                                            syscalls[i].missing));
    }
    lines = strings_sort(lines);
    printf("\n| Calls | %s |\n|---|---|\n%s\n", heading, strings_join(&lines, "\n"));
}

static void print_compatibility(void)
{
    struct strings full = names_with(SUPPORT_FULL, NULL);
    struct strings rest = names_without_rows();
    puts("# Syscalls\n");
    print_notice("sentry/syscalls/table/");
    printf("The sentry serves %zu of x86-64's syscalls in full and %zu in part; %zu are absent.\n"
           "There are no 32-bit or x32 calls. `--log FILE` records the unsupported calls that a\n"
           "run made.\n\n## Partial\n",
           full.count, names_with(SUPPORT_PARTIAL, NULL).count,
           names_with(SUPPORT_ABSENT, NULL).count + rest.count);
    print_groups(SUPPORT_PARTIAL, "What is missing");
    puts("\n## Absent\n\nThese fail as they do on a kernel without them, so that programs fall "
         "back.");
    print_groups(SUPPORT_ABSENT, "Result");
    puts("\nThese, and any newer call that this page does not name, are `ENOSYS`:");
    print_paragraph(rest);
    puts("\n## Full");
    print_paragraph(full);
}

int main(int count, char **arguments)
{
    if (count == 2 && text_equal(arguments[1], "host-calls"))
        print_host_calls();
    else if (count == 2 && text_equal(arguments[1], "compatibility"))
        print_compatibility();
    else
        fail("usage: generate_docs host-calls|compatibility");
    return 0;
}
