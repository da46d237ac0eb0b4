/* The daemon's settings, read from colld.conf. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>

#include "proto/base/base.h"
#include "proto/socket/channel.h"
#include "tuning.pb-c.h"

#define CONFIG_DEFAULT_PATH "/etc/colld/colld.conf"
#define CONFIG_ERROR_BYTES 512
#define RAILS_MAX 4
#define NODES_MAX 16384
#define NODE_NAME_BYTES 128 /* with the terminator */
#define RULE_NAME_BYTES 64 /* likewise, and for the name of a user */
#define USERS_MAX 4096 /* with a section of their own */

struct node {
    char *name; /* what peers and messages call it: the host, with ":port" unless that is the cluster's */
    char *host; /* a host name in lower case, or an address */
    uint16_t port;
};

enum pinning {
    PIN_NO,
    PIN_AUTO,
    PIN_LISTED,
};

/* The value of `memory` that stands for "auto". */
#define MEMORY_AUTO 0

/* What one user may have on one node. */
struct user_limits {
    uint64_t memory; /* bytes of regions, shared segments and the buffers of calls under way */
    uint32_t groups, connections, regions;
    uint32_t calls_in_flight; /* for each rank in each group, at most CALLS_IN_FLIGHT */
    uint32_t weight; /* of its share of the network; 1 or more */
};

struct user {
    char name[RULE_NAME_BYTES]; /* as the file has it */
    uid_t uid;
    struct user_limits user_limits;
};

struct config {
    char *path; /* as it was given; NULL for the default */
    char **warnings; /* for the log, about lines that may not mean what they say; each has file and line */
    size_t warning_count;

    /* [daemon] */
    uint32_t workers;
    enum pinning pin;
    int pin_cpus[WORKERS_MAX]; /* for PIN_LISTED, one for each worker */
    bool lending;
    gid_t admin_group; /* (gid_t)-1 for none */
    char *admin_group_name; /* as the file has it; NULL for none */
    int64_t stall_report; /* nanoseconds; 0 for never */
    int64_t drain_timeout; /* nanoseconds */
    int log_level; /* a priority of syslog's */

    /* [cluster]; with no nodes, the daemon opens no network port */
    struct node *nodes;
    uint32_t node_count;
    uint16_t port;
    uint16_t data_port_low, data_port_high; /* both 0 for "any" */
    char devices[RAILS_MAX][IF_NAMESIZE];
    uint32_t device_count; /* 0 for the one that has this node's address */
    char *key_file;
    int64_t peer_timeout; /* nanoseconds */
    bool preconnect;
    int64_t idle_timeout; /* nanoseconds; 0 for never */

    /* [tuning], and each [rule NAME] */
    Pb__Tuning tuning;

    /* [limits], and each [user NAME]. Read them with config_user_limits, which works out "auto". */
    struct user_limits limits;
    struct user *users;
    uint32_t user_count;

    /* [metrics] */
    char metrics_host[INET6_ADDRSTRLEN]; /* numeric, without brackets; "::" is every address, IPv4's too */
    uint16_t metrics_port; /* 0 for off */
};

/* Accepts NULL. */
void config_free(struct config *config);
DEFINE_CLEANUP(struct config *, config_free)

/* From [limits], and the user's own section if there is one. */
struct user_limits config_user_limits(const struct config *config, uid_t user);

/* Returns the [user] section for this uid, or NULL if there is none. */
const struct user *config_find_user(const struct config *config, uid_t uid);
