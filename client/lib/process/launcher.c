/* Reads the job name, rank and size from the launcher's environment variables. */
#include "client/lib/process/launcher.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/quantity.h"

struct launcher {
    const char *name;
    const char *rank, *size, *local_size;
    const char *job[4]; /* together they tell jobs apart; the first must be set */
};

/* Rank and size always come from the same launcher. Slurm is last, because the others may run inside it. */
static const struct launcher launchers[] = {
    {"colld", "COLLD_RANK", "COLLD_SIZE", NULL, {NULL}},
    {"torch",
     "RANK",
     "WORLD_SIZE",
     "LOCAL_WORLD_SIZE",
     {"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"}},
    {"ompi",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE"}},
    {"pmi", "PMI_RANK", "PMI_SIZE", NULL, {NULL}},
    {"slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", NULL, {"SLURM_STEP_ID", "SLURM_JOB_ID"}},
};

static const struct launcher *const own = &launchers[0], *const slurm = &launchers[LENGTH(launchers) - 1];

static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static colld_status read_number(const char *name, int *number)
{
    const char *text = variable(name);
    long value;
    if (!text)
        return fail(COLLD_ERR_ARGUMENT, "%s is not set", name);
    if (parse_integer(text, 0, INT_MAX, &value) < 0)
        return fail(COLLD_ERR_ARGUMENT, "%s is \"%s\", not a number from 0 up", name, text);
    *number = (int)value;
    return COLLD_OK;
}

static void append(struct launch *launch, const char *work)
{
    const size_t length = strlen(launch->name);
    if (work)
        snprintf(launch->name + length, sizeof(launch->name) - length, "%s%s", length ? ":" : "", work);
}

/* srun also sets PMI's variables, and then the Slurm step identifies the job. Under Hydra, the step's
 * tasks are Hydra's proxies instead. */
static bool is_slurm_task(const struct launcher *launcher)
{
    const char *rank = variable(slurm->rank), *size = variable(slurm->size);
    return launcher != own && rank && size && strcmp(rank, variable(launcher->rank)) == 0 &&
           strcmp(size, variable(launcher->size)) == 0;
}

static colld_status name_job(const struct launcher *launcher, struct launch *launch)
{
    launch->name[0] = '\0';
    append(launch, variable("COLLD_JOB"));
    if (launch->name[0])
        return COLLD_OK;

    if (!launcher->job[0] && is_slurm_task(launcher))
        launcher = slurm;
    if (!variable(launcher->job[0]))
        return fail(
            COLLD_ERR_ARGUMENT,
            "%s gives the rank, but nothing names the job: set COLLD_JOB to the same name for all its ranks",
            launcher->rank);

    append(launch, launcher->name);
    for (size_t i = 0; i < LENGTH(launcher->job); i++)
        append(launch, variable(launcher->job[i]));

    /* Launchers on different hosts may give their one-node jobs the same identity. */
    const char *local_size = variable(launcher->local_size);
    char host[HOST_NAME_MAX + 1];
    if (local_size && strcmp(local_size, variable(launcher->size)) == 0 &&
        gethostname(host, sizeof(host)) == 0)
        append(launch, host);
    return COLLD_OK;
}

/* If only one of COLLD_RANK and COLLD_SIZE is set, that is an error to report. A lone variable of another
 * launcher, such as RANK, may be unrelated. */
static bool is_present(const struct launcher *launcher)
{
    const bool rank = variable(launcher->rank), size = variable(launcher->size);
    return launcher == own ? rank || size : rank && size;
}

colld_status launch_read(struct launch *launch)
{
    for (const struct launcher *launcher = launchers; launcher <= slurm; launcher++) {
        if (!is_present(launcher))
            continue;
        colld_status status = read_number(launcher->rank, &launch->rank);
        if (status == COLLD_OK)
            status = read_number(launcher->size, &launch->size);
        return status == COLLD_OK ? name_job(launcher, launch) : status;
    }
    return fail(
        COLLD_ERR_ARGUMENT,
        "no launcher has given this process a rank: start it with \"collctl run\", mpirun, torchrun or "
        "srun, or set COLLD_JOB, COLLD_RANK and COLLD_SIZE");
}
