/* Real rank processes for a test. */
#include "tests/harness/job.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

static _Thread_local int own_rank = -1;

void rank_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "rank %d: %s:%d: not so: %s\n  last error: %s\n", own_rank, file, line, condition,
            colld_last_error());
    _exit(1);
}

bool last_error_has(const char *format, ...)
{
    char part[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(part, sizeof(part), format, arguments);
    va_end(arguments);
    return strstr(colld_last_error(), part);
}

const char *job_rank_name(const struct job *job, int rank)
{
    static _Thread_local char name[96];
    snprintf(name, sizeof(name), "rank %d (pid %d on %s)", rank, abs((pid_t)job->pids[rank]),
             cluster.nodes[job->nodes[rank]].name);
    return name;
}

bool last_error_names(const struct job *job, int rank)
{
    return last_error_has("%s", job_rank_name(job, rank));
}

static int node_of(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static void run_rank(struct rank rank, rank_main *main, bool joined)
{
    own_rank = rank.rank;
    rank.job->pids[rank.rank] = getpid();
    setenv("COLLD_SOCKET", cluster.nodes[rank.job->nodes[rank.rank]].socket, 1);
    if (joined) {
        CHECK_OK(colld_join(rank.job->name, rank.rank, rank.size, &rank.group));
        CHECK(colld_rank(rank.group) == rank.rank && colld_size(rank.group) == rank.size);
    }
    main(&rank);
    colld_leave(rank.group);
    exit(0);
}

static struct job *start(const char *layout, rank_main *main, const void *argument, bool joined)
{
    static int jobs;
    struct job *job = mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(job, MAP_FAILED);
    job->number = ++jobs;
    snprintf(job->name, sizeof(job->name), "job%d", job->number);
    job->size = (int)strlen(layout);
    for (int rank = 0; rank < job->size; rank++)
        job->nodes[rank] = node_of(layout[rank]);

    for (int rank = 0; rank < job->size; rank++) {
        const pid_t pid = child_fork();
        if (pid == 0)
            run_rank((struct rank){job, rank, job->size, NULL, argument}, main, joined);
        job->pids[rank] = pid;
    }
    return job;
}

struct job *job_start(const char *layout, rank_main *main, const void *argument)
{
    return start(layout, main, argument, true);
}

struct job *job_start_unjoined(const char *layout, rank_main *main, const void *argument)
{
    return start(layout, main, argument, false);
}

/* The pid of a rank that has ended is kept, negated. */
void job_kill_rank(struct job *job, int rank)
{
    kill(job->pids[rank], SIGKILL);
    assert_int_equal(child_wait(job->pids[rank]), SIGKILL);
    job->pids[rank] = -job->pids[rank];
}

void job_finish_rank(struct job *job, int rank)
{
    const int status = child_wait(job->pids[rank]);
    if (status != 0)
        fail_msg("rank %d of %d ended with wait status %#x", rank, job->size, status);
    job->pids[rank] = -job->pids[rank];
}

void job_finish(struct job *job)
{
    for (int rank = 0; rank < job->size; rank++)
        if (job->pids[rank] > 0)
            job_finish_rank(job, rank);
    munmap(job, sizeof(*job));
}

void run_job_with(const char *layouts, struct cluster_options options, rank_main *main, const void *argument)
{
    char copy[256], *rest = copy;
    snprintf(copy, sizeof(copy), "%s", layouts);
    options.nodes = 0;
    for (const char *digit = layouts; *digit; digit++)
        options.nodes = MAX(options.nodes, *digit == ' ' ? 0 : node_of(*digit) + 1);

    cluster_start(options);
    for (const char *layout; (layout = strsep(&rest, " "));) {
        fprintf(stderr, "layout %s, lending %s\n", layout, options.no_lending ? "off" : "on");
        job_finish(job_start(layout, main, argument));
    }
    cluster_stop();
}

void run_job(const char *layouts, bool lending, rank_main *main, const void *argument)
{
    run_job_with(layouts, (struct cluster_options){.no_lending = !lending}, main, argument);
}

void run_jobs_with(const char *layouts, const char *config, rank_main *main, const void *argument)
{
    for (int off = 0; off < 2; off++)
        run_job_with(layouts, (struct cluster_options){.no_lending = off, .config = config}, main, argument);
}

void run_jobs(const char *layouts, rank_main *main, const void *argument)
{
    run_jobs_with(layouts, NULL, main, argument);
}

void jobs_at_once(const char *layouts, rank_main *main, const void *argument)
{
    char copy[256], *rest = copy;
    struct job *jobs[sizeof(copy)];
    size_t count = 0;

    snprintf(copy, sizeof(copy), "%s", layouts);
    while (rest)
        jobs[count++] = job_start(strsep(&rest, " "), main, argument);
    for (size_t i = 0; i < count; i++)
        job_finish(jobs[i]);
}

struct thread {
    pthread_t id;
    struct rank rank;
    rank_main *main;
};

static void *run_thread(void *context)
{
    struct thread *thread = context;
    own_rank = thread->rank.rank;
    thread->main(&thread->rank);
    colld_leave(thread->rank.group);
    return NULL;
}

void run_threads(const struct rank *process, int threads, rank_main *main)
{
    CLEANUP(free) struct thread *each = buffer_new((size_t)threads * sizeof(*each), false);
    for (int i = 0; i < threads; i++) {
        each[i] = (struct thread){.rank = *process, .main = main};
        each[i].rank.rank += i * process->size;
        each[i].rank.size *= threads;
        CHECK(pthread_create(&each[i].id, NULL, run_thread, &each[i]) == 0);
    }
    for (int i = 0; i < threads; i++)
        pthread_join(each[i].id, NULL);
}

void job_await(const struct job *job, int count)
{
    EVENTUALLY(job->count >= count);
}

uint64_t number_from_environment(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : (uint64_t)otherwise;
}

void *buffer_new(size_t bytes, bool shared)
{
    void *buffer = shared ? colld_alloc(bytes) : malloc(MAX(bytes, 1));
    CHECK(buffer);
    return buffer;
}

void buffer_free(void *buffer, bool shared)
{
    (shared ? colld_free : free)(buffer);
}

static uint32_t pattern(size_t index, uint32_t salt)
{
    return ((uint32_t)index + salt) * 2654435761U;
}

/* These loops are most of a large test's time, and sanitizing them would find nothing. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined", "thread")))

UNCHECKED void pattern_fill(uint32_t *data, size_t count, int rank, uint32_t salt)
{
    const uint32_t first = pattern(0, salt) * (uint32_t)(rank + 1),
                   step = pattern(1, 0) * (uint32_t)(rank + 1);
    for (size_t i = 0; i < count; i++)
        data[i] = first + (uint32_t)i * step;
}

UNCHECKED bool pattern_is_of(const uint32_t *data, size_t count, int rank, uint32_t salt)
{
    const uint32_t weight = (uint32_t)(rank + 1);
    const uint32_t first = pattern(0, salt) * weight, step = pattern(1, 0) * weight;
    uint32_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong |= data[i] ^ (first + (uint32_t)i * step);
    return !wrong;
}

bool pattern_is_summed(const uint32_t *data, size_t count, int size, uint32_t salt)
{
    return pattern_is_of(data, count, size * (size + 1) / 2 - 1, salt);
}

colld_status pattern_allreduce(colld_group *group, uint32_t *data, size_t count, uint32_t salt, bool blocking)
{
    colld_request *request = NULL;
    pattern_fill(data, count, colld_rank(group), salt);
    colld_status status = colld_allreduce(group, COLLD_IN_PLACE, data, count, COLLD_UINT32, COLLD_SUM,
                                          blocking ? NULL : &request);
    if (status == COLLD_OK && !blocking)
        status = colld_wait(request, -1);
    CHECK(status != COLLD_OK || pattern_is_summed(data, count, colld_size(group), salt));
    return status;
}
