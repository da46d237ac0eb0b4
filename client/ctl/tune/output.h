/* Prints the results of "collctl tune", as a section of colld.conf or as JSON. */
#pragma once

#include "client/ctl/tune/contest.h"

#define SIZE_FACTOR 4
#define SIZES_MAX 16

/* One collective's findings. Each size is SIZE_FACTOR times the one before. */
struct series {
    bool wanted;
    struct finding findings[SIZES_MAX];
    size_t count;
};

struct advice {
    double fit_error; /* the typical ratio between a prediction and its measurement */
    struct series series[COLLECTIVE_COUNT];
};

/* Prints the fitted [tuning] section, and a rule for each range of sizes where a setting beat the model. */
void advice_print(const struct session *session, const struct advice *advice);

/* Returns a collective's v form, such as alltoallv for alltoall, or COLLECTIVE_COUNT if it has none. */
enum collective varied_form(enum collective collective);
