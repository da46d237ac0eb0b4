/* The connection through which "collctl tune" has the daemon time and predict calls. A failed tune has no
 * usable result, so on any error these functions print it and exit. */
#pragma once

#include <jansson.h>

#include "client/ctl/common/rpc.h"
#include "proto/shm/collective.h"

struct session {
    const struct options *options;
    struct answer answer; /* the latest */
    Pb__Reply *tune_reply, *algorithm_list;
    const Pb__TuneNodes *reserved; /* in `opening` */
    uint32_t nodes;
    uint64_t size_min, size_max;
    int64_t started, deadline;
    int64_t duration; /* of a trial */

    Pb__Tuning tuning; /* the best values so far, without rules */
    json_t *measurements;
    const char *stage; /* the label for new measurements: "fit", "contest" or "confirmation" */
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

/* Connects, fetches the list of algorithms, and has the daemon choose the nodes. `session` must be zeroed.
 * Borrows `options`. */
void session_open(struct session *session, const struct options *options);

/* Closes the connection, and frees what the session holds. */
void session_cleanup(struct session *session);

/* Runs a trial, adds it to `measurements`, and returns the seconds per call. */
double session_measure(struct session *session, const struct trial *trial);

/* Returns the model's prediction for a trial. It is valid until the next request. */
const Pb__Prediction *session_prediction(struct session *session, const struct trial *trial);

/* Returns the session's own copy of an algorithm's name. Returns NULL if the collective lacks that
 * algorithm, or if it is one-sided and --one-sided was not given. */
const char *session_algorithm(const struct session *session, enum collective collective, const char *name);

/* Returns true if all fields are equal. */
bool setting_equal(const struct setting *a, const struct setting *b);

/* Adds the algorithm, radix, window, segment and depth to a JSON object. An unset one is null. */
void setting_encode(const struct setting *setting, json_t *object);

/* Sorts the values and returns their median, the lower one if `count` is even. */
double median(double *values, size_t count);
