/* The daemon's settings. */
#include "daemon/config/config.h"

#include "daemon/config/nodes.h"

static void rules_free(Pb__Tuning *tuning)
{
    for (size_t i = 0; i < tuning->n_rules; i++) {
        free(tuning->rules[i]->name);
        free(tuning->rules[i]);
    }
    free(tuning->rules);
}

void config_free(struct config *config)
{
    if (!config)
        return;

    nodes_free(config);
    free(config->nodes_file);
    free(config->path);
    for (size_t i = 0; i < config->warning_count; i++)
        free(config->warnings[i]);
    free(config->warnings);
    free(config->key_file);
    free(config->admin_group_name);
    free(config->users);
    rules_free(&config->tuning);
    free(config);
}

const struct user *config_find_user(const struct config *config, uid_t uid)
{
    for (uint32_t i = 0; i < config->user_count; i++)
        if (config->users[i].uid == uid)
            return &config->users[i];
    return NULL;
}

struct user_limits config_user_limits(const struct config *config, uid_t user)
{
    const struct user *own = config_find_user(config, user);
    struct user_limits limits = own ? own->limits : config->limits;

    /* Twice the physical memory, because the limit counts mapped bytes and most are never touched. */
    if (limits.memory == MEMORY_AUTO)
        limits.memory = 2 * (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return limits;
}
