/* Starts and stops the shim, and holds its per-process state. */
#include "client/mpi/offload/job.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>

#include "client/mpi/base/datatype.h"
#include "client/mpi/base/family.h"
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/communicator.h"
#include "client/mpi/offload/presence.h"
#include "client/mpi/offload/traffic.h"
#include "proto/base/utf8.h"

struct job job;
_Thread_local bool job_has_thread;

static bool has_seen_init, is_required;

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

bool job_start_thread(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(thread, NULL, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void job_warn_no_group(const char *text)
{
    static atomic_bool has_warned;

    if (atomic_exchange(&has_warned, true))
        return;
    if (job.is_running)
        fprintf(stderr, "colld: warning: a communicator's collectives are left to MPI: %s\n", text);
    else if (is_required)
        fprintf(stderr, "colld: error: COLLD_REQUIRE is set, but %s\n", text);
    else
        fprintf(stderr, "colld: warning: this job's collectives are left to MPI: %s\n", text);
}

/* Rank 0's settings hold for all, since a launcher need not pass variables to other hosts. */
static void agree_on_settings(void)
{
    const char *chosen = getenv("COLLD_JOB");
    const char *stem = chosen && *chosen ? chosen : program_invocation_short_name;
    uint64_t id = 0;
    int required = is_set("COLLD_REQUIRE");

    if (getrandom(&id, 6, 0) < 0)
        id = (uint64_t)getpid();
    snprintf(job.name, sizeof(job.name), "%.*s@%012llx", utf8_prefix(stem, sizeof(job.name) - 16), stem,
             (unsigned long long)id);
    REAL(Bcast)(job.name, sizeof(job.name), MPI_CHAR, 0, job.comm);
    REAL(Allreduce)(MPI_IN_PLACE, &required, 1, MPI_INT, MPI_MAX, job.comm);
    is_required = required;
    if (job.rank == 0 && is_set("COLLD_REPORT"))
        report_enable();
}

static int end(UNUSED MPI_Comm comm, UNUSED int key, UNUSED void *value, UNUSED void *context)
{
    job.is_running = job.offloads = false;
    report_print();
    communicators_end();
    colld_set_idle(NULL, NULL);
    return REAL(Comm_free)(&job.comm);
}

/* MPI_Finalize begins by deleting MPI_COMM_SELF's attributes, the oldest last. So the shim ends after the
 * program's own callbacks, which may call collectives, and in whichever language MPI_Finalize is called. */
static void arrange_end(void)
{
    int key;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}

static int start(int code)
{
    if (code != MPI_SUCCESS || job.is_running)
        return code;

    PMPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    job.comm = presence_copy_world();
    PMPI_Comm_set_errhandler(job.comm, MPI_ERRORS_RETURN);
    agree_on_settings();
    datatypes_init();
    colld_set_idle(traffic_poll, NULL);

    const enum offload_choice choice = communicators_start();
    if (choice == CHOICE_NO_GROUP && is_required) {
        PMPI_Finalize();
        exit(EXIT_FAILURE);
    }
    job.offloads = choice == CHOICE_OFFLOADED;
    job.is_running = true;
    arrange_end();
    return MPI_SUCCESS;
}

WRAP(Init, (int *argc, char ***argv), (argc, argv))
{
    family_check();
    has_seen_init = true;
    return start(REAL(Init)(argc, argv));
}

WRAP(Init_thread, (int *argc, char ***argv, int required, int *provided), (argc, argv, required, provided))
{
    family_check();
    has_seen_init = true;
    return start(REAL(Init_thread)(argc, argv, required, provided));
}

/* MPI ignores what an attribute's callback returns here, so errors that are due are collected first. */
WRAP(Finalize, (void), ())
{
    const int earlier = job.is_running ? communicators_flush() : MPI_SUCCESS;
    const int code = REAL(Finalize)();
    return earlier == MPI_SUCCESS ? code : earlier;
}

#define BYPASSED \
    "MPI was started without going through the shim: by MPI_Session_init, or through dlsym on MPI's own library"

void job_check_bypass(void)
{
    if (has_seen_init || !is_set("COLLD_REQUIRE"))
        return;
    fputs("colld: error: COLLD_REQUIRE is set, but " BYPASSED "\n", stderr);
    fflush(NULL);
    _exit(EXIT_FAILURE);
}

/* For a program that has never called the shim at all. */
__attribute__((destructor)) static void check_bypass_at_exit(void)
{
    int initialized = false;
    if (has_seen_init || !(is_set("COLLD_REPORT") || is_set("COLLD_REQUIRE")))
        return;

    PMPI_Initialized(&initialized);
    if (initialized) {
        job_check_bypass();
        fputs("colld: nothing was offloaded, because " BYPASSED "\n", stderr);
    }
}
