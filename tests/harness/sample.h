/* A plain call of any collective, on uint32, whose result each rank can check by itself. */
#pragma once

#include "tests/harness/calls.h"
#include "tests/harness/job.h"

/* Elements past the end of each buffer. A v form also has one between its blocks, where it has offsets. */
#define SAMPLE_SLACK 4
/* Each byte of a wiped output. */
#define SAMPLE_FILLER 0xa5

/* What the ranks must have in common. */
struct call_spec {
    enum function function;
    size_t count; /* of one block; those of a v form have up to 2 more */
    int root;
    uint32_t salt;
    bool sparse; /* in a v form, the blocks of the last rank are empty */
};

/* One rank's part. A test may corrupt `arguments`, and the arrays that they point to. */
struct sample {
    struct call_arguments arguments;
    struct call_spec spec;
    int rank, size;
    bool shared;
    struct sample_end {
        enum holding holding;
        int blocks;
        size_t *counts, *offsets;
        size_t reach; /* elements to the end of the last block */
        uint32_t *data;
    } ends[ENDS];
};

struct sample *sample_new(struct call_spec spec, int rank, int size, bool shared);
void sample_free(struct sample *sample);
DEFINE_CLEANUP(struct sample *, sample_free)

/* The argument that points to one end. A bcast has the same for both. */
void **sample_pointer(struct sample *sample, enum end end);
/* Fills the input, and wipes the output. */
void sample_reset(struct sample *sample);
bool sample_is_right(const struct sample *sample);
bool sample_is_untouched(const struct sample *sample);

/* Posts the call as a non-blocking one, and returns its request. */
colld_request *sample_post(const struct sample *sample, colld_group *group);
/* Waits for the request, checks the result and frees the sample. */
void sample_finish(struct sample *sample, colld_request *request);

struct call_mode {
    bool shared, blocking;
};

/* `turn` cycles through four modes: heap and blocking, shared and blocking, shared and non-blocking, and a
 * mix that differs between ranks. */
#define CALL_MODES 4
struct call_mode call_mode_of(unsigned turn, int rank);

/* Makes the call and waits for it. Checks the result on success. */
colld_status sample_run(const struct rank *rank, struct call_spec spec, struct call_mode mode);
