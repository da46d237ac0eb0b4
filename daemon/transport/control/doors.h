/* The service links: one ordered way to each peer, over whichever device works.
 *
 * A daemon has a door at its own address and, if it has several rails, at the same port on each of them. A
 * peer that has once been connected knows them all, dials them all when it has no way, and takes the first
 * that opens. The two directions of a pair may differ. */
#pragma once

#include "daemon/transport/host/device.h"
#include "daemon/transport/links/links.h"
#include "proto/base/clock.h"

#define DOORS_MAX (RAILS_MAX + 1)
/* An unanswered dial says nothing of the network later than this after it began, since TCP backs off. */
#define DIAL_COVERS_MAX (1250 * MILLISECOND)

struct doors;

/* Any of these but `received` may be called from inside a function below. */
struct doors_owner {
    void *context;
    void (*received)(void *context, uint32_t node, const struct packet *packet);
    void (*connected)(void *context, uint32_t node, uint64_t roll);
    /* Parcels that were sent before `until` may have been lost, or no door opened for them. */
    void (*lost)(void *context, uint32_t node, const char *why, int64_t until);
    /* For being idle. */
    void (*closed)(void *context, uint32_t node, bool redialling);
    bool (*needs)(void *context, uint32_t node);
};

int doors_new(const struct roll *roll, const struct devices *devices, struct event_base *base,
              const struct doors_owner *owner, struct doors **out);
void doors_free(struct doors *doors);

/* As for links. */
bool doors_progress(struct doors *doors);
bool doors_arm(struct doors *doors);

void doors_reach(struct doors *doors, uint32_t node);
/* Begins anew a dial that has gone unanswered for `age` or longer. Parcels that wait for it are kept. */
void doors_redial(struct doors *doors, uint32_t node, int64_t age);
void doors_send(struct doors *doors, uint32_t node, struct parcel *parcel);
/* Closes every link to the node, which is then lost. */
void doors_shut(struct doors *doors, uint32_t node, const char *why);

/* The addresses of this node's doors, and of a peer's. */
const Pb__Doors *doors_message(const struct doors *doors);
void doors_learn(struct doors *doors, uint32_t node, const Pb__Doors *message);
