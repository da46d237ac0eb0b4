/* Jobs of two users. */
#include "tests/harness/users.h"

#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>

/* For the ranks that are about to be forked. */
static struct {
    enum user user;
    bool joins;
    rank_main *main;
} next;

uid_t user_id(enum user user)
{
    return geteuid() == 0 ? 60001 + user : geteuid();
}

void require_two_users(void)
{
    if (geteuid() != 0) {
        puts("it takes root to be two users");
        exit(77);
    }
}

static void run_as_user(struct rank *rank)
{
    const uid_t uid = user_id(next.user);
    if (uid != geteuid()) {
        CHECK(setgroups(0, NULL) == 0 && setgid(uid) == 0 && setuid(uid) == 0);
        /* Changing the uid reset both settings. The leak checker needs the second. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_DUMPABLE, 1);
    }
    if (next.joins)
        CHECK_OK(colld_join(rank->job->name, rank->rank, rank->size, &rank->group));
    next.main(rank);
}

struct job *job_start_as(enum user user, const char *layout, rank_main *main, const void *argument)
{
    next = (__typeof__(next)){user, true, main};
    return job_start_unjoined(layout, run_as_user, argument);
}

struct job *job_start_unjoined_as(enum user user, const char *layout, rank_main *main, const void *argument)
{
    next = (__typeof__(next)){user, false, main};
    return job_start_unjoined(layout, run_as_user, argument);
}
