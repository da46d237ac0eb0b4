/* The names of collectives and algorithms. */
#include "daemon/config/names.h"

#include <ctype.h>
#include <string.h>

#include "daemon/algorithms/algorithms.h"
#include "daemon/config/error.h"
#include "daemon/config/suggest.h"

static bool same_name(const char *typed, const char *name)
{
    for (;; typed++, name++) {
        typed += strspn(typed, "_- ");
        name += strspn(name, "_");
        if (tolower((unsigned char)*typed) != *name)
            return false;
        if (!*name)
            return true;
    }
}

/* The valid names, and the closest of them, for the error message about an unknown name. */
struct candidates {
    struct guess guess;
    char names[CONFIG_ERROR_BYTES];
};

static void candidates_add(struct candidates *candidates, const char *name)
{
    guess_consider(&candidates->guess, name);
    list_append(candidates->names, name);
}

static int refuse_unknown_name(const struct candidates *candidates, const char *owner, const char *kind,
                               char *error)
{
    char intent[64] = "";
    if (candidates->guess.word)
        snprintf(intent, sizeof(intent), "; did you mean \"%s\"?", candidates->guess.word);
    return REFUSE(error, "%s has no %s \"%.64s\" (it has %s)%s", owner, kind, candidates->guess.typed,
                  candidates->names, intent);
}

static int add_collective(const char *typed, uint32_t *set, char *error)
{
    struct candidates candidates = {.guess.typed = typed};
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        if (same_name(typed, collectives[collective].name)) {
            *set |= 1U << collective;
            return 0;
        }
        candidates_add(&candidates, collectives[collective].name);
    }
    return refuse_unknown_name(&candidates, "colld", "collective", error);
}

enum word_kind classify_collective(const char *word)
{
    return add_collective(word, &(uint32_t){0}, (char[CONFIG_ERROR_BYTES]){0}) == 0 ? WORD_ITEM : WORD_OTHER;
}

int value_collectives(const struct value *value, uint32_t *set)
{
    *set = 0;
    CLEANUP(free) char *copy = strdup(value->text);
    if (!copy)
        return refuse_for_memory(value->error);
    char *rest = copy;
    for (const char *typed; (typed = strtok_r(NULL, LIST_SEPARATORS, &rest));) {
        if (strcasecmp(typed, "all") == 0)
            *set = ALL_COLLECTIVES;
        else if (add_collective(typed, set, value->error) < 0)
            return -EINVAL;
    }
    return *set ? 0 : REFUSE(value->error, "name one or more, such as allreduce, or write \"all\"");
}

/* Returns the first algorithm of this name that implements a collective in `set`, or NULL. */
static const struct algorithm *first_named(const char *typed, uint32_t set)
{
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++)
        if ((*algorithm)->collectives & set && same_name(typed, (*algorithm)->name))
            return *algorithm;
    return NULL;
}

static int refuse_algorithm(const struct value *value, const char *owner, uint32_t set)
{
    struct candidates candidates = {.guess.typed = value->text};
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        const char *name = (*algorithm)->name;
        if (first_named(name, set) == *algorithm)
            candidates_add(&candidates, name);
    }
    return refuse_unknown_name(&candidates, owner, "algorithm", value->error);
}

int value_algorithm(const struct value *value, uint32_t set, const char **name)
{
    if (value_is(value, "auto"))
        return REFUSE(value->error, "\"%s\" is not an algorithm; leave the key out to let the model choose",
                      value->text);

    const uint32_t listed = set == ALL_COLLECTIVES ? 0 : set;
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (listed >> collective & 1 && !first_named(value->text, 1U << collective))
            return refuse_algorithm(value, collectives[collective].name, 1U << collective);

    const struct algorithm *algorithm = first_named(value->text, set);
    if (!algorithm)
        return refuse_algorithm(value, "colld", set);
    *name = algorithm->name;
    return 0;
}
