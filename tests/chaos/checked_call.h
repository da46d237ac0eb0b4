/* One rank's part in one random call, with buffers that are watched once the call has returned. */
#pragma once

#include "tests/harness/inputs.h"
#include "tests/harness/sample.h"

#define WORKLOAD_RANKS_MAX 6

struct checked_call {
    struct sample *sample;
    bool blocking;
    bool typed; /* a reduction of any type and op, where other calls are of uint32 */
    period expected; /* if typed */
    colld_request *request;
};

/* Every rank draws alike from `state`. */
struct checked_call *checked_call_new(int rank, int size, uint64_t *state);
/* For when the call has returned. Checks the result if it succeeded, and fills the buffers with a canary. */
void checked_call_finish(struct checked_call *call, colld_status status);
/* Checks the canary. Accepts NULL. */
void checked_call_free(struct checked_call *call);
