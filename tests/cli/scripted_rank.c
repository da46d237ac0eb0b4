/* A rank for the tests of diagnosis: joins, takes the steps that its arguments name, and leaves. */
#include <colld.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static colld_group *group, *second;
static float data[2 << 20];

static colld_status allreduce(const char *count)
{
    return colld_allreduce(group, data, data, strtoul(count, NULL, 10), COLLD_FLOAT32, COLLD_SUM, NULL);
}

static colld_status bcast(const char *root)
{
    return colld_bcast(group, data, 3, COLLD_INT64, (int)strtol(root, NULL, 10), NULL);
}

static colld_status barrier(const char *unused)
{
    (void)unused;
    return colld_barrier(group, NULL);
}

static colld_status send_to(const char *peer)
{
    return colld_send(group, data, 3, COLLD_FLOAT32, (int)strtol(peer, NULL, 10), 7, NULL);
}

static colld_status receive_from(const char *peer)
{
    return colld_recv(group, data, 3, COLLD_FLOAT32, (int)strtol(peer, NULL, 10), 7, NULL);
}

static colld_status shrink(const char *unused)
{
    (void)unused;
    colld_group *survivors;
    const colld_status status = colld_shrink(group, &survivors);
    if (status == COLLD_OK) {
        colld_leave(group);
        group = survivors;
    }
    return status;
}

static colld_status err(const char *unused)
{
    (void)unused;
    return bcast("-1") == COLLD_OK ? COLLD_ERR_SYSTEM : COLLD_OK;
}

static colld_status delay(const char *milliseconds)
{
    usleep(1000 * strtoul(milliseconds, NULL, 10));
    return COLLD_OK;
}

static colld_status await(const char *file)
{
    while (access(file, F_OK) != 0)
        delay("10");
    return COLLD_OK;
}

/* Makes `count` calls as fast as possible. */
static colld_status burst(const char *count)
{
    colld_status status = COLLD_OK;
    for (long left = strtol(count, NULL, 10); left > 0 && status == COLLD_OK; left--)
        status = allreduce("2");
    return status;
}

/* Sleeps and makes a call, until a call fails. */
static colld_status repeat(const char *milliseconds)
{
    colld_status status = COLLD_OK;
    while (status == COLLD_OK)
        status = delay(milliseconds) ?: allreduce("1000");
    return status;
}

/* Like repeat, but with four calls in flight. */
static colld_status overlap(const char *milliseconds)
{
    for (;;) {
        colld_request *requests[4];
        colld_status status = delay(milliseconds);
        for (size_t i = 0; i < 4 && status == COLLD_OK; i++)
            status = colld_allreduce(group, data + 1000 * i, data + 1000 * i, 1000, COLLD_FLOAT32, COLLD_SUM,
                                     &requests[i]);
        for (size_t i = 0; i < 4 && status == COLLD_OK; i++)
            status = colld_wait(requests[i], -1);
        if (status != COLLD_OK)
            return status;
    }
}

/* Joins and leaves `count` groups of one rank. */
static colld_status churn(const char *count)
{
    colld_status status = COLLD_OK;
    for (long i = 0; i < strtol(count, NULL, 10) && status == COLLD_OK; i++) {
        char name[32];
        colld_group *own = NULL;
        snprintf(name, sizeof(name), "brief-%ld", i);
        status = colld_join(name, 0, 1, &own);
        colld_leave(own);
    }
    return status;
}

/* Joins a second group, with the ranks in reverse order. */
static colld_status join(const char *name)
{
    return colld_join(name, colld_size(group) - 1 - colld_rank(group), colld_size(group), &second);
}

static colld_status meet(const char *unused)
{
    (void)unused;
    return colld_barrier(second, NULL);
}

static void *await_and_meet(void *file)
{
    await(file);
    meet(NULL);
    return NULL;
}

/* Has another thread enter a barrier in the second group, once the file exists. */
static colld_status helper(const char *file)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, await_and_meet, (void *)file) == 0 ? COLLD_OK : COLLD_ERR_SYSTEM;
}

static const struct step {
    const char *name;
    colld_status (*take)(const char *value);
} steps[] = {
    {"allreduce", allreduce}, {"bcast", bcast},   {"barrier", barrier}, {"err", err},
    {"delay", delay},         {"await", await},   {"churn", churn},     {"shrink", shrink},
    {"burst", burst},         {"repeat", repeat}, {"overlap", overlap}, {"send", send_to},
    {"recv", receive_from},   {"join", join},     {"meet", meet},       {"helper", helper},
};

/* NAME or NAME=VALUE */
static colld_status take_step(char *text)
{
    const char *name = strsep(&text, "=");
    for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
        if (strcmp(name, steps[i].name) == 0)
            return steps[i].take(text);
    abort();
}

int main(int argc, char **argv)
{
    colld_status status = colld_join_env(&group);
    for (int i = 1; i < argc && status == COLLD_OK; i++)
        status = take_step(argv[i]);
    if (status != COLLD_OK)
        fprintf(stderr, "%s: %s\n", status == COLLD_ERR_ABORTED ? "aborted" : "failed", colld_last_error());
    colld_leave(group);
    return status != COLLD_OK;
}
