/* Runs the daemon's threads one at a time, on a simulated clock. */
#include "tests/fuzz/fibers.h"

#include <poll.h>
#include <sanitizer/common_interface_defs.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "proto/shm/group_shm.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/wrap.h"

#define FIBERS_MAX 128
#define STACK_BYTES (2 * MIB)
#define SETTLE_ROUNDS 48
#define JOIN_ROUNDS 1000
#define PASS_STEPS 3

#define EPOCH (1000 * SECOND)
#define CLOCK_TICK (10 * MICROSECOND) /* added each time the clock is read */
#define YIELD_TIME (50 * MICROSECOND)

struct stack {
    const void *base;
    size_t bytes;
};

struct fiber {
    enum {
        FIBER_FREE,
        FIBER_LIVE,
        FIBER_ENDED
    } state;
    bool detached;
    ucontext_t registers;
    struct stack stack;
    void *(*run)(void *);
    void *context;
};

static struct fiber fibers[FIBERS_MAX], target, *current = &target;
static size_t fiber_count;
static bool made_progress; /* in this round */
static int64_t now = EPOCH;

/* Every switch is to or from the target. ASan reports the target's stack bounds on a switch away from it. */
static void arrive(void *fake_stack)
{
    struct stack left;
    __sanitizer_finish_switch_fiber(fake_stack, &left.base, &left.bytes);
    if (current != &target)
        target.stack = left;
}

static void switch_to(struct fiber *next)
{
    struct fiber *self = current;
    void *fake_stack = NULL;

    current = next;
    __sanitizer_start_switch_fiber(&fake_stack, next->stack.base, next->stack.bytes);
    swapcontext(&self->registers, &next->registers);
    arrive(fake_stack);
}

/* Nothing is left on the stack for ASan to have marked. */
__attribute__((no_sanitize_address)) static void enter(void)
{
    arrive(NULL);
    current->run(current->context);
    current->state = FIBER_ENDED;
    made_progress = true;
    current = &target;
    __sanitizer_start_switch_fiber(NULL, target.stack.base, target.stack.bytes);
    setcontext(&target.registers);
}

pthread_t fiber_start(void *(*run)(void *), void *context)
{
    size_t index = 0;
    while (index < fiber_count && fibers[index].state != FIBER_FREE)
        index++;
    REQUIRE(index < FIBERS_MAX);
    fiber_count = MAX(fiber_count, index + 1);

    static uint8_t stacks[FIBERS_MAX][STACK_BYTES];
    struct fiber *fiber = &fibers[index];
    *fiber = (struct fiber){FIBER_LIVE, .stack = {stacks[index], STACK_BYTES}, run, context};
    getcontext(&fiber->registers);
    fiber->registers.uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = STACK_BYTES};
    makecontext(&fiber->registers, enter, 0);
    /* Without this, ASan would forget the stack's red zones at each switch. */
    fiber->registers.uc_stack = (stack_t){0};
    made_progress = true;
    return index;
}

bool fiber_is_running(void)
{
    return current != &target;
}

static void end_turn(bool busy)
{
    made_progress |= busy;
    if (fiber_is_running())
        switch_to(&target);
}

void fiber_preempt(void)
{
    end_turn(true);
}

/* A timer that fires wakes no fiber until the next round, so one quiet round does not mean that all are
 * idle. */
void fibers_run(unsigned rounds)
{
    for (unsigned quiet = 0; rounds > 0 && quiet < 2; rounds--) {
        made_progress = false;
        for (struct fiber *fiber = fibers; fiber < fibers + fiber_count; fiber++) {
            if (fiber->state == FIBER_LIVE)
                switch_to(fiber);
            if (fiber->state == FIBER_ENDED && fiber->detached)
                fiber->state = FIBER_FREE;
        }
        quiet = made_progress ? 0 : quiet + 1;
    }
}

void fibers_settle(void)
{
    fibers_run(SETTLE_ROUNDS);
}

void fibers_pass(int64_t span)
{
    for (int step = 0; step < PASS_STEPS; step++) {
        now += span / PASS_STEPS;
        fibers_settle();
    }
}

void fiber_join(pthread_t fiber)
{
    for (unsigned rounds = 0; fibers[fiber].state != FIBER_ENDED; rounds++) {
        if (rounds == JOIN_ROUNDS)
            finding("a thread does not end");
        if (fiber_is_running())
            fiber_preempt();
        else
            fibers_run(1);
    }
    fibers[fiber].state = FIBER_FREE;
}

void fibers_reset(void)
{
    fibers_settle();
    for (size_t i = 0; i < fiber_count; i++)
        REQUIRE(fibers[i].state == FIBER_FREE);
    fiber_count = 0;
    now = EPOCH;
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *context)
{
    if (!fiber_is_running())
        return __real_pthread_create(thread, attributes, run, context);
    *thread = fiber_start(run, context);
    return 0;
}

WRAP(int, pthread_join, pthread_t thread, void **result)
{
    if (!fiber_is_running())
        return __real_pthread_join(thread, result);
    fiber_join(thread);
    return 0;
}

WRAP(int, pthread_detach, pthread_t thread)
{
    if (!fiber_is_running())
        return __real_pthread_detach(thread);
    fibers[thread].detached = true;
    return 0;
}

WRAP(int, pthread_setname_np, UNUSED pthread_t thread, UNUSED const char *name)
{
    return 0;
}

WRAP(int, sched_yield, void)
{
    now += fiber_is_running() ? YIELD_TIME : 0;
    fiber_preempt();
    return 0;
}

/* These three return early, as they might for a signal, and their callers wait again. */

WRAP(void, shm_sleep, UNUSED const struct group_shm *shm, UNUSED uint32_t ticket, UNUSED int64_t longest)
{
    end_turn(false);
}

WRAP(int, poll, struct pollfd *fds, nfds_t count, int timeout)
{
    if (timeout)
        end_turn(false);
    return __real_poll(fds, count, 0);
}

/* This function and the clock replace libc's, so that libevent uses them too. */
int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    end_turn(timeout == 0);
    const int ready = (int)syscall(SYS_epoll_pwait, epfd, events, maxevents, 0, NULL, 0);
    made_progress |= ready > 0;
    return ready;
}

/* libFuzzer keeps time by the real clock. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (clock_id == CLOCK_REALTIME)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    now += fiber_is_running() ? CLOCK_TICK : 0;
    *tp = (struct timespec){now / SECOND, now % SECOND};
    return 0;
}
