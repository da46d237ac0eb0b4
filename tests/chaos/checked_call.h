/* One rank's part in one random call. Its buffers are checked for writes after the call has returned. */
#pragma once

#include "tests/harness/inputs.h"
#include "tests/harness/sample.h"

#define WORKLOAD_RANKS_MAX 6

struct checked_call {
    struct sample *sample;
    bool blocking;
    bool typed; /* the call is a reduction of a random type and op; other calls use uint32 */
    period expected; /* valid if `typed` */
    colld_request *request;
};

/* Creates a random call. All ranks that pass the same `state` get the same call. */
struct checked_call *checked_call_new(int rank, int size, uint64_t *state);
/* Call this once the collective has returned. Checks the result if it succeeded, and fills the buffers with a
 * canary. */
void checked_call_finish(struct checked_call *call, colld_status status);
/* Checks the canary and frees the call. Accepts NULL. */
void checked_call_free(struct checked_call *call);
