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

static colld_group *world;

/* A communicator's ranks, as ranks of MPI_COMM_WORLD. */
struct ranks {
    int own, size;
    int first;
    uint64_t hash;
};

/* Returns false if some process was spawned or connected. It may have no shim, so it cannot even be asked. */
static bool find_ranks(MPI_Comm comm, struct ranks *ranks)
{
    MPI_Group own, all;
    bool foreign = false;

    PMPI_Comm_rank(comm, &ranks->own);
    PMPI_Comm_size(comm, &ranks->size);
    PMPI_Comm_group(comm, &own);
    PMPI_Comm_group(MPI_COMM_WORLD, &all);
    for (int rank = ranks->size, in_world; rank-- > 0 && comm != MPI_COMM_WORLD;) {
        PMPI_Group_translate_ranks(own, 1, &rank, all, &in_world);
        foreign |= in_world == MPI_UNDEFINED;
        ranks->first = in_world;
        ranks->hash = ranks->hash * 1000003 + (unsigned)in_world + 1;
    }
    PMPI_Group_free(&all);
    PMPI_Group_free(&own);
    return !foreign;
}

/* The ranks combine these with an MPI_MAX allreduce. */
enum entry {
    OBJECTION, /* 0 for none; the rank with the largest says why */
    SERIAL, /* for a new group */
    SPARE, /* the serial of a rank's spare group, or -1 */
    NEGATED_SPARE,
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

/* Returns COLLD_OK if this rank can try to join. Leaves `why` unset if there is nothing new to report. */
static colld_status check_readiness(enum readiness readiness, const char **why)
{
    if (readiness != READY) {
        *why = readiness == OUT_OF_MEMORY ? "memory ran out" : NULL;
        return COLLD_ERR_SYSTEM;
    }
    if (clock_now() < full_until)
        return COLLD_ERR_LIMIT;

    const colld_status status = colld_probe();
    *why = colld_last_error();
    return status;
}

void formation_suffix(struct group_identity identity, char suffix[GROUP_SUFFIX_BYTES])
{
    snprintf(suffix, GROUP_SUFFIX_BYTES, "/%d.%" PRId64, identity.first, identity.serial);
}

/* The job's spare groups count against the user's limits. So a refused join is tried again until they must
 * all have gone. */
static colld_status join_subgroup(const struct ranks *ranks, int64_t serial, colld_group **group)
{
    char name[sizeof(job.name) + GROUP_SUFFIX_BYTES];
    formation_suffix((struct group_identity){.first = ranks->first, .serial = serial},
                     stpcpy(name, job.name));

    for (const int64_t until = clock_now() + 2 * SPARE_TIME;; usleep(2000)) {
        const colld_status status =
            colld_join_subgroup(world, ranks->first, name, ranks->own, ranks->size, JOIN_TIMEOUT_MS, group);
        if (status != COLLD_ERR_LIMIT || clock_now() > until)
            return status;
        spare_groups_clear();
    }
}

static colld_group *join_new(MPI_Comm comm, const struct ranks *ranks, int64_t serial)
{
    colld_group *group = NULL;
    const colld_status status =
        world ? join_subgroup(ranks, serial, &group)
              : colld_join_within(job.name, ranks->own, ranks->size, JOIN_TIMEOUT_MS, &group);

    full_until = status == COLLD_ERR_LIMIT ? clock_now() + BACKOFF_AFTER_LIMIT : 0;
    if (all_agree(comm, ranks->own, status, colld_last_error(), (int64_t[ENTRIES]){0}))
        return group;
    colld_leave(group);
    return NULL;
}

/* The hash only finds a candidate. A group is the right one if every rank has it, at its own rank. */
static struct formed_group take_spare(const struct ranks *ranks)
{
    struct formed_group spare = spare_groups_take(ranks->hash);
    if (spare.group && (colld_rank(spare.group) != ranks->own || colld_size(spare.group) != ranks->size ||
                        spare.identity.first != ranks->first))
        colld_leave(TAKE(spare.group));
    return spare;
}

static struct formed_group join(MPI_Comm comm, const struct ranks *ranks, enum readiness readiness)
{
    static _Atomic int64_t serial;
    const struct formed_group spare = take_spare(ranks);
    const int64_t spare_serial = spare.group ? spare.identity.serial : -1;
    int64_t entries[ENTRIES] = {
        [SERIAL] = ranks->own == 0 ? serial++ : 0, [SPARE] = spare_serial, [NEGATED_SPARE] = -spare_serial};

    const char *why = NULL;
    const colld_status status = check_readiness(readiness, &why);
    const bool ready = all_agree(comm, ranks->own, status, why, entries);
    if (ready && spare.group && entries[SPARE] == -entries[NEGATED_SPARE])
        return spare;

    colld_leave(spare.group);
    return (struct formed_group){ready ? join_new(comm, ranks, entries[SERIAL]) : NULL,
                                 {ranks->hash, ranks->first, entries[SERIAL]}};
}

struct formed_group formation_join(MPI_Comm comm, enum readiness readiness)
{
    struct ranks ranks = {0};
    if (!find_ranks(comm, &ranks))
        return (struct formed_group){0};

    const bool outer = job_enter();
    const struct formed_group formed = join(comm, &ranks, readiness);
    job_exit(outer);
    if (formed.group)
        colld_set_early_return(formed.group, true);
    if (!job.is_running)
        world = formed.group;
    return formed;
}

void formation_leave(struct formed_group formed, bool reusable)
{
    if (reusable)
        spare_groups_add(formed);
    else
        colld_leave(formed.group);
    full_until = 0;
}
