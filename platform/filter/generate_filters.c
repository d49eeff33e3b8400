/*
 * Turns the host-call table into seccomp filters, as C source. It runs at build time, which keeps
 * libseccomp out of the confined programs and its work out of every start.
 */
#include "host_calls.h"
#include "platform/abi/layout.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef INTERPOSE_SANITIZE
#define SANITIZING true
#else
#define SANITIZING false
#endif

#define POINTER_LOW offsetof(struct seccomp_data, instruction_pointer)
#define POINTER_HIGH (POINTER_LOW + 4)

/*
 * libseccomp cannot test the instruction pointer. The guests' rows apply to the gate page; a call
 * from elsewhere passes this filter, because it must outlast the template's own start-up. The
 * template's last step is a second filter that traps all of those.
 */
static const struct sock_filter only_in_gate[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, POINTER_HIGH),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, STUB_BASE >> 32, 0, 2),
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, POINTER_LOW),
    BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, STUB_GATE_BYTES, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static void check(int result, const char *what)
{
    if (result >= 0)
        return;
    fprintf(stderr, "generate_filters: %s: %s\n", what, strerror(-result));
    exit(1);
}

static uint32_t action_of(const struct host_call *call, bool strict)
{
    switch (call->verdict) {
    case HOST_DIRECT:
        return SCMP_ACT_ALLOW;
    case HOST_STRICT_APPROVED:
        return strict ? SCMP_ACT_NOTIFY : SCMP_ACT_ALLOW;
    case HOST_APPROVED:
    case HOST_ANSWERED:
        return SCMP_ACT_NOTIFY;
    case HOST_REFUSED:
        break;
    }
    return SCMP_ACT_ERRNO(call->error);
}

/* Adds one rule for each combination of the pins' values. */
static void add_row(scmp_filter_ctx filter, const struct host_call *call, bool strict)
{
    unsigned pins = 0;
    size_t combinations = 1;
    while (pins < HOST_PINS_MAX && call->pins[pins].mask)
        combinations *= call->pins[pins++].count;

    for (size_t combination = 0; combination < combinations; combination++) {
        struct scmp_arg_cmp tests[HOST_PINS_MAX];
        size_t rest = combination;
        for (unsigned i = 0; i < pins; i++) {
            const struct host_pin *pin = &call->pins[i];
            tests[i] = SCMP_CMP(pin->argument, SCMP_CMP_MASKED_EQ, pin->mask,
                                pin->values[rest % pin->count]);
            rest /= pin->count;
        }
        check(seccomp_rule_add_array(filter, action_of(call, strict), call->number, pins, tests),
              call->name);
    }
}

static void print_instruction(FILE *output, const struct sock_filter *instruction)
{
    fprintf(output, "    {%#x, %u, %u, %#x},\n", instruction->code, instruction->jt,
            instruction->jf, instruction->k);
}

enum variant {
    PLAIN,
    STRICT,
    CONTAINER
};

static void print_filter(FILE *output, const char *name, enum host_process process,
                         enum variant variant)
{
    /* libunwind probes the host, with calls that differ from version to version, and does without.
     */
    uint32_t otherwise = process == HOST_GUEST      ? SCMP_ACT_ERRNO(ENOSYS)
                         : process == HOST_UNWINDER ? SCMP_ACT_ERRNO(EPERM)
                                                    : SCMP_ACT_TRAP;
    scmp_filter_ctx filter = seccomp_init(otherwise);
    FILE *code = tmpfile();
    check(filter && code ? 0 : -ENOMEM, name);
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), name);
    for (size_t i = 0; i < host_call_count; i++) {
        const struct host_call *row = &host_calls[i];
        if (row->process == process && (SANITIZING || !row->sanitizer) &&
            (variant == CONTAINER || !row->container))
            add_row(filter, row, variant == STRICT);
    }
    check(seccomp_export_bpf(filter, fileno(code)), name);
    seccomp_release(filter);
    rewind(code);

    fprintf(output, "static struct sock_filter %s[] = {\n", name);
    for (size_t i = 0; process == HOST_GUEST && i < ARRAY_SIZE(only_in_gate); i++)
        print_instruction(output, &only_in_gate[i]);
    struct sock_filter instruction;
    while (fread(&instruction, sizeof(instruction), 1, code) == 1)
        print_instruction(output, &instruction);
    fprintf(output, "};\nconst struct sock_fprog host_filter_%s = {ARRAY_SIZE(%s), %s};\n", name,
            name, name);
    fclose(code);
}

int main(int count, char **arguments)
{
    check(count == 2 ? 0 : -EINVAL, "give the file to write");
    FILE *output = fopen(arguments[1], "w");
    check(output ? 0 : -errno, arguments[1]);
    /* The filters are for the machine that runs them, whatever the one that builds them lacks. */
    check(seccomp_api_set(6), "seccomp_api_set");

    fprintf(output, "#include \"platform/filter/host_calls.h\"\n");
    print_filter(output, "guest", HOST_GUEST, PLAIN);
    print_filter(output, "strict_guest", HOST_GUEST, STRICT);
    print_filter(output, "sentry", HOST_SENTRY, PLAIN);
    print_filter(output, "container_sentry", HOST_SENTRY, CONTAINER);
    print_filter(output, "proxy", HOST_PROXY, PLAIN);
    print_filter(output, "parser", HOST_PARSER, PLAIN);
    print_filter(output, "unwinder", HOST_UNWINDER, PLAIN);
    check(fclose(output) == 0 ? 0 : -errno, arguments[1]);
    return 0;
}
