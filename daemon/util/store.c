/* The descriptors that the service manager holds for the daemon. */
#include "daemon/util/store.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <uthash.h>
#include <utlist.h>

#include "daemon/util/log.h"
#include "proto/base/clock.h"

/* "c1f.r2": the shelf, then the item. */
#define NAME_FORMAT "%c%x.%c%x"
#define NAME_BYTES 24
/* The names come back in one variable, and a program cannot start with one of 128 KiB. */
#define NAMES_BYTES_MAX (120 * KIB)
#define QUIET_TIME (60 * SECOND)

struct item {
    struct item *prev, *next;
    enum item_kind kind;
    uint32_t index;
    int inherited; /* -1 once taken */
};

struct shelf {
    struct shelf_key {
        uint32_t kind, number;
    } key;
    UT_hash_handle hh; /* while it waits to be inherited */
    struct store *store;
    struct item *items;
    size_t bytes; /* of its names */
    size_t *used; /* by its user, or NULL */
};

struct store {
    int listener;
    bool is_open;
    size_t names_bytes;
    uint32_t last_number;
    int64_t quiet_until;
    struct shelf *inherited;
};

/* Returns the room that it takes among the names. */
static size_t name_item(const struct shelf *shelf, const struct item *item, char name[NAME_BYTES])
{
    return 1 + (size_t)snprintf(name, NAME_BYTES, NAME_FORMAT, shelf->key.kind, shelf->key.number, item->kind,
                                item->index);
}

static void count_room(struct shelf *shelf, ssize_t change)
{
    shelf->bytes += (size_t)change;
    shelf->store->names_bytes += (size_t)change;
    if (shelf->used)
        *shelf->used += (size_t)change;
}

void shelf_assign(struct shelf *shelf, size_t *used)
{
    if (!shelf)
        return;
    shelf->used = used;
    *used += shelf->bytes;
}

static void forget_name(const char *name)
{
    sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", name);
}

static void item_free(struct shelf *shelf, struct item *item)
{
    char name[NAME_BYTES];
    count_room(shelf, -(ssize_t)name_item(shelf, item, name));
    forget_name(name);
    close_cleanup(&item->inherited);
    DL_DELETE(shelf->items, item);
    free(item);
}

static struct item *item_new(struct shelf *shelf, enum item_kind kind, uint32_t index, char name[NAME_BYTES])
{
    struct item *item = malloc(sizeof(*item));
    if (!item)
        return NULL;
    *item = (struct item){.kind = kind, .index = index, .inherited = -1};
    count_room(shelf, (ssize_t)name_item(shelf, item, name));
    DL_APPEND(shelf->items, item);
    return item;
}

static struct shelf *make_shelf(struct store *store, struct shelf_key key)
{
    struct shelf *shelf = malloc(sizeof(*shelf));
    if (shelf)
        *shelf = (struct shelf){.key = key, .store = store};
    return shelf;
}

struct shelf *shelf_new(struct store *store, enum shelf_kind kind, uint32_t number)
{
    return store_is_open(store) ? make_shelf(store, (struct shelf_key){kind, number ?: ++store->last_number})
                                : NULL;
}

void shelf_free(struct shelf *shelf)
{
    while (shelf && shelf->items)
        item_free(shelf, shelf->items);
    free(shelf);
}

uint32_t shelf_number(const struct shelf *shelf)
{
    return shelf ? shelf->key.number : 0;
}

void shelf_remove(struct shelf *shelf, enum item_kind kind, uint32_t index)
{
    for (struct item *item = shelf ? shelf->items : NULL; item; item = item->next)
        if (item->kind == kind && item->index == index)
            return item_free(shelf, item);
}

static int deposit(struct shelf *shelf, enum item_kind kind, uint32_t index, int fd)
{
    char name[NAME_BYTES], request[NAME_BYTES + 32];
    if (fd < 0)
        return -EMFILE;
    if (shelf->store->names_bytes + (shelf->used ? *shelf->used : 0) > NAMES_BYTES_MAX)
        return -ENOSPC;
    if (!item_new(shelf, kind, index, name))
        return -ENOMEM;

    snprintf(request, sizeof(request), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);
    return sd_pid_notify_with_fds(0, false, request, &fd, 1);
}

void shelf_put(struct shelf **shelf, enum item_kind kind, uint32_t index, int fd)
{
    shelf_remove(*shelf, kind, index);
    const int r = *shelf ? deposit(*shelf, kind, index, fd) : 0;
    if (r >= 0)
        return;

    struct store *store = (*shelf)->store;
    if (clock_now() >= store->quiet_until) {
        log_warning(
            "some jobs would not outlive a restart, since the service manager's store takes no more: %s",
            strerror(-r));
        store->quiet_until = clock_now() + QUIET_TIME;
    }
    shelf_free(TAKE(*shelf));
}

int shelf_take(struct shelf *shelf, enum item_kind kind, uint32_t *index)
{
    for (struct item *item = shelf ? shelf->items : NULL; item; item = item->next) {
        if (item->kind == kind && item->inherited >= 0) {
            if (index)
                *index = item->index;
            return take_fd(&item->inherited);
        }
    }
    return -1;
}

static struct shelf *find_inherited(struct store *store, struct shelf_key key)
{
    struct shelf *shelf;
    HASH_FIND(hh, store->inherited, &key, sizeof(key), shelf);
    if (shelf || !(shelf = make_shelf(store, key)))
        return shelf;

    HASH_ADD(hh, store->inherited, key, sizeof(key), shelf);
    if (shelf->hh.tbl)
        return shelf;
    free(shelf);
    return NULL;
}

static bool parse_name(const char *name, struct shelf_key *key, struct item *item)
{
    char *dot, *end;
    if (!name[0] || !strchr((char[]){SHELF_DAEMON, SHELF_CLIENT, SHELF_GROUP, 0}, name[0]))
        return false;
    *key = (struct shelf_key){(uint8_t)name[0], (uint32_t)strtoul(name + 1, &dot, 16)};
    if (dot[0] != '.' || !dot[1])
        return false;
    *item = (struct item){.kind = (enum item_kind)dot[1], .index = (uint32_t)strtoul(dot + 2, &end, 16)};
    return !*end;
}

/* Takes `fd`. */
static int sort_in(struct store *store, const char *name, int fd)
{
    struct shelf_key key;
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

    struct shelf *shelf = find_inherited(store, key);
    struct item *item = shelf ? item_new(shelf, parsed.kind, parsed.index, (char[NAME_BYTES]){0}) : NULL;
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
        r = r ?: sort_in(store, names[i], SD_LISTEN_FDS_START + i);
    return r;
}

/* What was never inherited stays with the service manager, for a daemon that gets further. */
void store_free(struct store *store)
{
    if (!store)
        return;

    struct shelf *shelf = store->inherited;
    HASH_CLEAR(hh, store->inherited);
    for (struct shelf *next_shelf; shelf; shelf = next_shelf) {
        struct item *item, *next;
        DL_FOREACH_SAFE(shelf->items, item, next)
            free(item);
        next_shelf = shelf->hh.next;
        free(shelf);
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

struct shelf *store_inherit(struct store *store, enum shelf_kind kind)
{
    struct shelf *shelf = store ? store->inherited : NULL;
    while (shelf && shelf->key.kind != kind)
        shelf = shelf->hh.next;
    if (shelf)
        HASH_DEL(store->inherited, shelf);
    return shelf;
}
