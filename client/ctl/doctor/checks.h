/* The checks of collctl doctor. */
#pragma once

#include "client/ctl/common/nodes.h"
#include "client/ctl/doctor/chart.h"

/* Of a running daemon. */
void check_limits(struct chart *chart, const Pb__Checkup *checkup);
void check_devices(struct chart *chart, const Pb__Checkup *checkup);
void check_peers(struct chart *chart, const struct nodes *nodes);

/* Whose settings to check. Any of the strings may be NULL, for colld's default. */
struct patient {
    const char *config, *name, *user;
    const Pb__DaemonInfo *running; /* NULL if no daemon answers */
};

/* The file, the key and the firewall; and without a daemon, the devices. */
void check_settings(struct chart *chart, const struct patient *patient);

/* Parts of that. `rules` are those that colld would have loaded. */
void check_key(struct chart *chart, const char *path);
void check_firewall(struct chart *chart, const char *rules, const char *data_ports);
