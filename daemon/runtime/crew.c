/* The daemon's data threads, as the main thread sees them. */
#include "daemon/runtime/crew.h"

#include "daemon/runtime/placement.h"

int crew_start(struct crew *crew, const struct roll *roll, const struct devices *devices,
               struct event_base *base, const struct engine_owner *owner)
{
    int cpus[WORKERS_MAX];
    int r = placement_choose(roll->config, devices->count ? devices->each[0].name : NULL, cpus);

    while (r == 0 && crew->count < roll->config->workers) {
        const struct engine_place where = {crew->count, cpus[crew->count], devices};
        r = engine_new(roll, &where, base, owner, &crew->engines[crew->count]);
        crew->count += r == 0;
    }
    return r;
}

void crew_stop(struct crew *crew)
{
    while (crew->count)
        engine_free(crew->engines[--crew->count]);
}

uint32_t crew_least_loaded(const struct crew *crew)
{
    uint32_t least = 0;
    for (uint32_t worker = 1; worker < crew->count; worker++)
        if (crew->loads[worker] < crew->loads[least])
            least = worker;
    return least;
}

void crew_drop_node(const struct crew *crew, uint32_t node)
{
    for (uint32_t worker = 0; worker < crew->count; worker++)
        engine_drop_node(crew->engines[worker], node);
}

void crew_introduce(const struct crew *crew, const struct roll *roll, struct peers *peers, uint32_t node)
{
    Pb__Worker *each[WORKERS_MAX];
    Pb__Workers workers = PB__WORKERS__INIT;
    workers.incarnation = roll->incarnation;
    for (workers.workers = each; workers.n_workers < crew->count; workers.n_workers++)
        each[workers.n_workers] = (Pb__Worker *)engine_message(crew->engines[workers.n_workers]);

    peers_send(peers, node, NOTICE(WORKERS, .workers = &workers));
}

void crew_preconnect(const struct crew *crew, uint32_t node, const Pb__Workers *workers)
{
    for (uint32_t own = 0; own < crew->count; own++)
        for (size_t i = 0; i < MIN(workers->n_workers, WORKERS_MAX); i++)
            engine_preconnect(crew->engines[own], node, workers->incarnation, workers->workers[i]);
}
