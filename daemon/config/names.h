/* Parses the names of collectives and algorithms. Letter case, "_", "-" and spaces in a name are ignored. */
#pragma once

#include "daemon/config/lists.h"
#include "daemon/config/value.h"
#include "proto/shm/collective.h"

#define ALL_COLLECTIVES ((1U << COLLECTIVE_COUNT) - 1)

/* Parses a list of collectives, or "all", into one bit per collective. Returns 0, or -errno with
 * value->error set. */
int value_collectives(const struct value *value, uint32_t *set);

/* Returns WORD_ITEM if `word` names one collective, and otherwise WORD_OTHER. */
enum word_kind classify_collective(const char *word);

/* Parses the name of an algorithm that every collective in `set` has. For ALL_COLLECTIVES, one collective
 * is enough. Sets `*name` to a static string. Returns 0, or -EINVAL with value->error set. */
int value_algorithm(const struct value *value, uint32_t set, const char **name);
