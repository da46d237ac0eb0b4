/* The daemon's settings, read from colld.conf. A config is read-only once it is in use; a reload makes a
 * new one. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>

#include "proto/base/base.h"
#include "proto/socket/channel.h"
#include "tuning.pb-c.h"

#define CONFIG_DEFAULT_PATH "/etc/colld/colld.conf"
#define CONFIG_ERROR_BYTES 512
#define DEVICES_MAX 4
#define NODES_MAX 16384
#define NODE_NAME_BYTES 128 /* including the terminator */
#define RULE_NAME_BYTES 64 /* including the terminator; also bounds a user's name */
#define USERS_MAX 4096 /* the most [user NAME] sections */

struct node {
    char *name; /* the host, plus ":port" if that is not the cluster's port; used by peers and in messages */
    char *host; /* a host name in lower case, or an address */
    uint16_t port;
};

enum pinning {
    PIN_NO,
    PIN_AUTO,
    PIN_LISTED,
};

enum rdma_mode {
    RDMA_AUTO,
    RDMA_YES,
    RDMA_NO,
};

/* The keys of [tuning] that may be "auto". */
enum auto_figure {
    AUTO_LATENCY = 1,
    AUTO_OVERHEAD = 2,
    AUTO_BANDWIDTH = 4,
    AUTO_RENDEZVOUS_BANDWIDTH = 8,
};

/* The value of `memory` that stands for "auto". */
#define MEMORY_AUTO 0

/* One user's resource limits on one node. */
struct user_limits {
    uint64_t memory; /* bytes of regions, shared segments and the buffers of calls under way */
    uint32_t groups, connections, regions;
    uint32_t calls_in_flight; /* for each rank in each group, at most CALLS_IN_FLIGHT */
    uint32_t weight; /* the user's relative share of the network; 1 or more */
};

struct user {
    char name[RULE_NAME_BYTES]; /* as written in the file */
    uid_t uid;
    struct user_limits limits;
};

struct config {
    char *path; /* as it was given; NULL for the default */
    char **warnings; /* about lines that may not mean what was intended; each gives file and line */
    size_t warning_count;

    /* [daemon] */
    uint32_t workers;
    enum pinning pin;
    int pin_cpus[WORKERS_MAX]; /* for PIN_LISTED, one for each worker */
    bool lending;
    gid_t admin_group; /* (gid_t)-1 for none */
    char *admin_group_name; /* as written in the file; NULL for none */
    int64_t stall_report; /* nanoseconds; 0 for never */
    int log_level; /* a syslog priority */

    /* [cluster]; with no nodes, the daemon opens no network port */
    struct node *nodes;
    uint32_t node_count;
    char *nodes_file; /* the absolute path that `nodes` was read from, or NULL */
    uint16_t port;
    uint16_t data_port_low, data_port_high; /* both 0 for "any" */
    char devices[DEVICES_MAX][IF_NAMESIZE];
    uint32_t device_count; /* 0 means use the device that has this node's address */
    enum rdma_mode rdma;
    char *key_file;
    int64_t peer_timeout; /* nanoseconds */
    bool preconnect;
    int64_t idle_timeout; /* nanoseconds; 0 for never */

    /* [tuning], and each [rule NAME] */
    Pb__Tuning tuning; /* a figure that is "auto" has its value for TCP; see daemon/runtime/tuning.h */
    unsigned auto_figures;

    /* [limits], and each [user NAME]. Read them with config_user_limits, which resolves "auto". */
    struct user_limits limits;
    struct user *users;
    uint32_t user_count;

    /* [metrics] */
    char metrics_host[INET6_ADDRSTRLEN]; /* numeric, without brackets; "::" is every address, IPv4's too */
    uint16_t metrics_port; /* 0 for off */
};

/* Frees the config and everything it owns. Accepts NULL. */
void config_free(struct config *config);
DEFINE_CLEANUP(struct config *, config_free)

/* Returns the user's limits: those of [limits], overridden by the user's own section. "auto" is resolved. */
struct user_limits config_user_limits(const struct config *config, uid_t user);

/* Returns the [user] section for this uid, or NULL if there is none. */
const struct user *config_find_user(const struct config *config, uid_t uid);
