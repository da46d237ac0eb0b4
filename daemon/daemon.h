/* The daemon's parts, as its main thread sees them. */
#pragma once

#include <event2/event.h>

#include "daemon/clients/account.h"
#include "daemon/control/survey.h"
#include "daemon/crew.h"

struct daemon {
    struct roll *roll;
    struct event_base *base;
    struct devices devices;
    struct peers *peers;
    struct crew crew;
    struct survey survey;
    struct listener *listener;
    struct diagnosis *diagnosis;
    struct books *books;
    struct exporter *exporter; /* only with a metrics port */
    struct store *store; /* these four only under a service manager */
    struct shelf *shelf;
    struct pulse *pulse;
    struct handover *handover; /* once it has been told to stop */
    int64_t started;
    bool stopping;

    struct accounts accounts;
    struct client *clients, *deferred; /* lists */
    uint64_t turn; /* of the loop */
    struct lobby *lobbies; /* joins that wait on this node, by user and name */
    struct gathering *gatherings; /* joins whose home this is, likewise */
    struct group *groups, *groups_by_handle; /* the first by generation */
    struct endings *endings; /* of the latest groups */
    struct coach *coach; /* of the tune that a client of this node has asked for */
    struct recruit *recruit; /* this node's part in a tune, whoever asked */
    struct drill *drills; /* a list of those whose threads have not been joined */
    uint64_t last_ticket;
    uint32_t last_handle;
};

/* Serves until SIGTERM or SIGINT. `socket_path` may be NULL. Logs a failure. */
int daemon_run(struct roll *roll, const char *socket_path);
