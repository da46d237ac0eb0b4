/* A sample call whose buffers are in any kind of memory. The host's sample fills and checks them. */
#pragma once

#include "tests/gpu/gpu.h"
#include "tests/harness/sample.h"

/* Enough elements that a buffer does not fit in colld's page-locked memory. */
#define WRAPPING_COUNT (10 * MIB + 333)

struct gpu_sample {
    struct sample *host;
    struct call_arguments arguments;
    enum memory_kind kinds[ENDS];
    void *buffers[ENDS];
};

/* Uploads the input, and the wiped output. */
struct gpu_sample *gpu_sample_new(const struct rank *rank, struct call_spec spec, enum memory_kind input,
                                  enum memory_kind output);
void gpu_sample_free(struct gpu_sample *sample);
DEFINE_CLEANUP(struct gpu_sample *, gpu_sample_free)

size_t gpu_sample_bytes(const struct gpu_sample *sample, enum end end);

/* Both download the buffers at once, whatever is on any stream. A right output has its gaps untouched. */
bool gpu_sample_is_right(const struct gpu_sample *sample);
bool gpu_sample_is_untouched(const struct gpu_sample *sample);

colld_request *gpu_sample_post(const struct gpu_sample *sample, colld_group *group);

/* Makes a call on device memory and waits for it. Checks the result on success. */
colld_status gpu_sample_run(const struct rank *rank, struct call_spec spec, bool blocking);

/* Starts a rank's GPU. If `has_stream`, gives its group a new stream, and returns that. */
void *gpu_start_rank(const struct rank *rank, bool has_stream);

/* The ways in which a rank can make a call. Tests that take all in turn pass one as their job's argument. */
enum manner {
    BLOCKING,
    NON_BLOCKING,
    IN_STREAM,
    MANNERS
};

/* Runs a job in each manner, and one in which the ranks differ, for each of `layouts`. */
void run_in_manners(const char *layouts, struct cluster_options options, rank_main *main);
enum manner manner_of(const struct rank *rank);
