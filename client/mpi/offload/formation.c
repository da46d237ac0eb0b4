/* Creates the colld group for a communicator. */
#include "client/mpi/offload/formation.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/job.h"
#include "proto/base/clock.h"

/* The ranks have just synchronized in MPI. So a join that takes this long was refused on some node, or the
 * daemons are not in one cluster. */
#define JOIN_TIMEOUT_MS 10000

/* After a join hits a limit, retrying at once would only keep other nodes' ranks waiting. So joins are
 * skipped for this long, or until this process leaves a group. */
#define BACKOFF_AFTER_LIMIT (60 * SECOND)
static _Atomic int64_t full_until;

/* Processes that were spawned or connected may have no shim, so they cannot even be asked. */
static bool has_foreign_ranks(MPI_Comm comm)
{
    MPI_Group own, world, foreign;
    int count = 0;

    PMPI_Comm_group(comm, &own);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_difference(own, world, &foreign);
    PMPI_Group_size(foreign, &count);
    if (foreign != MPI_GROUP_EMPTY)
        PMPI_Group_free(&foreign);
    PMPI_Group_free(&world);
    PMPI_Group_free(&own);
    return count > 0;
}

/* The ranks combine these with an MPI_MAX allreduce. */
enum entry {
    OBJECTION, /* 0 for none; the rank with the largest says why */
    LEADER, /* rank 0's rank in the world */
    SERIAL, /* of the groups that rank 0 has led */
    ENTRIES,
};

static bool all_agree(MPI_Comm comm, int rank, colld_status status, const char *why, int64_t entries[ENTRIES])
{
    /* A timeout is more often the effect of another rank's failure than the cause. */
    const int64_t objection =
        status == COLLD_OK ? 0 : ((int64_t)1 << (status == COLLD_ERR_TIMEOUT ? 32 : 33)) - rank;

    entries[OBJECTION] = objection;
    REAL(Allreduce)(MPI_IN_PLACE, entries, ENTRIES, MPI_INT64_T, MPI_MAX, comm);
    if (objection && objection == entries[OBJECTION] && why) {
        char host[MPI_MAX_PROCESSOR_NAME], text[1024];
        PMPI_Get_processor_name(host, &(int){0});
        snprintf(text, sizeof(text), "for rank %d on %s, %s", job.rank, host, why);
        job_warn_no_group(text);
    }
    return !entries[OBJECTION];
}

/* Returns COLLD_OK if this rank can try to join. Leaves `why` unset if the reason was already reported. */
static colld_status check_readiness(bool able, const char **why)
{
    if (!able) {
        *why = "memory ran out";
        return COLLD_ERR_SYSTEM;
    }
    if (clock_now() < full_until)
        return COLLD_ERR_LIMIT;

    const colld_status status = colld_probe();
    *why = colld_last_error();
    return status;
}

static colld_group *join(MPI_Comm comm, bool able)
{
    static _Atomic int64_t serial;
    int rank, size;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &size);

    int64_t entries[ENTRIES] = {[LEADER] = rank == 0 ? job.rank : 0, [SERIAL] = rank == 0 ? serial++ : 0};
    const char *why = NULL;
    colld_status status = check_readiness(able, &why);
    if (!all_agree(comm, rank, status, why, entries))
        return NULL;

    char name[sizeof(job.name) + 48];
    colld_group *group = NULL;
    snprintf(name, sizeof(name), "%s/%" PRId64 ".%" PRId64, job.name, entries[LEADER], entries[SERIAL]);
    status = colld_join_within(comm == MPI_COMM_WORLD ? job.name : name, rank, size, JOIN_TIMEOUT_MS, &group);
    full_until = status == COLLD_ERR_LIMIT ? clock_now() + BACKOFF_AFTER_LIMIT : 0;
    if (all_agree(comm, rank, status, colld_last_error(), entries))
        return group;
    colld_leave(group);
    return NULL;
}

colld_group *formation_join(MPI_Comm comm, bool able)
{
    if (comm != MPI_COMM_WORLD && has_foreign_ranks(comm))
        return NULL;

    const bool outer = job_enter();
    colld_group *group = join(comm, able);
    job_exit(outer);
    return group;
}

void formation_leave(colld_group *group)
{
    colld_leave(group);
    full_until = 0;
}
