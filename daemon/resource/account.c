/* Per-user quotas. */
#include "daemon/resource/account.h"

#include <errno.h>

#include "proto/base/quantity.h"

const char *const resource_names[RESOURCE_COUNT] = {
    [RESOURCE_MEMORY] = "memory",
    [RESOURCE_GROUPS] = "groups",
    [RESOURCE_CONNECTIONS] = "connections",
    [RESOURCE_REGIONS] = "regions",
};

static void set_limits(struct account *account, const struct config *config)
{
    static const struct user_limits unlimited = {UINT64_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX, .weight = 1};
    const struct user_limits limits = config ? config_user_limits(config, account->uid) : unlimited;

    account->limits[RESOURCE_MEMORY] = limits.memory;
    account->limits[RESOURCE_GROUPS] = limits.groups;
    account->limits[RESOURCE_CONNECTIONS] = limits.connections;
    account->limits[RESOURCE_REGIONS] = limits.regions;
    account->calls_in_flight = limits.calls_in_flight;
    account->share.weight = limits.weight;
}

void accounts_set_limits(struct accounts *accounts, const struct config *config)
{
    accounts->config = config;
    for (struct account *account = accounts->by_uid; account; account = account->hh.next)
        set_limits(account, config);
}

struct account *account_get(struct accounts *accounts, uid_t uid)
{
    struct account *account;
    HASH_FIND(hh, accounts->by_uid, &uid, sizeof(uid), account);
    if (account || !(account = malloc(sizeof(*account))))
        return account;

    *account = (struct account){.uid = uid, .share.sharing = &accounts->sharing};
    set_limits(account, accounts->config);
    HASH_ADD(hh, accounts->by_uid, uid, sizeof(uid), account);
    if (account->hh.tbl)
        return account;
    free(account);
    return NULL;
}

void account_count_join_failure(struct account *account, Pb__Status status)
{
    const bool known = status >= PB__STATUS__ARGUMENT && status < STATUS_COUNT;
    account->join_failures[known ? status : PB__STATUS__SYSTEM]++;
}

void accounts_free(struct accounts *accounts)
{
    struct account *account = accounts->by_uid;
    HASH_CLEAR(hh, accounts->by_uid);
    for (struct account *next; account; account = next) {
        next = account->hh.next;
        free(account);
    }
}

int account_charge(struct account *account, enum resource resource, uint64_t amount, struct charge *out)
{
    _Atomic uint64_t *used = &account->used[resource];
    const uint64_t limit = account->limits[resource];
    uint64_t before = *used;

    do {
        if (amount > limit - MIN(before, limit))
            return -EDQUOT;
    } while (!atomic_compare_exchange_weak(used, &before, before + amount));
    *out = (struct charge){used, amount};
    return 0;
}

int account_charge_idle(struct account *account, uint64_t bytes, struct charge *out)
{
    *out = (struct charge){&account->idle_memory, bytes};
    if ((account->idle_memory += bytes) + account->used[RESOURCE_MEMORY] <= account->limits[RESOURCE_MEMORY])
        return 0;
    charge_release(out);
    return -EDQUOT;
}

void charge_release(struct charge *charge)
{
    if (charge->used)
        *charge->used -= charge->amount;
    *charge = (struct charge){0};
}

const char *account_explain(const struct account *account, enum resource resource, const char *node,
                            char text[LIMIT_TEXT_BYTES])
{
    const char *name = resource_names[resource];
    char limit[QUANTITY_BYTES];

    if (resource == RESOURCE_MEMORY)
        format_size(account->limits[resource], limit);
    else
        snprintf(limit, sizeof(limit), "%u", (unsigned)account->limits[resource]);
    snprintf(
        text, LIMIT_TEXT_BYTES,
        "user %u would go past its limit of %s%s %s on %s (%s_per_user in colld.conf, or %s in its [user] section)",
        account->uid, limit, resource == RESOURCE_MEMORY ? " of" : "", name, node, name, name);
    return text;
}
