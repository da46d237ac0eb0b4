/* Parses collctl's command line, driven by the table of verbs. */
#include "client/ctl/command.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/quantity.h"

/* What getopt_long returns. */
enum {
    WORD = 1,
    FIRST_LONG_FLAG = 256
};

static const struct flag *flag_find(const struct flag *flag, const char *name)
{
    while (flag->name && strcmp(flag->name, name) != 0)
        flag++;
    return flag->name ? flag : NULL;
}

static struct flag_use *flag_use_find(struct command *command, const char *name)
{
    for (size_t i = 0; i < command->flag_use_count; i++)
        if (strcmp(command->flag_uses[i].flag->name, name) == 0)
            return &command->flag_uses[i];
    return NULL;
}

static void add_flag_uses(struct command *command, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        assert(command->flag_use_count < FLAG_USES_MAX);
        if (!flag_use_find(command, flag->name))
            command->flag_uses[command->flag_use_count++].flag = flag;
    }
}

/* The flags as getopt_long takes them. */
struct grammar {
    struct option names[FLAG_USES_MAX + 1];
    char letters[2 * FLAG_USES_MAX + 2];
};

static struct grammar grammar_of(const struct command *command)
{
    struct grammar grammar = {.letters = "-"};
    char *end = grammar.letters + 1;

    for (size_t i = 0; i < command->flag_use_count; i++) {
        const struct flag *flag = command->flag_uses[i].flag;
        grammar.names[i] = (struct option){flag->name, flag->value != NULL, NULL, FIRST_LONG_FLAG + (int)i};
        if (flag->letter)
            end += sprintf(end, "%c%s", flag->letter, flag->value ? ":" : "");
    }
    return grammar;
}

static enum exit_code take_word(struct command *command, char **word)
{
    if (!command->verb) {
        for (const struct verb *verb = verbs; verb->name; verb++)
            if (strcmp(*word, verb->name) == 0)
                command->verb = verb;
        return command->verb ? EXIT_OK : fail(EXIT_USAGE, "unknown verb \"%s\"", *word);
    }
    if (command->verb->takes_rest)
        command->options.operands = word;
    else if (command->operand_count < command->verb->operands_max)
        command->operands[command->operand_count++] = *word;
    else
        return fail(EXIT_USAGE, "%s does not expect \"%s\"", command->verb->name, *word);
    return EXIT_OK;
}

static bool wants_more(const struct command *command)
{
    return command->options.operands == command->operands;
}

/* Flags may stand anywhere before "--", or before the operand of a verb that takes the rest. */
static enum exit_code read_words(struct command *command, int argc, char **argv)
{
    const struct grammar grammar = grammar_of(command);
    enum exit_code code = EXIT_OK;
    int found;

    while (!code && wants_more(command) &&
           (found = getopt_long(argc, argv, grammar.letters, grammar.names, NULL)) >= 0) {
        if (found == WORD)
            code = take_word(command, &argv[optind - 1]);
        else if (found == '?')
            code = EXIT_USAGE;
        for (size_t i = 0; i < command->flag_use_count; i++) {
            struct flag_use *use = &command->flag_uses[i];
            if (found == grammar.names[i].val || found == use->flag->letter)
                *use = (struct flag_use){use->flag, optarg ?: "", found < FIRST_LONG_FLAG};
        }
    }
    while (!code && wants_more(command) && optind < argc)
        code = take_word(command, &argv[optind++]);
    return code;
}

/* The message omits an upper limit that is only the type's maximum, unless the value exceeded it. */
static enum exit_code refuse_number(const struct flag *flag, const char *text)
{
    if (flag->high == INT32_MAX && strtol(text, NULL, 10) <= flag->high)
        return fail(EXIT_USAGE, "--%s takes a number from %ld up, not \"%s\"", flag->name, flag->low, text);
    return fail(EXIT_USAGE, "--%s takes a number from %ld to %ld, not \"%s\"", flag->name, flag->low,
                flag->high, text);
}

static enum exit_code set_option(struct options *options, const struct flag *flag, const char *text)
{
    void *option = (char *)options + flag->offset;

    if (flag->type == FLAG_SWITCH)
        *(bool *)option = true;
    if (flag->type == FLAG_TEXT)
        *(const char **)option = text;
    if (flag->type == FLAG_NUMBER && parse_integer(text, flag->low, flag->high, option) < 0)
        return refuse_number(flag, text);
    if (flag->type == FLAG_DURATION && parse_duration(text, option) < 0)
        return fail(EXIT_USAGE, "--%s takes a time such as 500ms or 30s, not \"%s\"", flag->name, text);
    return EXIT_OK;
}

static enum exit_code set_options(struct command *command, const struct flag *flags)
{
    enum exit_code code = EXIT_OK;
    for (const struct flag *flag = flags; flag->name && !code; flag++) {
        const char *text = flag_use_find(command, flag->name)->given ?: flag->default_value;
        if (text)
            code = set_option(&command->options, flag, text);
    }
    return code;
}

enum exit_code command_read(struct command *command, int argc, char **argv)
{
    command->options.operands = command->operands;
    add_flag_uses(command, common_flags);
    for (const struct verb *verb = verbs; verb->name; verb++)
        add_flag_uses(command, verb->flags);
    return read_words(command, argc, argv) ?: set_options(command, common_flags);
}

static bool is_among(const struct flag_use *use, const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name; flag++)
        if (use->by_letter && flag->letter == use->flag->letter)
            return true;
    return flag_find(flags, use->flag->name) != NULL;
}

static enum exit_code refuse_flag(const struct flag_use *use, const struct verb *verb)
{
    char owners[128] = "";
    for (const struct verb *owner = verbs; owner->name; owner++) {
        const size_t used = strlen(owners);
        if (is_among(use, owner->flags))
            snprintf(owners + used, sizeof(owners) - used, "%s%s", used ? " and " : "", owner->name);
    }
    if (use->by_letter)
        return fail(EXIT_USAGE, "-%c belongs to %s, not %s", use->flag->letter, owners, verb->name);
    return fail(EXIT_USAGE, "--%s belongs to %s, not %s", use->flag->name, owners, verb->name);
}

enum exit_code command_run(struct command *command)
{
    const struct verb *verb = command->verb ?: &verbs[0];

    for (size_t i = 0; i < command->flag_use_count; i++) {
        const struct flag_use *use = &command->flag_uses[i];
        if (use->given && !is_among(use, common_flags) && !is_among(use, verb->flags))
            return refuse_flag(use, verb);
    }
    if (verb->needs && !command->options.operands[0])
        return fail(EXIT_USAGE, "%s needs a %s", verb->name, verb->needs);
    return set_options(command, verb->flags) ?: verb->run(&command->options);
}
