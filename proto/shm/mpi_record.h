/* The record of an MPI process: shared memory in which the shim notes what the process does inside MPI.
 *
 * It has the blocking call that each thread is in, and for each communicator the collectives that MPI runs.
 * Only the process writes to it, and it never waits for the daemon. The daemon trusts nothing in it.
 * docs/internals/diagnosis.md says how it is used.
 *
 * Consecutive calls on a communicator that have the same signature form a run. A communicator's latest run is
 * in its entry, and finished runs go to a ring. So a loop that repeats one call only advances a counter. */
#pragma once

#include <stdalign.h>

#include "proto/shm/call_site.h"
#include "proto/shm/signature.h"

#define RECORD_VERSION 1
#define RECORD_THREADS 32
#define RECORD_COMMS 1024
#define RECORD_RUNS 32768
#define RECORD_RECENT_CALLS 32

#define JOB_NAME_BYTES 80 /* these three count the terminator */
#define COMM_SUFFIX_BYTES 48
#define COMM_LABEL_BYTES 128

/* In offload mode, a communicator's record is named after its colld group, with this appended. */
#define RECORD_NAME_SUFFIX "/mpi"

/* Each row has the name, and whether a rank can return only once every rank has made the call. */
/* clang-format off */
#define MPI_FUNCTIONS(ROW) \
    ROW(Send, false) ROW(Ssend, false) ROW(Rsend, false) ROW(Recv, false) ROW(Probe, false) ROW(Mprobe, false) \
    ROW(Mrecv, false) ROW(Sendrecv, false) ROW(Sendrecv_replace, false) \
    ROW(Wait, false) ROW(Waitall, false) ROW(Waitany, false) ROW(Waitsome, false) \
    ROW(Win_fence, false) ROW(Comm_create_group, false) ROW(Comm_create_from_group, false) \
    ROW(Comm_dup, true) ROW(Comm_dup_with_info, true) ROW(Comm_idup, false) ROW(Comm_create, false) \
    ROW(Comm_split, true) ROW(Comm_split_type, true) ROW(Intercomm_create, false) ROW(Intercomm_merge, true) \
    ROW(Cart_create, true) ROW(Cart_sub, false) ROW(Graph_create, true) ROW(Dist_graph_create, true) \
    ROW(Dist_graph_create_adjacent, true) ROW(Finalize, true) \
    ROW(Neighbor_allgather, false) ROW(Neighbor_allgatherv, false) ROW(Neighbor_alltoall, false) \
    ROW(Neighbor_alltoallv, false) ROW(Neighbor_alltoallw, false)

/* The first values are those of enum collective. A recorded signature has one of these as its collective. */
enum mpi_function {
    FUNCTION_NONE = COLLECTIVE_COUNT,
#define FUNCTION_ENUMERATOR(Name, synchronizes) FUNCTION_##Name,
    MPI_FUNCTIONS(FUNCTION_ENUMERATOR)
#undef FUNCTION_ENUMERATOR
    FUNCTION_COUNT,
};
/* clang-format on */

/* Returns a collective's name, or one such as "MPI_Recv". Accepts any number. */
const char *mpi_function_name(unsigned function);

/* Returns the second column of MPI_FUNCTIONS. Accepts any number. */
bool mpi_function_synchronizes(unsigned function);

/* In MPI, a call matches only calls of the same form. */
enum call_form {
    FORM_BLOCKING,
    FORM_NON_BLOCKING,
    FORM_PERSISTENT, /* only its initialization is recorded */
};

/* A recorded signature has no fault. That field holds its form. */
static inline enum call_form signature_form(const struct signature *signature)
{
    return (enum call_form)signature->fault;
}

/* Returns a word such as "blocking". Accepts any number. */
const char *call_form_name(unsigned form);

/* In place of a rank or a tag. */
#define RECORD_ANY (-1)
#define RECORD_NONE (-2)

/* One thread of the process. */
struct recorded_thread {
    alignas(64) _Atomic uint32_t function; /* the blocking call that it is in, or FUNCTION_NONE; set last */
    uint32_t is_collective; /* that is the last call on `handle` */
    uint64_t handle; /* the call's MPI_Comm */
    _Atomic int64_t since; /* when it entered its last blocking call, by clock_coarse */
    struct recorded_peer {
        int32_t rank, tag;
    } peers[SIDES]; /* whom it sends its input to, and whom it receives its output from */
    struct call_site site;
};

struct recorded_run {
    uint64_t comm; /* its id */
    uint64_t first, last; /* call numbers, from 1 */
    struct signature signature;
    uint32_t size; /* of the communicator */
};

struct recorded_comm {
    alignas(64) _Atomic uint32_t edits; /* a seqlock for all but the atomic fields and `recent` */
    uint32_t rank, size; /* an intercommunicator numbers its two groups one after the other */
    uint32_t remote_start; /* the number of the remote group's rank 0, or 0 in an intracommunicator */
    uint32_t is_inter;
    uint64_t id; /* the same on all its ranks; 0 if the entry is free */
    uint64_t handle;
    int64_t created;

    uint64_t run_start;
    struct signature signature; /* of the calls from `run_start` on */
    _Atomic uint64_t calls;
    _Atomic uint64_t bytes, time_inside; /* of all those calls; the time is by clock_coarse */
    struct recorded_call {
        struct signature signature;
        int64_t time;
    } recent[RECORD_RECENT_CALLS];

    char suffix[COMM_SUFFIX_BYTES]; /* follows the job's name in its own */
    char label[COMM_LABEL_BYTES]; /* from MPI_Comm_set_name */
};

struct mpi_record {
    /* The process has requests that may go on while it is in another call. */
    alignas(64) _Atomic long open_requests;
    _Atomic uint32_t has_untracked_requests;

    alignas(64) _Atomic uint32_t has_ended;
    _Atomic uint32_t thread_count, comm_count; /* entries that have ever been used */
    _Atomic uint64_t freed_calls, freed_bytes, freed_time_inside; /* totals of freed communicators */
    _Atomic uint64_t run_count; /* run n is valid while this is above n, and below n + RECORD_RUNS */

    struct recorded_thread threads[RECORD_THREADS];
    struct recorded_comm comms[RECORD_COMMS];
    struct recorded_run runs[RECORD_RUNS];
};

/* Mixes `value` into a hash. The result is the same on every machine. */
static inline uint64_t record_hash(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 32;
}

/* Mixes a text into a hash. */
static inline uint64_t record_hash_text(uint64_t hash, const char *text)
{
    while (*text)
        hash = record_hash(hash, (uint8_t)*text++);
    return hash;
}

/* Returns the id of a communicator whose rank 0 is `leader` in MPI_COMM_WORLD. It is never 0. */
static inline uint64_t record_comm_id(uint64_t origin, int leader)
{
    return record_hash(origin, (uint64_t)leader) | 1;
}

/* Returns the origin of a job's MPI_COMM_WORLD. */
static inline uint64_t record_world_origin(const char *job_name)
{
    return record_hash_text(0, job_name);
}

/* Returns all of a signature but its count, as one number. */
static inline uint64_t signature_pack(const struct signature *signature)
{
    return (uint64_t)(uint32_t)signature->root << 32 | (uint32_t)signature->fault << 24 |
           (uint32_t)signature->collective << 16 | (uint32_t)signature->type << 8 | signature->op;
}

/* The inverse of signature_pack. */
static inline struct signature signature_unpack(uint64_t count, uint64_t packed)
{
    return (struct signature){
        count,           (int32_t)(packed >> 32), (uint8_t)(packed >> 16), (uint8_t)(packed >> 8),
        (uint8_t)packed, (uint8_t)(packed >> 24)};
}

/* Mixes `calls` calls with this signature into a hash. */
static inline uint64_t record_hash_calls(uint64_t hash, const struct signature *signature, uint64_t calls)
{
    return record_hash(record_hash(record_hash(hash, signature->count), signature_pack(signature)), calls);
}
