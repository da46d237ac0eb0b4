/* The shim's state for each MPI communicator. It is cached on the communicator as an attribute, and is
 * released when MPI frees the communicator. */
#pragma once

#include <mpi.h>

#include "client/mpi/base/report.h"
#include "client/mpi/offload/backlog.h"
#include "client/mpi/offload/spare_groups.h"
#include "colld.h"
#include "proto/base/base.h"

struct communicator {
    enum offload_choice choice; /* the rest is only for CHOICE_OFFLOADED */
    colld_group *group;
    struct group_identity identity;
    _Atomic bool has_failed; /* a call has failed, so the group is not reused */
    int rank, size;
    MPI_Comm _Atomic comm; /* errors are raised on this; MPI_COMM_WORLD after it is freed */
    _Atomic unsigned references; /* the attribute's, and one for each operation */
    struct communicator *prev, *next;
    size_t *table; /* room for counts and offsets on both sides */
    struct backlog backlog;
    uint64_t mpi_posts; /* non-blocking reductions that have fallen through */
};

/* Creates the attribute key and MPI_COMM_WORLD's group. Collective. Returns CHOICE_OFFLOADED, or the reason
 * why there is no group. */
enum offload_choice communicators_start(void);

/* Waits for the calls that have returned early, on every communicator. Raises their errors, and returns the
 * first. */
int communicators_flush(void);

/* Leaves every remaining group. Called during MPI_Finalize. */
void communicators_end(void);

/* Returns the communicator's state, never NULL, without taking a reference. If it has no group yet, as
 * after MPI_Comm_idup, a `blocking` call creates one collectively. */
struct communicator *communicator_find(MPI_Comm comm, bool blocking);

/* Returns state with a group of its own, and one reference, for an intracommunicator of `size`. It is not
 * attached to `comm`. Collective. Returns NULL on every rank if the group is not wanted by one, or cannot be
 * formed. */
struct communicator *communicator_new_private(MPI_Comm comm, int size, bool is_wanted);

/* Returns the error of a call that had returned early, if one has failed, or else `code`. Call it once a
 * later call has been carried out, and has ended with `code`. */
int communicator_first_error(struct communicator *communicator, int code);

/* Drops a reference. The last one frees the state, and leaves the group or keeps it as a spare. */
void communicator_put(struct communicator *communicator);

/* Calls MPI's `destructor` on the communicator, and returns its code, or the error of a call that had
 * returned early. The group stays usable by attribute callbacks until the destructor returns. */
int communicator_destroy(MPI_Comm *comm, int (*destructor)(MPI_Comm *));
