/* Rules for colld.conf that force an algorithm on every collective at once. */
#include "tests/harness/forcing.h"

#include "daemon/algorithms/algorithms.h"
#include "tests/harness/testing.h"

#define CHOICES_MAX 32

static unsigned list_choices(enum collective collective, const char *names[CHOICES_MAX])
{
    unsigned count = 0;
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++)
        if ((*algorithm)->build && algorithm_serves(*algorithm, collective))
            names[count++] = (*algorithm)->name;
    return count;
}

unsigned forcing_turns(void)
{
    const char *names[CHOICES_MAX];
    unsigned most = 0;
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        most = MAX(most, list_choices(collective, names));
    return most;
}

char *forcing_rules(unsigned turn, unsigned variant)
{
    static const char *const settings[] = {
        "radix = 2\ndepth = 1\nwindow = 2\nrendezvous = 4K",
        "radix = 3\ndepth = 2\nwindow = 1\nrendezvous = never",
        "radix = 4\ndepth = 4\nwindow = 16\nrendezvous = 32K",
        "radix = 2\ndepth = 3\nwindow = 3\nrendezvous = never",
        "radix = 3\ndepth = 1\nwindow = 1\nrendezvous = always",
        "radix = 5\ndepth = 8\nwindow = 2\nrendezvous = 4K",
    };
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    assert_non_null(file);

    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        const char *names[CHOICES_MAX], *name = collective_name(collective);
        const unsigned count = list_choices(collective, names);
        if (count)
            fprintf(file, "[rule forced_%s]\ncollective = %s\nalgorithm = %s\nsegment = 64K\n%s\n", name,
                    name, names[turn % count], settings[variant % LENGTH(settings)]);
    }
    fclose(file);
    return text;
}
