/* A data thread's loop: it polls while there is work, and sleeps soon after there is none. */
#include "daemon/engine/engine.h"

#include <assert.h>
#include <errno.h>
#include <utlist.h>

#include "daemon/engine/crash.h"
#include "daemon/engine/state.h"
#include "daemon/util/async_close.h"
#include "proto/socket/channel.h"

/* How often a polling thread checks its work queue and doorbells. It uses the shorter interval while some
 * groups are asleep and one has recently had to wait for a check. Idle groups do not shorten it. */
#define WORKQUEUE_INTERVAL (100 * MICROSECOND)
#define DOORBELL_INTERVAL (10 * MICROSECOND)
#define RECENT_TIME (10 * MILLISECOND)
/* Reading the thread's CPU time is a system call. */
#define CPU_SAMPLE_INTERVAL (2 * MILLISECOND)

static void doorbell_free(struct engine *engine, struct doorbell *doorbell);

struct runner *engine_find(const struct engine *engine, uint32_t handle)
{
    struct runner *runner;
    HASH_FIND(by_handle, engine->by_handle, &handle, sizeof(handle), runner);
    return runner;
}

void engine_wake(struct runner *runner)
{
    runner->idle_since = 0;
    if (runner->awake)
        return;
    runner->awake = true;
    runner->engine->awake_count++;
    DL_APPEND(runner->engine->awake, runner);
    shm_set_daemon_sleep_seq(runner->shm, 0);
}

static void fall_asleep(struct runner *runner)
{
    assert(runner->awake);
    runner->awake = false;
    runner->round = 0;
    runner->engine->awake_count--;
    DL_DELETE(runner->engine->awake, runner);
}

static void reset_stopped(struct engine *engine)
{
    struct runner *runner, *next;
    DL_FOREACH_SAFE2(engine->stopping_runners, runner, next, next_stopping) {
        if (!runner_stop(runner))
            continue;
        DL_DELETE2(engine->stopping_runners, runner, prev_stopping, next_stopping);
        runner->prev_stopping = NULL;
        crash_suspect(runner);
        report_stopped(runner, runner_reset(runner, runner->next_epoch));
        crash_suspect(NULL);
    }
}

static void remove_stopped(struct engine *engine)
{
    struct runner *runner, *next;
    DL_FOREACH_SAFE2(engine->removing, runner, next, next_removing) {
        if (!runner_stop(runner))
            continue;
        if (runner->awake)
            fall_asleep(runner);
        DL_DELETE2(engine->removing, runner, prev_removing, next_removing);
        /* NOLINTBEGIN(clang-analyzer-core.NullDereference): every runner is in both tables */
        HASH_DELETE(by_handle, engine->by_handle, runner);
        HASH_DELETE(by_generation, engine->by_generation, runner);
        /* NOLINTEND(clang-analyzer-core.NullDereference) */
        runner_detach(runner);
        workqueue_post(engine->outbox, report_removed, &runner->handle, sizeof(runner->handle));
    }
}

static bool advance(struct runner *runner)
{
    crash_suspect(runner);
    const bool moved = runner_progress(runner);
    crash_suspect(NULL);
    return moved;
}

static void stop_polling(struct runner *runner)
{
    runner->sleep_seq = runner->sleep_seq % UINT32_MAX + 1;
    shm_set_daemon_sleep_seq(runner->shm, runner->sleep_seq);
    fall_asleep(runner);
    runner_idle(runner);
    if (advance(runner))
        engine_wake(runner);
    else if (runner->net.halt && runner_oldest_call(runner) < runner->broken_from)
        report_halt(runner);
}

/* While the ranks wait, polling takes nothing from them, and waking an idle core would delay them. */
static bool has_polled_enough(const struct runner *runner, int64_t now)
{
    const struct engine *engine = runner->engine;
    const int64_t idle = now - runner->idle_since;

    if (runner_is_awaited(runner))
        return idle >= OWN_CORE_YIELD_TIME + runner->round || !yield_pays(&engine->ranks_wait, now);
    return idle >= POLL_TIME + runner->round || !yield_pays(&engine->ranks_compute, now);
}

static bool take_turn(struct runner *runner, int64_t now)
{
    const bool moved = advance(runner);
    if (!runner->is_end_reported && runner_has_finished(runner))
        report_finished(runner);

    if (moved) {
        runner->idle_since = 0;
        const bool skipped_lent_calls = runner_oldest_call(runner) > runner->completed + 1;
        runner->round = skipped_lent_calls ? 0 : MIN(local_round_time(&runner->members.call), ROUND_MAX);
        return true;
    } else if (!runner->idle_since) {
        runner->idle_since = now;
    } else if (has_polled_enough(runner, now)) {
        stop_polling(runner);
    }
    return false;
}

static bool take_turns(struct engine *engine, int64_t now)
{
    bool moved = false;
    struct runner *runner, *next;
    DL_FOREACH_SAFE(engine->awake, runner, next)
        moved |= take_turn(runner, now);
    return moved;
}

/* What the groups that are awake wait for. */
struct poll_hint {
    bool packets; /* polling the network is a system call, so skip it while all groups wait for members */
    bool ranks_wait, only_packets;
    int64_t round;
};

static struct poll_hint poll_hint_of(const struct engine *engine)
{
    struct poll_hint hint = {.packets = !engine->awake, .ranks_wait = engine->awake, .only_packets = true};
    const struct runner *runner;
    DL_FOREACH(engine->awake, runner) {
        hint.packets |= runner->state != RUNNER_AWAITING || runner_awaits_peers(runner);
        hint.ranks_wait &= runner_is_awaited(runner);
        hint.only_packets &= runner_awaits_only_peers(runner);
        hint.round = MIN(hint.round + runner->round, ROUND_MAX);
    }
    return hint;
}

static int64_t check_interval(const struct engine *engine, int64_t now)
{
    const bool some_asleep = engine->awake_count < HASH_CNT(by_handle, engine->by_handle);
    return some_asleep && now - engine->kept_waiting < RECENT_TIME ? DOORBELL_INTERVAL : WORKQUEUE_INTERVAL;
}

/* The thread may be waiting for a rank that runs on this same core. */
static void pause_polling(struct engine *engine, const struct poll_hint *hint, int64_t now)
{
    struct waiter *waiter = hint->ranks_wait ? &engine->ranks_wait : &engine->ranks_compute;

    if (!(hint->ranks_wait && hint->only_packets && busy_poll_continue(waiter, now)) &&
        yield_pays(waiter, now))
        yield_core(waiter, now, hint->round);
}

/* The groups that are awake share the time since the last sample, which is right on average. */
static void sample_cpu_time(const struct engine *engine, int64_t *charged)
{
    const int64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct runner *runner;

    DL_FOREACH(engine->awake, runner)
        runner->cpu_time += (used - *charged) / engine->awake_count;
    *charged = used;
}

static void *engine_run(void *context)
{
    struct engine *engine = context;
    int64_t last_check = 0, last_sample = 0, charged = clock_read(CLOCK_THREAD_CPUTIME_ID);

    crash_watch_thread(engine_worker_message(engine)->index);
    while (!engine->stopping) {
        const int64_t now = clock_now();
        bool moved = take_turns(engine, now);

        const struct poll_hint hint = poll_hint_of(engine);
        const bool check = now - last_check >= check_interval(engine, now);
        if (check || hint.packets)
            moved |= rails_progress(engine->rails);
        if (engine->awake && now - last_sample >= CPU_SAMPLE_INTERVAL) {
            sample_cpu_time(engine, &charged);
            last_sample = now;
        }
        reset_stopped(engine);
        remove_stopped(engine);

        if (moved)
            busy_poll_end(&engine->ranks_wait);
        if (!moved && !engine->awake && rails_arm(engine->rails)) {
            event_base_loop(engine->base, EVLOOP_ONCE);
            last_check = clock_now();
        } else if (check) {
            event_base_loop(engine->base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
            last_check = clock_now();
        } else if (!moved) {
            pause_polling(engine, &hint, now);
        }
    }
    return NULL;
}

static void on_packet(void *context, struct link *from, const struct packet_header *header,
                      const struct packet *packet)
{
    const struct engine *engine = context;
    struct runner *runner;
    HASH_FIND(by_generation, engine->by_generation, &header->generation, sizeof(header->generation), runner);
    if (runner) {
        crash_suspect(runner);
        runner_receive(runner, from, header, packet);
        crash_suspect(NULL);
        engine_wake(runner);
    }
}

static void on_beat(void *context)
{
    const struct engine *engine = context;
    for (struct runner *runner = engine->by_handle; runner; runner = runner->by_handle.next) {
        const uint32_t unreached = runner_monitor_routes(runner);
        if (unreached != NODE_NONE)
            report_unreached(runner, unreached);
    }
}

static void stop(void *engine, UNUSED void *arg)
{
    ((struct engine *)engine)->stopping = true;
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;

    if (engine->started) {
        workqueue_post(engine->inbox, stop, NULL, 0);
        pthread_join(engine->thread, NULL);
    }
    engine->pool.ending = true;
    for (struct runner *runner = engine->by_handle; runner; runner = runner->by_handle.next)
        runner_detach(runner);
    HASH_CLEAR(by_handle, engine->by_handle);
    HASH_CLEAR(by_generation, engine->by_generation);
    rails_free(engine->rails);
    staging_buffer_pool_forget(&engine->pool);
    while (engine->doorbells)
        doorbell_free(engine, engine->doorbells);
    workqueue_free(engine->inbox);
    workqueue_free(engine->outbox);
    if (engine->base)
        event_base_free(engine->base);
    free(engine);
}
DEFINE_CLEANUP(struct engine *, engine_free)

static int start_thread(struct engine *engine, const struct engine_place *where)
{
    const size_t bytes = CPU_ALLOC_SIZE(where->cpu + 1);
    CLEANUP(free) cpu_set_t *cpus = calloc(1, bytes + 1);
    pthread_attr_t attributes;
    char name[16];
    if (!cpus)
        return -ENOMEM;

    pthread_attr_init(&attributes);
    if (where->cpu >= 0) {
        CPU_SET_S(where->cpu, bytes, cpus);
        pthread_attr_setaffinity_np(&attributes, bytes, cpus);
    }
    const int r = -pthread_create(&engine->thread, &attributes, engine_run, engine);
    pthread_attr_destroy(&attributes);
    if (r < 0)
        return r;

    engine->started = true;
    snprintf(name, sizeof(name), "colld-data%u", where->index);
    pthread_setname_np(engine->thread, name);
    return 0;
}

int engine_new(const struct node_table *node_table, const struct engine_place *where,
               struct event_base *main_base, const struct engine_owner *owner, struct engine **out)
{
    CLEANUP(engine_free) struct engine *engine = calloc(1, sizeof(*engine));
    if (!engine)
        return -ENOMEM;
    engine->owner = *owner;
    engine->base = event_base_new();

    int r = engine->base ? workqueue_new(engine->base, engine, &engine->inbox) : -ENOMEM;
    if (r == 0)
        r = workqueue_new(main_base, &engine->owner, &engine->outbox);
    if (r == 0)
        r = rails_new(
            node_table, where->devices, where->ports, where->index, engine->base,
            &(struct rails_owner){engine, on_packet, report_link_failure, report_link_change, on_beat},
            &engine->rails);
    if (r == 0)
        r = staging_buffer_pool_open(&engine->pool, engine->base, rails_message(engine->rails)->n_rdma_rails);
    if (r == 0)
        r = start_thread(engine, where);
    if (r == 0)
        *out = TAKE(engine);
    return r;
}

const Pb__Worker *engine_worker_message(const struct engine *engine)
{
    return rails_message(engine->rails);
}

static void close_passed_fd(UNUSED void *context, int fd)
{
    async_close(fd);
}

/* A client can name any group here, but that only makes the thread poll the group's shared segment. */
static void on_ring(int fd, UNUSED short what, void *context)
{
    const struct doorbell *doorbell = context;
    uint32_t handles[64];

    const ssize_t got = socket_receive(fd, handles, sizeof(handles), close_passed_fd, NULL);
    if (got == 0 || (got < 0 && got != -EAGAIN))
        event_del(doorbell->event);
    for (ssize_t i = 0; i < got / (ssize_t)sizeof(*handles); i++) {
        struct runner *runner = engine_find(doorbell->engine, handles[i]);
        if (runner) {
            runner->shm->shared->heartbeat++;
            if (doorbell->engine->awake && !runner->awake)
                doorbell->engine->kept_waiting = clock_now();
            engine_wake(runner);
        }
    }
}

static void doorbell_free(struct engine *engine, struct doorbell *doorbell)
{
    DL_DELETE(engine->doorbells, doorbell);
    if (doorbell->event)
        event_free(doorbell->event);
    shutdown(doorbell->fd, SHUT_RDWR);
    async_close(doorbell->fd);
    free(doorbell);
}

static void open_doorbell(void *context, void *arg)
{
    struct engine *engine = context;
    struct doorbell *doorbell = *(struct doorbell **)arg;

    DL_APPEND(engine->doorbells, doorbell);
    doorbell->event = event_new(engine->base, doorbell->fd, EV_READ | EV_PERSIST, on_ring, doorbell);
    /* If the doorbell cannot be watched, shut it down, so that the client sees the daemon as gone. */
    if (!doorbell->event || event_add(doorbell->event, NULL) < 0)
        shutdown(doorbell->fd, SHUT_RDWR);
}

struct doorbell *engine_open_doorbell(struct engine *engine, int fd)
{
    struct doorbell *doorbell = malloc(sizeof(*doorbell));
    if (!doorbell) {
        close(fd);
        return NULL;
    }
    *doorbell = (struct doorbell){.engine = engine, .fd = fd};
    workqueue_post(engine->inbox, open_doorbell, &doorbell, sizeof(doorbell));
    return doorbell;
}

static void close_doorbell(void *engine, void *arg)
{
    doorbell_free(engine, *(struct doorbell **)arg);
}

void engine_close_doorbell(struct doorbell *doorbell)
{
    workqueue_post(doorbell->engine->inbox, close_doorbell, &doorbell, sizeof(doorbell));
}
