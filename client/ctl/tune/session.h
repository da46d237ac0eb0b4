/* A tune's connection to the daemon: it times calls and has them predicted. Nothing can be saved from a tune
 * that fails, so these functions then say why and exit. */
#pragma once

#include <jansson.h>

#include "client/ctl/common/ask.h"
#include "proto/shm/collective.h"

struct session {
    const struct options *options;
    struct answer answer; /* the latest */
    Pb__Reply *opening, *catalogue;
    const Pb__Squad *squad; /* in `opening` */
    uint32_t nodes;
    uint64_t size_min, size_max;
    int64_t started, deadline;
    int64_t duration; /* of a trial */

    Pb__Tuning tuning; /* the best figures so far, and no rules */
    json_t *measurements;
    const char *stage; /* that they are being made for */
    double next_cost; /* grows by the nanoseconds that each trial would take at 4 times its size */
};

/* What a rule sets. All zeros leaves everything to the model. */
struct setting {
    const char *algorithm; /* from session_algorithm, so it lasts and can be compared as a pointer */
    uint32_t radix, window, segment, depth;
    uint64_t rendezvous;
};

struct trial {
    enum collective collective;
    uint64_t size;
    struct setting setting;
    uint32_t agreement_radix; /* 0 for the tuning's */
    bool alone; /* on this node only */
};

/* `session` starts as zeros. */
void session_open(struct session *session, const struct options *options);
void session_cleanup(struct session *session);

/* Seconds for one call. */
double session_measure(struct session *session, const struct trial *trial);

/* It lasts until the next request. */
const Pb__Forecast *session_forecast(struct session *session, const struct trial *trial);

/* The lasting name of an algorithm, or NULL if the collective lacks it or this tune is not to use it. */
const char *session_algorithm(const struct session *session, enum collective collective, const char *name);

bool setting_equal(const struct setting *a, const struct setting *b);
/* Adds a key for each field, which is null unless set. */
void setting_encode(const struct setting *setting, json_t *object);

/* Of an even number, the lower. Sorts the values. */
double median(double *values, size_t count);
