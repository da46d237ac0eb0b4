/* The names of collectives and algorithms. */
#include "daemon/config/names.h"

#include <ctype.h>
#include <string.h>

#include "daemon/algorithms/algorithms.h"
#include "daemon/config/refusal.h"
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

/* The names that a refusal offers in place of the one that was typed. */
struct offer {
    struct guess guess;
    char names[CONFIG_ERROR_BYTES];
};

static void offer_add(struct offer *offer, const char *name)
{
    guess_consider(&offer->guess, name);
    list_append(offer->names, name);
}

static int offer_refuse(const struct offer *offer, const char *owner, const char *kind, char *error)
{
    char intent[64] = "";
    if (offer->guess.word)
        snprintf(intent, sizeof(intent), "; did you mean \"%s\"?", offer->guess.word);
    return REFUSE(error, "%s has no %s \"%.64s\" (it has %s)%s", owner, kind, offer->guess.typed,
                  offer->names, intent);
}

static int add_collective(const char *typed, uint32_t *set, char *error)
{
    struct offer offer = {.guess.typed = typed};
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        if (same_name(typed, collectives[collective].name)) {
            *set |= 1U << collective;
            return 0;
        }
        offer_add(&offer, collectives[collective].name);
    }
    return offer_refuse(&offer, "colld", "collective", error);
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

/* The first of this name that serves any collective in `set`, or NULL. */
static const struct algorithm *first_named(const char *typed, uint32_t set)
{
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++)
        if ((*algorithm)->collectives & set && same_name(typed, (*algorithm)->name))
            return *algorithm;
    return NULL;
}

static int refuse_algorithm(const struct value *value, const char *owner, uint32_t set)
{
    struct offer offer = {.guess.typed = value->text};
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        const char *name = (*algorithm)->name;
        if (first_named(name, set) == *algorithm)
            offer_add(&offer, name);
    }
    return offer_refuse(&offer, owner, "algorithm", value->error);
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
