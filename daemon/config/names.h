/* The names of collectives and algorithms. Letter case, "_", "-" and spaces within a name do not count. */
#pragma once

#include "daemon/config/lists.h"
#include "daemon/config/value.h"
#include "proto/shm/collective.h"

#define ALL_COLLECTIVES ((1U << COLLECTIVE_COUNT) - 1)

/* A list of names, or "all". Gives a bit for each collective. */
int value_collectives(const struct value *value, uint32_t *set);
/* WORD_ITEM if `word` names one collective. */
enum word_kind classify_collective(const char *word);

/* An algorithm that each collective in `set` has; for ALL_COLLECTIVES, that any has. `*name` is static. */
int value_algorithm(const struct value *value, uint32_t set, const char **name);
