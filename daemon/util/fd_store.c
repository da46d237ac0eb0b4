/* The descriptors that the service manager holds for the daemon. */
#include "daemon/util/fd_store.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <uthash.h>
#include <utlist.h>

#include "daemon/util/log.h"
#include "proto/base/clock.h"

/* A descriptor's name, such as "c1f.r2": the bundle's kind and number, then the item's kind and index. */
#define NAME_FORMAT "%c%x.%c%x"
#define NAME_BYTES 24
/* systemd passes all names in one environment variable, and exec fails if that reaches 128 KiB. */
#define NAMES_BYTES_MAX (120 * KIB)
#define QUIET_TIME (60 * SECOND)

struct item {
    struct item *prev, *next;
    enum item_kind kind;
    uint32_t index;
    int inherited; /* -1 once taken */
};

struct fd_bundle {
    struct fd_bundle_key {
        uint32_t kind, number;
    } key;
    UT_hash_handle hh; /* while it waits to be inherited */
    struct store *store;
    struct item *items;
    size_t bytes; /* of its names */
    size_t *used; /* its user's total, or NULL */
};

struct store {
    int listener;
    bool is_open;
    size_t names_bytes;
    uint32_t last_number;
    int64_t quiet_until;
    struct fd_bundle *inherited;
};

/* Writes the item's name. Returns its length, with one byte for the separator. */
static size_t name_item(const struct fd_bundle *bundle, const struct item *item, char name[NAME_BYTES])
{
    return 1 + (size_t)snprintf(name, NAME_BYTES, NAME_FORMAT, bundle->key.kind, bundle->key.number,
                                item->kind, item->index);
}

static void count_name_bytes(struct fd_bundle *bundle, ssize_t change)
{
    bundle->bytes += (size_t)change;
    bundle->store->names_bytes += (size_t)change;
    if (bundle->used)
        *bundle->used += (size_t)change;
}

void fd_bundle_assign(struct fd_bundle *bundle, size_t *used)
{
    if (!bundle)
        return;
    bundle->used = used;
    *used += bundle->bytes;
}

static void forget_name(const char *name)
{
    sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", name);
}

static void item_free(struct fd_bundle *bundle, struct item *item)
{
    char name[NAME_BYTES];
    count_name_bytes(bundle, -(ssize_t)name_item(bundle, item, name));
    forget_name(name);
    close_cleanup(&item->inherited);
    DL_DELETE(bundle->items, item);
    free(item);
}

static struct item *item_new(struct fd_bundle *bundle, enum item_kind kind, uint32_t index,
                             char name[NAME_BYTES])
{
    struct item *item = malloc(sizeof(*item));
    if (!item)
        return NULL;
    *item = (struct item){.kind = kind, .index = index, .inherited = -1};
    count_name_bytes(bundle, (ssize_t)name_item(bundle, item, name));
    DL_APPEND(bundle->items, item);
    return item;
}

static struct fd_bundle *make_fd_bundle(struct store *store, struct fd_bundle_key key)
{
    struct fd_bundle *bundle = malloc(sizeof(*bundle));
    if (bundle)
        *bundle = (struct fd_bundle){.key = key, .store = store};
    return bundle;
}

struct fd_bundle *fd_bundle_new(struct store *store, enum fd_bundle_kind kind, uint32_t number)
{
    return store_is_open(store)
               ? make_fd_bundle(store, (struct fd_bundle_key){kind, number ?: ++store->last_number})
               : NULL;
}

void fd_bundle_free(struct fd_bundle *bundle)
{
    while (bundle && bundle->items)
        item_free(bundle, bundle->items);
    free(bundle);
}

uint32_t fd_bundle_number(const struct fd_bundle *bundle)
{
    return bundle ? bundle->key.number : 0;
}

void fd_bundle_remove(struct fd_bundle *bundle, enum item_kind kind, uint32_t index)
{
    for (struct item *item = bundle ? bundle->items : NULL; item; item = item->next)
        if (item->kind == kind && item->index == index)
            return item_free(bundle, item);
}

static int store_item(struct fd_bundle *bundle, enum item_kind kind, uint32_t index, int fd)
{
    char name[NAME_BYTES], request[NAME_BYTES + 32];
    if (fd < 0)
        return -EMFILE;
    if (bundle->store->names_bytes + (bundle->used ? *bundle->used : 0) > NAMES_BYTES_MAX)
        return -ENOSPC;
    if (!item_new(bundle, kind, index, name))
        return -ENOMEM;

    snprintf(request, sizeof(request), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);
    return sd_pid_notify_with_fds(0, false, request, &fd, 1);
}

void fd_bundle_put(struct fd_bundle **bundle, enum item_kind kind, uint32_t index, int fd)
{
    fd_bundle_remove(*bundle, kind, index);
    const int r = *bundle ? store_item(*bundle, kind, index, fd) : 0;
    if (r >= 0)
        return;

    struct store *store = (*bundle)->store;
    if (clock_now() >= store->quiet_until) {
        log_warning(
            "some jobs would not outlive a restart, since the service manager's store takes no more: %s",
            strerror(-r));
        store->quiet_until = clock_now() + QUIET_TIME;
    }
    fd_bundle_free(TAKE(*bundle));
}

int fd_bundle_take(struct fd_bundle *bundle, enum item_kind kind, uint32_t *index)
{
    for (struct item *item = bundle ? bundle->items : NULL; item; item = item->next) {
        if (item->kind == kind && item->inherited >= 0) {
            if (index)
                *index = item->index;
            return take_fd(&item->inherited);
        }
    }
    return -1;
}

static struct fd_bundle *find_inherited(struct store *store, struct fd_bundle_key key)
{
    struct fd_bundle *bundle;
    HASH_FIND(hh, store->inherited, &key, sizeof(key), bundle);
    if (bundle || !(bundle = make_fd_bundle(store, key)))
        return bundle;

    HASH_ADD(hh, store->inherited, key, sizeof(key), bundle);
    if (bundle->hh.tbl)
        return bundle;
    free(bundle);
    return NULL;
}

static bool parse_name(const char *name, struct fd_bundle_key *key, struct item *item)
{
    char *dot, *end;
    if (!name[0] || !strchr((char[]){FD_BUNDLE_DAEMON, FD_BUNDLE_CLIENT, FD_BUNDLE_GROUP, 0}, name[0]))
        return false;
    *key = (struct fd_bundle_key){(uint8_t)name[0], (uint32_t)strtoul(name + 1, &dot, 16)};
    if (dot[0] != '.' || !dot[1])
        return false;
    *item = (struct item){.kind = (enum item_kind)dot[1], .index = (uint32_t)strtoul(dot + 2, &end, 16)};
    return !*end;
}

/* Takes `fd`. */
static int inherit_fd(struct store *store, const char *name, int fd)
{
    struct fd_bundle_key key;
    struct item parsed;
    if (!parse_name(name, &key, &parsed)) {
        if (store->listener < 0) {
            store->listener = fd;
        } else {
            forget_name(name);
            close(fd);
        }
        return 0;
    }

    struct fd_bundle *bundle = find_inherited(store, key);
    struct item *item = bundle ? item_new(bundle, parsed.kind, parsed.index, (char[NAME_BYTES]){0}) : NULL;
    if (!item)
        return -ENOMEM;
    item->inherited = fd;
    store->last_number = MAX(store->last_number, key.number);
    return 0;
}

int store_open(struct store **out)
{
    CLEANUP(free) char **names = NULL;
    const int count = sd_listen_fds_with_names(true, &names);
    if (count <= 0)
        return count;

    struct store *store = *out = malloc(sizeof(*store));
    int r = store ? 0 : -ENOMEM;
    if (store)
        *store = (struct store){.listener = -1, .is_open = getenv("NOTIFY_SOCKET")};
    for (int i = 0; i < count; free(names[i++]))
        r = r ?: inherit_fd(store, names[i], SD_LISTEN_FDS_START + i);
    return r;
}

/* Bundles that were never claimed stay with the service manager, so that the next daemon can try again. */
void store_free(struct store *store)
{
    if (!store)
        return;

    struct fd_bundle *bundle = store->inherited;
    HASH_CLEAR(hh, store->inherited);
    for (struct fd_bundle *next_bundle; bundle; bundle = next_bundle) {
        struct item *item, *next;
        DL_FOREACH_SAFE(bundle->items, item, next)
            free(item);
        next_bundle = bundle->hh.next;
        free(bundle);
    }
    free(store);
}

int store_take_listener(struct store *store)
{
    return store ? take_fd(&store->listener) : -1;
}

bool store_is_open(const struct store *store)
{
    return store && store->is_open;
}

void store_flush(void)
{
    sd_notify_barrier(false, 5 * SECOND / MICROSECOND);
}

static struct fd_bundle *first_inherited(const struct store *store, enum fd_bundle_kind kind)
{
    struct fd_bundle *bundle = store ? store->inherited : NULL;
    while (bundle && bundle->key.kind != kind)
        bundle = bundle->hh.next;
    return bundle;
}

bool store_has_inherited(const struct store *store, enum fd_bundle_kind kind)
{
    return first_inherited(store, kind);
}

struct fd_bundle *store_inherit(struct store *store, enum fd_bundle_kind kind)
{
    struct fd_bundle *bundle = first_inherited(store, kind);
    if (bundle)
        HASH_DEL(store->inherited, bundle);
    return bundle;
}
