/* Real rank processes for a test. A rank's failed CHECK ends it, and job_finish then fails the test. */
#pragma once

#include <stdatomic.h>

#include "colld.h"
#include "tests/harness/cluster.h"

#define JOB_RANKS_MAX 64

#define CHECK(condition) ((condition) ? (void)0 : rank_fail(__FILE__, __LINE__, #condition))
#define CHECK_OK(call) CHECK((call) == COLLD_OK)
/* Checks the call's status, and that the error message contains the formatted text. */
#define CHECK_FAILS(call, status, ...) \
    do { \
        CHECK((call) == (status)); \
        CHECK(last_error_has(__VA_ARGS__)); \
    } while (0)

__attribute__((noreturn)) void rank_fail(const char *file, int line, const char *condition);
PRINTF(1) bool last_error_has(const char *format, ...);

/* Shared between the test and its ranks. */
struct job {
    char name[32];
    int number; /* from 1, within the program */
    int size;
    int nodes[JOB_RANKS_MAX];
    _Atomic pid_t pids[JOB_RANKS_MAX];
    _Atomic int count; /* for the test and its ranks to wait on */
    uint64_t notes[JOB_RANKS_MAX];
};

struct rank {
    struct job *job;
    int rank, size;
    colld_group *group; /* the harness leaves it when the rank returns */
    const void *argument;
};

typedef void rank_main(struct rank *rank);

/* `layout` has a digit for each rank, its node; after 9 come the letters. Each rank joins and then runs
 * `main`. */
struct job *job_start(const char *layout, rank_main *main, const void *argument);
/* The same, but joining is left to `main`. */
struct job *job_start_unjoined(const char *layout, rank_main *main, const void *argument);
void job_kill_rank(struct job *job, int rank);
/* Waits for the rank, which must exit with 0. */
void job_finish_rank(struct job *job, int rank);
/* Every rank that was not killed must exit with 0. */
void job_finish(struct job *job);

/* Starts a cluster that is just large enough, runs a job for each of `layouts` in turn, and stops the
 * cluster. The layouts are separated by spaces. */
void run_job(const char *layouts, bool lending, rank_main *main, const void *argument);
/* run_job with lending and without. */
void run_jobs(const char *layouts, rank_main *main, const void *argument);
/* The same, with more for colld.conf. `options.nodes` is ignored. */
void run_job_with(const char *layouts, struct cluster_options options, rank_main *main, const void *argument);
void run_jobs_with(const char *layouts, const char *config, rank_main *main, const void *argument);

/* Runs a job for each of `layouts` on the running cluster, all at once, and waits for them. */
void jobs_at_once(const char *layouts, rank_main *main, const void *argument);

/* Call this from a process of job_start_unjoined. It starts `threads` threads as ranks of a group that is
 * `threads` times the size of the job. Ranks go to the processes round-robin. `main` must join the group. */
void run_threads(const struct rank *process, int threads, rank_main *main);

void job_await(const struct job *job, int count);
/* Whether the last error message names a rank of the job, with its pid and node. */
bool last_error_names(const struct job *job, int rank);
/* Returns the text that names the rank in an error message. It is valid until the next call. */
const char *job_rank_name(const struct job *job, int rank);

uint64_t number_from_environment(const char *name, int otherwise);

void *buffer_new(size_t bytes, bool shared);
void buffer_free(void *buffer, bool shared);

/* An allreduce of uint32 whose inputs differ by rank, element and `salt`, and whose sum is quick to check. */
void pattern_fill(uint32_t *data, size_t count, int rank, uint32_t salt);
bool pattern_is_of(const uint32_t *data, size_t count, int rank, uint32_t salt);
bool pattern_is_summed(const uint32_t *data, size_t count, int size, uint32_t salt);
/* Runs a blocking allreduce in place, or a non-blocking one that it waits for at once. Checks the result on
 * success. */
colld_status pattern_allreduce(colld_group *group, uint32_t *data, size_t count, uint32_t salt,
                               bool blocking);
