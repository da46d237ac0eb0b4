/* Prints --help from the table of verbs. */
#include "client/ctl/help.h"

#include <stdio.h>

static void print_flags(const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        char spelling[32];
        snprintf(spelling, sizeof(spelling), "--%s %s", flag->name, flag->value ?: "");
        if (flag->letter)
            printf("  -%c, %-19s %s", flag->letter, spelling, flag->help);
        else
            printf("      %-19s %s", spelling, flag->help);
        if (flag->default_value)
            printf(" (default %s)", flag->default_value);
        putchar('\n');
    }
}

static void print_verb(const struct verb *verb)
{
    printf("Usage: collctl [OPTION...] %s %s\n  %s\n", verb->name, verb->synopsis ?: "", verb->summary);
    if (verb->details)
        printf("\n%s\n", verb->details);
    puts("\nOptions:");
    print_flags(verb->flags);
    print_flags(common_flags);
    printf("\nExample:\n  %s\n", verb->example);
}

static void print_overview(void)
{
    printf("Usage: collctl [OPTION...] [VERB]\n\nVerbs (the default is %s):\n", verbs[0].name);
    for (const struct verb *verb = verbs; verb->name; verb++)
        printf("  %-12s %s\n", verb->name, verb->summary);
    puts("\nOptions:");
    print_flags(common_flags);
    puts("\nExample:\n"
         "  collctl run -n 4 -- colld-bench allreduce\n\n"
         "Exit status: 0 well, 1 failed or unhealthy, 2 usage, 3 no daemon, 4 not found, 5 denied.\n"
         "\"collctl VERB --help\" says more.");
}

void help_print(const struct verb *verb)
{
    if (verb)
        print_verb(verb);
    else
        print_overview();
}
