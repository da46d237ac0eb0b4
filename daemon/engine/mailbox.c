/* A queue of errands for one thread's event loop. */
#include "daemon/engine/mailbox.h"

#include <errno.h>
#include <pthread.h>
#include <stdalign.h>
#include <string.h>
#include <sys/eventfd.h>
#include <utlist.h>

struct letter {
    struct letter *prev, *next;
    errand *run;
    alignas(max_align_t) char note[];
};

struct mailbox {
    void *owner;
    int fd;
    struct event *event;
    pthread_mutex_t lock;
    struct letter *letters;
};

static void on_post(int fd, UNUSED short what, void *context)
{
    struct mailbox *mailbox = context;
    eventfd_read(fd, &(eventfd_t){0});

    pthread_mutex_lock(&mailbox->lock);
    struct letter *letters = TAKE(mailbox->letters), *letter, *next;
    pthread_mutex_unlock(&mailbox->lock);

    DL_FOREACH_SAFE(letters, letter, next) {
        letter->run(mailbox->owner, letter->note);
        free(letter);
    }
}

void mailbox_post(struct mailbox *mailbox, errand *run, const void *note, size_t bytes)
{
    struct letter *letter;
    while (!(letter = malloc(sizeof(*letter) + bytes)))
        usleep(10000);
    letter->run = run;
    if (bytes)
        memcpy(letter->note, note, bytes);

    pthread_mutex_lock(&mailbox->lock);
    const bool was_empty = !mailbox->letters;
    DL_APPEND(mailbox->letters, letter);
    pthread_mutex_unlock(&mailbox->lock);
    if (was_empty)
        eventfd_write(mailbox->fd, 1);
}

void mailbox_free(struct mailbox *mailbox)
{
    if (!mailbox)
        return;

    struct letter *letter, *next;
    DL_FOREACH_SAFE(mailbox->letters, letter, next)
        free(letter);
    if (mailbox->event)
        event_free(mailbox->event);
    close_cleanup(&mailbox->fd);
    free(mailbox);
}
DEFINE_CLEANUP(struct mailbox *, mailbox_free)

int mailbox_new(struct event_base *base, void *owner, struct mailbox **out)
{
    CLEANUP(mailbox_free) struct mailbox *mailbox = malloc(sizeof(*mailbox));
    if (!mailbox)
        return -ENOMEM;
    *mailbox = (struct mailbox){
        .owner = owner,
        .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (mailbox->fd < 0)
        return -errno;

    mailbox->event = event_new(base, mailbox->fd, EV_READ | EV_PERSIST, on_post, mailbox);
    if (!mailbox->event || event_add(mailbox->event, NULL) < 0)
        return -ENOMEM;
    *out = TAKE(mailbox);
    return 0;
}
