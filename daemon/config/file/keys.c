/* Looks up sections and keys of colld.conf by name, and parses and prints the keys' values. */
#include "daemon/config/file/keys.h"

#include <string.h>

#include "daemon/config/error.h"
#include "daemon/config/suggest.h"
#include "proto/base/quantity.h"

const struct section *const sections[] = {
    &daemon_section,  &cluster_section, &tuning_section, &limits_section,
    &metrics_section, &rule_section,    &user_section,
};

int section_find(const char *name, char error[CONFIG_ERROR_BYTES])
{
    struct guess guess = {.typed = name};
    char known[CONFIG_ERROR_BYTES] = "";
    int best = -1;
    for (size_t i = 0; i < LENGTH(sections); i++) {
        if (guess_consider(&guess, sections[i]->name))
            best = (int)i;
        list_append(known, sections[i]->heading);
    }

    if (best < 0)
        return REFUSE(error, "unknown section [%.64s]; there are %s", name, known);
    if (guess.distance)
        return REFUSE(error, "unknown section [%s]; did you mean %s?", name, sections[best]->heading);
    return best;
}

/* Returns the index of the key that becomes the best match, or -1 if no key of this section does. */
static int consider_keys(struct guess *guess, const struct section *section)
{
    int best = -1;
    for (int i = 0; section->keys[i].name; i++)
        if (guess_consider(guess, section->keys[i].name))
            best = i;
    return best;
}

static int refuse_unknown_key(const struct section *section, const char *name, char *error)
{
    if (!section)
        return REFUSE(error, "unknown key \"%.64s\", above the first [section]", name);

    char known[CONFIG_ERROR_BYTES] = "";
    for (const struct key *key = section->keys; key->name; key++)
        list_append(known, key->name);
    return REFUSE(error, "unknown key \"%.64s\"; %s has %s", name, section->heading, known);
}

int key_find(const struct section *section, const char *name, char error[CONFIG_ERROR_BYTES])
{
    /* The current section is searched first, so it wins a tie. */
    struct guess guess = {.typed = name};
    const int own = section ? consider_keys(&guess, section) : -1;
    const struct section *other = NULL;
    const bool abbreviates_own = own >= 0 && strcasestr(guess.word, name) == guess.word;
    for (size_t i = 0; i < LENGTH(sections) && !abbreviates_own; i++)
        if (consider_keys(&guess, sections[i]) >= 0)
            other = sections[i];

    if (other)
        return REFUSE(error, "\"%s\" does not belong here; did you mean \"%s\" in %s?", name, guess.word,
                      other->heading);
    if (own < 0)
        return refuse_unknown_key(section, name, error);
    if (guess.distance)
        return REFUSE(error, "unknown key \"%s\" in %s; did you mean \"%s\"?", name, section->heading,
                      guess.word);
    return own;
}

int key_parse(const struct section *section, const struct key *key, struct config *config,
              const struct value *value)
{
    const struct value for_tcp = {key->tcp_text, value->file, value->error};
    if (key->auto_figure && value_is(value, "auto")) {
        config->auto_figures |= key->auto_figure;
        value = &for_tcp;
    }
    if (key->parse)
        return key->parse(config, value);

    void *field = (char *)(section->instance ? section->instance(config) : config) + key->offset;
    switch (key->type) {
    case KEY_BOOLEAN:
        return value_boolean(value, field);
    case KEY_NUMBER:
        return value_number(value, key->what, key->low, key->high, field);
    case KEY_DURATION:
        return value_duration(value, field);
    case KEY_TIMEOUT:
        return value_timeout(value, field);
    case KEY_DELAY:
        return value_delay(value, field);
    default:
        return value_rate(value, field);
    }
}

void key_print(const struct key *key, const struct config *config, FILE *file)
{
    const void *field = (const char *)config + key->offset;
    char text[QUANTITY_BYTES];

    if (config->auto_figures & key->auto_figure)
        fputs("auto", file);
    else if (key->print)
        key->print(config, file);
    else if (key->type == KEY_BOOLEAN)
        fputs(*(const bool *)field ? "yes" : "no", file);
    else if (key->type == KEY_NUMBER)
        fprintf(file, "%u", *(const uint32_t *)field);
    else if (key->type == KEY_RATE)
        fputs(*(const uint64_t *)field ? format_rate(*(const uint64_t *)field, text) : "none", file);
    else if (key->type == KEY_TIMEOUT && !*(const int64_t *)field)
        fputs("never", file);
    else
        fputs(format_duration(*(const int64_t *)field, text), file);
}
