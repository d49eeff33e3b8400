/* interpose-oci: the runtime for container engines. This file reads the command line. */
#include "log.h"
#include "oci.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST_LONG_FLAG 256
#define MANY SIZE_MAX

static const struct {
    const char *name;
    char letter;
    const char *argument;
    const char *commands;
    const char *help;
} flags[FLAG_TOTAL] = {
#define FLAG(id, ...) {__VA_ARGS__},
#include "flags.inc"
};

static const struct verb {
    const char *name;
    oci_command *function;
    const char *synopsis; /* starts with ID if it takes one */
    size_t operands_max;  /* after that */
    const char *summary;
} verbs[] = {
    {"create", oci_create, "ID", 0, "Set a container up, and hold its process"},
    {"start", oci_start, "ID", 0, "Let a created container's process run"},
    {"run", oci_run, "ID", 0, "Create, start, wait and delete"},
    {"exec", oci_exec, "ID [COMMAND [ARG...]]", MANY, "Run one more process in a container"},
    {"state", oci_state, "ID", 0, "Print a container's state"},
    {"kill", oci_kill, "ID [SIGNAL]", 1, "Send a signal (default: TERM)"},
    {"delete", oci_delete, "ID", 0, "Remove a stopped container"},
    {"pause", oci_pause, "ID", 0, "Freeze a container"},
    {"resume", oci_resume, "ID", 0, "Thaw it"},
    {"update", oci_update, "ID", 0, "Change its limits"},
    {"ps", oci_ps, "ID", MANY, "List its host processes"},
    {"list", oci_list, "", 0, "List the containers"},
    {"spec", oci_spec, "", 0, "Write a config.json to start from"},
    {"features", oci_features, "", 0, "Print what this runtime supports"},
};

bool flag_is_set(const struct invocation *invocation, enum flag flag)
{
    return invocation->flags[flag].count > 0;
}

const char *flag_text(const struct invocation *invocation, enum flag flag, const char *otherwise)
{
    const struct strings *values = &invocation->flags[flag];
    return values->count ? values->items[values->count - 1] : otherwise;
}

const char *flag_name(enum flag flag)
{
    return flags[flag].name;
}

bool flag_wants_json(const struct invocation *invocation)
{
    const char *format = flag_text(invocation, FLAG_FORMAT, "table");
    if (!text_equal(format, "json") && !text_equal(format, "table"))
        fail("--format is table or json, not %s", text_quote(format));
    return text_equal(format, "json");
}

static bool takes(const char *command, enum flag flag)
{
    struct strings names = strings_split(flags[flag].commands, ' ');
    return flag == FLAG_HELP || strings_contain(&names, command);
}

static void print_flags(const char *command)
{
    puts("\nOptions:");
    for (enum flag flag = 0; flag < FLAG_TOTAL; flag++) {
        const char *letter = flags[flag].letter ? text_format("-%c, ", flags[flag].letter) : "";
        if (takes(command, flag))
            printf("  %-30s %s\n",
                   text_format("%s--%s %s", letter, flags[flag].name, flags[flag].argument),
                   flags[flag].help);
    }
}

static void print_overview(void)
{
    puts("Usage: interpose-oci [OPTIONS] COMMAND ...\n\n"
         "Runs containers on interpose's kernel, for podman, Docker and containerd:\n"
         "  podman --runtime interpose-oci run IMAGE\n\nCommands:");
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
        printf("  %-9s %s\n", verbs[i].name, verbs[i].summary);
    print_flags("global");
}

/* words[0] is skipped. Returns the operands; with in_order, the first of them ends the flags. */
static char **parse_flags(const char *command, bool in_order, char **words,
                          struct invocation *invocation)
{
    struct option *options = allocate(FLAG_TOTAL + 1, sizeof(*options));
    const char *letters = in_order ? "+:" : ":";
    size_t known = 0;
    for (enum flag flag = 0; flag < FLAG_TOTAL; flag++) {
        if (!takes(command, flag))
            continue;
        bool valued = flags[flag].argument[0];
        /* Engines written in Go also say --switch=true. */
        options[known++] =
            (struct option){flags[flag].name, valued ? required_argument : optional_argument, NULL,
                            FIRST_LONG_FLAG + (int)flag};
        if (flags[flag].letter)
            letters = text_format("%s%c%s", letters, flags[flag].letter, valued ? ":" : "");
    }
    int count = 0;
    while (words[count])
        count++;
    optind = 0;
    for (int found; (found = getopt_long(count, words, letters, options, NULL)) != -1;) {
        if (found == '?' || found == ':')
            fail("%s %s; see --help", text_quote(words[optind - 1]),
                 found == ':' ? "needs a value" : "is not an option here");
        enum flag flag = 0;
        while (found != FIRST_LONG_FLAG + (int)flag &&
               !(found == flags[flag].letter && takes(command, flag)))
            flag++;
        if (flags[flag].argument[0] || !optarg || !text_equal(optarg, "false"))
            strings_add(&invocation->flags[flag], optarg ? optarg : "");
    }
    return words + optind;
}

static int perform(const struct verb *verb, char **words, struct invocation *invocation)
{
    char **operands = parse_flags(verb->name, verb->operands_max == MANY, words, invocation);
    if (flag_is_set(invocation, FLAG_HELP)) {
        printf("Usage: interpose-oci %s [OPTIONS] %s\n\n%s.\n", verb->name, verb->synopsis,
               verb->summary);
        print_flags(verb->name);
        return 0;
    }
    if (verb->synopsis[0] && !(invocation->id = *operands++))
        fail("%s needs the id of a container", verb->name);
    for (operands += *operands && text_equal(*operands, "--"); *operands; operands++)
        strings_add(&invocation->operands, *operands);
    if (invocation->operands.count > verb->operands_max)
        fail("%s has too many operands: %s %s", verb->name, verb->name, verb->synopsis);
    return verb->function(invocation);
}

static int dispatch(char **arguments)
{
    struct invocation invocation = {0};
    char **words = parse_flags("global", true, arguments, &invocation);
    log_choose(flag_text(&invocation, FLAG_LOG, NULL),
               flag_text(&invocation, FLAG_LOG_FORMAT, "text"));
    if (flag_is_set(&invocation, FLAG_VERSION)) {
        puts("interpose-oci version " INTERPOSE_VERSION "\nspec: " OCI_VERSION);
        return 0;
    }
    if (!*words || text_equal(*words, "help")) {
        print_overview();
        return 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        if (text_equal(verbs[i].name, *words))
            return perform(&verbs[i], words, &invocation);
    }
    fail("unknown command %s; see interpose-oci --help", text_quote(*words));
}

int main(UNUSED int count, char **arguments)
{
    log_start();
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor)
            fail("cannot open /dev/null: %m");
    }
    int status = dispatch(arguments);
    if (fflush(stdout) != 0)
        fail("cannot write to standard output: %m");
    return status;
}
