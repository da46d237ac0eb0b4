/* A queue of work items for one thread's event loop. */
#include "daemon/engine/workqueue.h"

#include <errno.h>
#include <pthread.h>
#include <stdalign.h>
#include <string.h>
#include <sys/eventfd.h>
#include <utlist.h>

struct work_item {
    struct work_item *prev, *next;
    work_fn *run;
    alignas(max_align_t) char arg[];
};

struct workqueue {
    void *owner;
    int fd;
    struct event *event;
    pthread_mutex_t lock;
    struct work_item *work_items;
};

static void on_post(int fd, UNUSED short what, void *context)
{
    struct workqueue *workqueue = context;
    eventfd_read(fd, &(eventfd_t){0});

    pthread_mutex_lock(&workqueue->lock);
    struct work_item *work_items = TAKE(workqueue->work_items), *work_item, *next;
    pthread_mutex_unlock(&workqueue->lock);

    DL_FOREACH_SAFE(work_items, work_item, next) {
        work_item->run(workqueue->owner, work_item->arg);
        free(work_item);
    }
}

void workqueue_post(struct workqueue *workqueue, work_fn *run, const void *arg, size_t bytes)
{
    struct work_item *work_item;
    while (!(work_item = malloc(sizeof(*work_item) + bytes)))
        usleep(10000);
    work_item->run = run;
    if (bytes)
        memcpy(work_item->arg, arg, bytes);

    pthread_mutex_lock(&workqueue->lock);
    const bool was_empty = !workqueue->work_items;
    DL_APPEND(workqueue->work_items, work_item);
    pthread_mutex_unlock(&workqueue->lock);
    if (was_empty)
        eventfd_write(workqueue->fd, 1);
}

void workqueue_free(struct workqueue *workqueue)
{
    if (!workqueue)
        return;

    struct work_item *work_item, *next;
    DL_FOREACH_SAFE(workqueue->work_items, work_item, next)
        free(work_item);
    if (workqueue->event)
        event_free(workqueue->event);
    close_cleanup(&workqueue->fd);
    free(workqueue);
}
DEFINE_CLEANUP(struct workqueue *, workqueue_free)

int workqueue_new(struct event_base *base, void *owner, struct workqueue **out)
{
    CLEANUP(workqueue_free) struct workqueue *workqueue = malloc(sizeof(*workqueue));
    if (!workqueue)
        return -ENOMEM;
    *workqueue = (struct workqueue){
        .owner = owner,
        .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (workqueue->fd < 0)
        return -errno;

    workqueue->event = event_new(base, workqueue->fd, EV_READ | EV_PERSIST, on_post, workqueue);
    if (!workqueue->event || event_add(workqueue->event, NULL) < 0)
        return -ENOMEM;
    *out = TAKE(workqueue);
    return 0;
}
