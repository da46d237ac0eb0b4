/* The checks of "collctl doctor". Each adds what it finds to `results`. */
#pragma once

#include "client/ctl/common/nodes.h"
#include "client/ctl/doctor/results.h"

/* Checks a running daemon's limits on files and locked memory, and how close users are to their own
 * limits. */
void check_limits(struct results *results, const Pb__Health *health);

/* Checks that a running daemon's network devices are up. */
void check_devices(struct results *results, const Pb__Health *health);

/* Checks the RDMA ports, and whether the open data links use them. */
void check_rdma(struct results *results, const Pb__Health *health, const Pb__PeerList *peers);

/* Checks each peer's reachability, node list, versions and round-trip time. */
void check_peers(struct results *results, const struct nodes *nodes);

/* Reports the nodes that hold the cluster key and have called, but that the daemon does not list. */
void check_unlisted_callers(struct results *results, const Pb__Health *health);

/* Reports a running daemon's dead rails, and how often its groups have had to resume. */
void check_recovery(struct results *results, const Pb__Health *health);

/* Checks that a running daemon's executable is still the one that is installed. */
void check_executable(struct results *results, const Pb__Health *health);

/* Reports the settings on disk that a running daemon has not applied. Accepts NULL for `pending`. */
void check_pending_changes(struct results *results, const Pb__PendingChanges *pending);

/* The daemon whose settings are checked. A NULL string means colld's default. */
struct target {
    const char *config, *name, *user;
    const Pb__DaemonInfo *running; /* NULL if no daemon answers */
};

/* Checks the configuration file, the key and the firewall. If no daemon is running, also checks the
 * devices. Returns false if it has reported the file as invalid. */
bool check_settings(struct results *results, const struct target *target);

/* Checks that the key file is valid, and closed to other users. */
void check_key(struct results *results, const char *path);

/* Compares the loaded nftables table with `rules`, the output of "colld --firewall". */
void check_firewall(struct results *results, const char *rules, const char *data_ports);
