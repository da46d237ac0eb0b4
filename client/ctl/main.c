/* collctl's command line: the table of verbs, their options and their help. */
#include <getopt.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/verb.h"
#include "proto/base/quantity.h"

#define LOCAL_RANKS_MAX 4096
#define LOCAL_NODES_MAX 64

struct verb {
    const char *name;
    enum outcome (*run)(const struct options *options);
    const char *operand; /* what its one operand is called, if it takes one */
    bool takes_rest; /* the words after that operand are passed on unread */
    const char *synopsis, *summary, *example;
};

/* The first is the default. */
static const struct verb verbs[] = {
    {
        .name = "status",
        .run = verb_status,
        .summary = "show the daemon's health; fail if a peer is unreachable",
        .example = "collctl status --json | jq .peers_connected",
    },
    {
        .name = "peers",
        .run = verb_peers,
        .summary = "list the cluster's other nodes",
        .example = "collctl peers --json | jq '.[] | select(.state == \"unreachable\")'",
    },
    {
        .name = "groups",
        .run = verb_groups,
        .summary = "list the groups that have ranks on this node",
        .example = "watch collctl groups",
    },
    {
        .name = "clients",
        .run = verb_clients,
        .summary = "list the processes that use the daemon",
        .example = "collctl clients --json | jq 'map(.region_bytes) | add'",
    },
    {
        .name = "wait-ready",
        .run = verb_wait_ready,
        .synopsis = "[--timeout TIME]",
        .summary = "wait until the daemon answers",
        .example = "collctl wait-ready --timeout 5s && ./train",
    },
    {
        .name = "keygen",
        .run = verb_keygen,
        .operand = "FILE",
        .synopsis = "FILE",
        .summary = "write a new cluster key, never over an old one",
        .example = "collctl keygen /etc/colld/cluster.key",
    },
    {
        .name = "run",
        .run = verb_run,
        .operand = "PROGRAM",
        .takes_rest = true,
        .synopsis = "-n RANKS [--nodes K] [--no-lending] -- PROGRAM...",
        .summary = "start ranks on this machine, with private daemons if need be",
        .example = "collctl run -n 4 --nodes 2 -- colld-bench allreduce",
    },
};

enum flag_id {
    FLAG_RANKS,
    FLAG_NODES,
    FLAG_NO_LENDING,
    FLAG_TIMEOUT,
    FLAG_SOCKET,
    FLAG_JSON,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT,
};

static const struct flag {
    const char *name;
    char letter;
    const char *value; /* what its value is called, if it takes one */
    const char *verb; /* the verb that it belongs to, or NULL for all */
    const char *help;
} flags[FLAG_COUNT] = {
    [FLAG_RANKS] = {"ranks", 'n', "RANKS", "run", "how many copies of the program to start"},
    [FLAG_NODES] = {"nodes", 0, "K", "run", "spread them in blocks over K private daemons"},
    [FLAG_NO_LENDING] = {"no-lending", 0, NULL, "run", "use private daemons with \"lending = no\""},
    [FLAG_TIMEOUT] = {"timeout", 0, "TIME", "wait-ready", "give up after this long (default 30s)"},
    [FLAG_SOCKET] = {"socket", 0, "PATH", NULL, "the daemon's socket, in place of $COLLD_SOCKET"},
    [FLAG_JSON] = {"json", 0, NULL, NULL, "print JSON"},
    [FLAG_HELP] = {"help", 'h', NULL, NULL, "show this help"},
    [FLAG_VERSION] = {"version", 0, NULL, NULL, "show the version"},
};

struct command {
    const struct verb *verb; /* NULL unless named */
    const char *given[FLAG_COUNT]; /* each flag's value, "" if it takes none, NULL if absent */
    char **operands;
};

static bool flag_applies(const struct flag *flag, const struct verb *verb)
{
    return !flag->verb || (verb && strcmp(flag->verb, verb->name) == 0);
}

static void print_flags(const struct verb *verb)
{
    puts("\nOptions:");
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++) {
        if (!flag_applies(flag, verb))
            continue;
        char spelling[32];
        snprintf(spelling, sizeof(spelling), "--%s %s", flag->name, flag->value ?: "");
        if (flag->letter)
            printf("  -%c, %-16s %s\n", flag->letter, spelling, flag->help);
        else
            printf("      %-16s %s\n", spelling, flag->help);
    }
}

static void print_verb_help(const struct verb *verb)
{
    printf("Usage: collctl [OPTION...] %s %s\n  %s\n", verb->name, verb->synopsis ?: "", verb->summary);
    print_flags(verb);
    printf("\nExample:\n  %s\n", verb->example);
}

static void print_overview(void)
{
    printf("Usage: collctl [OPTION...] [VERB]\n\nVerbs (the default is %s):\n", verbs[0].name);
    for (size_t i = 0; i < LENGTH(verbs); i++)
        printf("  %-12s %s\n", verbs[i].name, verbs[i].summary);
    print_flags(NULL);
    puts("\nExample:\n"
         "  collctl run -n 4 -- colld-bench allreduce\n\n"
         "Exit status: 0 well, 1 failed or unhealthy, 2 usage, 3 no daemon, 4 not found, 5 denied.\n"
         "\"collctl VERB --help\" says more.");
}

static enum outcome take_word(struct command *command, char **word)
{
    if (!command->verb) {
        for (size_t i = 0; i < LENGTH(verbs); i++)
            if (strcmp(*word, verbs[i].name) == 0)
                command->verb = &verbs[i];
        return command->verb ? OUTCOME_OK : fail(OUTCOME_USAGE, "unknown verb \"%s\"", *word);
    }
    if (!command->verb->operand || command->operands)
        return fail(OUTCOME_USAGE, "%s does not expect \"%s\"", command->verb->name, *word);
    command->operands = word;
    return OUTCOME_OK;
}

static bool wants_more(const struct command *command)
{
    return !command->operands || !command->verb->takes_rest;
}

/* Flags may stand anywhere before "--", or before the operand of a verb that takes the rest. */
static enum outcome read_command(struct command *command, int argc, char **argv)
{
    enum {
        WORD = 1,
        FIRST_FLAG = 256
    };
    struct option names[FLAG_COUNT + 1] = {0};
    for (int id = 0; id < FLAG_COUNT; id++)
        names[id] = (struct option){flags[id].name, flags[id].value != NULL, NULL, FIRST_FLAG + id};

    enum outcome outcome = OUTCOME_OK;
    int found;
    while (!outcome && wants_more(command) && (found = getopt_long(argc, argv, "-hn:", names, NULL)) >= 0) {
        if (found == WORD)
            outcome = take_word(command, &argv[optind - 1]);
        else if (found == '?')
            outcome = OUTCOME_USAGE;
        for (int id = 0; id < FLAG_COUNT; id++)
            if (found == FIRST_FLAG + id || found == flags[id].letter)
                command->given[id] = optarg ?: "";
    }
    while (!outcome && wants_more(command) && optind < argc)
        outcome = take_word(command, &argv[optind++]);
    return outcome;
}

static enum outcome read_count(const struct command *command, enum flag_id id, long limit, long *count)
{
    const char *text = command->given[id];
    if (text && parse_integer(text, 1, limit, count) < 0)
        return fail(OUTCOME_USAGE, "--%s takes a number from 1 to %ld, not \"%s\"", flags[id].name, limit,
                    text);
    return OUTCOME_OK;
}

static enum outcome read_options(const struct command *command, struct options *options)
{
    const struct verb *verb = command->verb;
    const char *const *given = command->given;
    for (int id = 0; id < FLAG_COUNT; id++)
        if (given[id] && !flag_applies(&flags[id], verb))
            return fail(OUTCOME_USAGE, "--%s belongs to %s, not %s", flags[id].name, flags[id].verb,
                        verb->name);
    if (verb->operand && !command->operands)
        return fail(OUTCOME_USAGE, "%s needs a %s", verb->name, verb->operand);

    *options = (struct options){
        .socket = given[FLAG_SOCKET],
        .json = given[FLAG_JSON],
        .no_lending = given[FLAG_NO_LENDING],
        .operands = command->operands,
    };
    if (parse_duration(given[FLAG_TIMEOUT] ?: "30s", &options->timeout) < 0)
        return fail(OUTCOME_USAGE, "--timeout takes a time such as 500ms or 30s, not \"%s\"",
                    given[FLAG_TIMEOUT]);
    return read_count(command, FLAG_RANKS, LOCAL_RANKS_MAX, &options->ranks)
               ?: read_count(command, FLAG_NODES, LOCAL_NODES_MAX, &options->nodes);
}

static enum outcome obey(struct command *command)
{
    if (command->given[FLAG_HELP]) {
        if (command->verb)
            print_verb_help(command->verb);
        else
            print_overview();
        return OUTCOME_OK;
    }
    if (command->given[FLAG_VERSION]) {
        puts("collctl " COLLD_VERSION);
        return OUTCOME_OK;
    }
    if (!command->verb)
        command->verb = &verbs[0];
    struct options options;
    return read_options(command, &options) ?: command->verb->run(&options);
}

int main(int argc, char **argv)
{
    /* Names are UTF-8 whatever the user's locale; tables measure and escape them by this one. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* Ranks share this stream, so each message is one write. */
    setlinebuf(stderr);
    /* getopt's complaints begin with this. */
    argv[0] = "collctl";

    struct command command = {0};
    const enum outcome outcome = read_command(&command, argc, argv) ?: obey(&command);
    if (outcome == OUTCOME_USAGE)
        fputs("Try \"collctl --help\".\n", stderr);
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail(OUTCOME_FAILED, "cannot write the output: %m");
    return outcome;
}
