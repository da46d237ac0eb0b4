/* Starts and stops the shim, and holds its per-process state. */
#include "client/mpi/offload/job.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>

#include "client/mpi/base/datatype.h"
#include "client/mpi/base/family.h"
#include "client/mpi/base/mode.h"
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/communicator.h"
#include "client/mpi/offload/presence.h"
#include "client/mpi/offload/traffic.h"
#include "client/mpi/record/recording.h"
#include "client/mpi/record/reporter.h"
#include "proto/base/slurm.h"
#include "proto/base/threads.h"
#include "proto/base/utf8.h"
#include "proto/socket/channel.h"

struct job job;
_Thread_local bool job_has_thread;

static bool has_seen_init, is_required;
static char first_host[HOST_NAME_MAX + 1];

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

static bool wants_to_watch(void)
{
    const enum mode mode = mode_of_environment();
    if (mode == MODE_UNKNOWN && job.rank == 0)
        fprintf(stderr,
                "colld: warning: COLLD_MODE is \"%s\", not offload or watch; this job is only watched\n",
                getenv("COLLD_MODE"));
    return mode != MODE_OFFLOAD;
}

/* One rank's settings hold for all, since a launcher need not pass variables to other hosts. */
static void agree_on_settings(void)
{
    const char *chosen = getenv("COLLD_JOB");
    const char *stem = chosen && *chosen ? chosen : program_invocation_short_name;
    uint64_t id = 0;
    int wishes[] = {variable_is_set("COLLD_REQUIRE"), wants_to_watch()};

    if (getrandom(&id, 6, 0) < 0)
        id = (uint64_t)getpid();
    snprintf(job.name, sizeof(job.name), "%.*s@%012llx", utf8_prefix(stem, sizeof(job.name) - 16), stem,
             (unsigned long long)id);
    REAL(Bcast)(job.name, sizeof(job.name), MPI_CHAR, 0, job.comm);
    gethostname(first_host, sizeof(first_host));
    REAL(Bcast)(first_host, sizeof(first_host), MPI_CHAR, 0, job.comm);
    REAL(Allreduce)(MPI_IN_PLACE, wishes, LENGTH(wishes), MPI_INT, MPI_MAX, job.comm);
    is_required = wishes[0];
    job.watches = wishes[1];
    if (job.rank == 0 && variable_is_set("COLLD_REPORT"))
        report_enable();
}

/* A short job would be gone before the daemons could report its mismatch. Only such a job waits for them. */
static void end_watching(void)
{
    uint64_t sums[] = {comms_checksum(), reporter_has_reported() || !comms_are_complete()};
    REAL(Allreduce)(MPI_IN_PLACE, sums, LENGTH(sums), MPI_UINT64_T, MPI_SUM, job.comm);
    if (sums[0] && !sums[1])
        reporter_await_report();
}

static int end(UNUSED MPI_Comm comm, UNUSED int key, UNUSED void *value, UNUSED void *context)
{
    job.is_running = job.offloads = false;
    report_print();
    recording_add_function(FUNCTION_Finalize, MPI_COMM_WORLD, true);
    if (job.watches)
        end_watching();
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

/* `threads` is how many the process had before MPI started. */
static void start_recording(uint32_t threads)
{
    const int fd = activity_share_record();
    const uint32_t threads_now = threads_count((uint32_t)getpid());
    int size, level;

    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    PMPI_Query_thread(&level);
    comms_start(job.name, job.watches, level < MPI_THREAD_MULTIPLE);
    reporter_start(fd, &(Pb__Recording){PB_BASE(recording), .version = RECORD_VERSION, .job = job.name,
                                        .first_host = first_host, .slurm_job = slurm_job_id(),
                                        .rank = (uint32_t)job.rank, .size = (uint32_t)size,
                                        .watches = job.watches, .is_serial = level < MPI_THREAD_MULTIPLE,
                                        .helper_threads = threads_now - MIN(threads, threads_now) + 1});
}

/* Watch mode needs no daemon, unless one is required. */
static bool all_reach_daemons(void)
{
    int reaches = colld_probe() == COLLD_OK;
    if (!reaches)
        job_warn_no_group(colld_last_error());
    REAL(Allreduce)(MPI_IN_PLACE, &reaches, 1, MPI_INT, MPI_MIN, job.comm);
    return reaches;
}

static enum offload_choice start_mode(void)
{
    if (job.watches)
        return is_required && !all_reach_daemons() ? CHOICE_NO_GROUP : CHOICE_WATCHED;
    colld_set_idle(traffic_poll, NULL);
    return communicators_start();
}

static int start(uint32_t threads, int code)
{
    if (code != MPI_SUCCESS || job.is_running)
        return code;

    PMPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    job.comm = presence_copy_world();
    PMPI_Comm_set_errhandler(job.comm, MPI_ERRORS_RETURN);
    agree_on_settings();
    datatypes_init();
    start_recording(threads);

    const enum offload_choice choice = start_mode();
    if (choice == CHOICE_NO_GROUP && is_required) {
        PMPI_Finalize();
        exit(EXIT_FAILURE);
    }
    job.offloads = choice == CHOICE_OFFLOADED;
    job.is_running = true;
    arrange_end();
    return MPI_SUCCESS;
}

/* Returns how many threads the process has. */
static uint32_t prepare(void)
{
    family_check();
    has_seen_init = true;
    return threads_count((uint32_t)getpid());
}

WRAP(Init, (int *argc, char ***argv), (argc, argv))
{
    const uint32_t threads = prepare();
    return start(threads, REAL(Init)(argc, argv));
}

WRAP(Init_thread, (int *argc, char ***argv, int required, int *provided), (argc, argv, required, provided))
{
    const uint32_t threads = prepare();
    return start(threads, REAL(Init_thread)(argc, argv, required, provided));
}

/* MPI ignores what an attribute's callback returns here, so errors that are due are collected first. */
WRAP(Finalize, (void), ())
{
    const int earlier = job.is_running ? communicators_flush() : MPI_SUCCESS;
    const int code = REAL(Finalize)();
    record->has_ended = true;
    return earlier == MPI_SUCCESS ? code : earlier;
}

#define BYPASSED \
    "MPI was started without going through the shim: by MPI_Session_init, or through dlsym on MPI's own library"

void job_check_bypass(void)
{
    if (has_seen_init || !variable_is_set("COLLD_REQUIRE"))
        return;
    fputs("colld: error: COLLD_REQUIRE is set, but " BYPASSED "\n", stderr);
    fflush(NULL);
    _exit(EXIT_FAILURE);
}

/* For a program that has never called the shim at all. */
__attribute__((destructor)) static void check_bypass_at_exit(void)
{
    int initialized = false;
    if (has_seen_init || !(variable_is_set("COLLD_REPORT") || variable_is_set("COLLD_REQUIRE")))
        return;

    PMPI_Initialized(&initialized);
    if (initialized) {
        job_check_bypass();
        fputs("colld: nothing was offloaded, because " BYPASSED "\n", stderr);
    }
}
