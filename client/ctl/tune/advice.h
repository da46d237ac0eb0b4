/* What a tune has found, as a part of colld.conf or as JSON. */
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
    double fit_error; /* a factor */
    struct series series[COLLECTIVE_COUNT];
};

void advice_print(const struct session *session, const struct advice *advice);

/* COLLECTIVE_COUNT if it has none. */
enum collective varied_form(enum collective collective);
