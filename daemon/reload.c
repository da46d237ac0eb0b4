/* Reloads colld.conf. */
#include "daemon/reload.h"

#include <errno.h>

#include "daemon/config/error.h"
#include "daemon/config/file/diff.h"
#include "daemon/config/file/load.h"
#include "daemon/diagnosis/diagnosis.h"
#include "daemon/join/local_join.h"
#include "daemon/util/log.h"

static bool lists_self(const struct node_table *node_table, const struct config *config)
{
    for (uint32_t i = 0; i < config->node_count; i++)
        if (strcmp(config->nodes[i].name, node_table->self.name) == 0)
            return true;
    return !config->node_count;
}

static int revise(struct node_table *node_table, struct changes *applied, struct changes *deferred,
                  char error[CONFIG_ERROR_BYTES])
{
    CLEANUP(config_free) struct config *config = NULL;
    int r = config_load(node_table->config->path, &config, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < config->warning_count; i++)
        log_warning("%s", config->warnings[i]);

    r = config_prepare_reload(config, node_table->config, applied, deferred);
    if (r == 0 && !lists_self(node_table, config))
        return REFUSE(error, "%s no longer lists this one, %s", config->nodes_file ?: "nodes",
                      node_table->self.name);
    if (r == 0)
        r = node_table_update(node_table, &config);
    if (r == -ENOSPC)
        return REFUSE(error, "so many new nodes need a restart");
    return r < 0 ? refuse_for_memory(error) : 0;
}

static void apply(struct daemon *daemon)
{
    const struct config *config = daemon->runtime.node_table->config;

    log_suggest_level(config->log_level);
    accounts_set_limits(&daemon->runtime.accounts, config);
    peers_announce_node_table(daemon->runtime.peers);
    peers_preconnect(daemon->runtime.peers);
    local_joins_reconsider(&daemon->joins);
    diagnosis_watch_stalls(daemon->diagnosis);
}

static const char *path_of(const struct daemon *daemon)
{
    return daemon->runtime.node_table->config->path ?: CONFIG_DEFAULT_PATH;
}

static int reload(struct daemon *daemon, struct changes *applied, struct changes *deferred,
                  char error[CONFIG_ERROR_BYTES])
{
    const int r = daemon->tuner.tune_leader ? REFUSE(error, "a tune is running here")
                                            : revise(daemon->runtime.node_table, applied, deferred, error);
    if (r < 0) {
        log_error("keeping the old settings: %s", error);
        return r;
    }

    apply(daemon);
    log_info("reloaded %s", path_of(daemon));
    for (size_t i = 0; i < deferred->count; i++)
        log_warning("the change of %s needs a restart", deferred->names[i]);
    return 0;
}

void reload_on_signal(struct daemon *daemon)
{
    struct changes applied, deferred;
    reload(daemon, &applied, &deferred, (char[CONFIG_ERROR_BYTES]){0});
}

void reload_answer(struct daemon *daemon, struct client *client, const Pb__Request *request)
{
    struct changes applied, deferred;
    char error[CONFIG_ERROR_BYTES];

    if (!client_may_see(client, geteuid()))
        return client_refuse(client, request->id, PB__STATUS__DENIED,
                             "only root, the admin_group or the daemon's own user may reload");
    if (reload(daemon, &applied, &deferred, error) < 0)
        return client_refuse(client, request->id, PB__STATUS__ABORTED, "the old settings stay: %s", error);

    Pb__Reloaded reloaded = PB__RELOADED__INIT;
    reloaded.file = (char *)path_of(daemon);
    reloaded.applied = applied.names;
    reloaded.n_applied = applied.count;
    reloaded.deferred = deferred.names;
    reloaded.n_deferred = deferred.count;

    client_reply(client, request->id, REPLY(RELOAD, .reload = &reloaded), -1);
}
