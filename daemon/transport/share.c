/* How users share the network. */
#include "daemon/transport/share.h"

#include <errno.h>
#include <utlist.h>

#include "proto/base/clock.h"

/* The budget is what was delivered in this time. If receipts come sooner than that, it grows. */
#define QUEUE_TIME (3 * MILLISECOND)
#define PERIOD (20 * MILLISECOND)
#define BUDGET_MIN (256 * KIB)
/* A user's window is sent in this many pieces or more, so that it stays nearly full. */
#define PIECES 4
#define PIECE_BYTES_MIN (4 * KIB)

struct loan {
    struct loan *prev, *next;
    struct share *share;
    size_t bytes;
    uint64_t mark;
};

void share_enter(struct share *share)
{
    if (share->groups++ == 0)
        share->sharing->users++;
}

void share_exit(struct share *share)
{
    if (--share->groups == 0)
        share->sharing->users--;
}

size_t share_allow(const struct share *share, size_t bytes, bool first_to_peer)
{
    const uint64_t budget = share->sharing->budget, weights = share->sharing->weights;
    const uint64_t window = MAX(budget, BUDGET_MIN) * share->weight / MAX(weights, share->weight);
    const uint64_t piece = MAX(window / PIECES, PIECE_BYTES_MIN), undelivered = share->undelivered;

    /* The window may be overshot by half a piece, so that it is full on average. */
    if (undelivered + MIN(bytes, piece) / 2 <= window)
        return MIN(bytes, piece);
    return first_to_peer ? MIN(bytes, PIECE_BYTES_MIN) : 0;
}

static void end_period(struct sharing *sharing, int64_t now)
{
    const uint64_t measured = sharing->delivered * QUEUE_TIME / (uint64_t)(now - sharing->began);

    sharing->budget = (sharing->budget + measured) / 2;
    sharing->weights = sharing->weights_seen;
    sharing->began = now;
    sharing->delivered = sharing->weights_seen = 0;
}

static void measure(struct share *share, size_t bytes)
{
    struct sharing *sharing = share->sharing;

    pthread_mutex_lock(&sharing->lock);
    const int64_t now = clock_now();
    if (now - sharing->began >= PERIOD)
        end_period(sharing, now);
    sharing->delivered += bytes;
    if (share->seen_in != sharing->began)
        sharing->weights_seen += share->weight;
    share->seen_in = sharing->began;
    pthread_mutex_unlock(&sharing->lock);
}

int loans_add(struct loan **loans, struct share *share, size_t bytes, uint64_t mark)
{
    struct loan *loan = malloc(sizeof(*loan));
    if (!loan)
        return -ENOMEM;
    *loan = (struct loan){.share = share, .bytes = bytes, .mark = mark};
    share->undelivered += bytes;
    DL_APPEND(*loans, loan);
    return 0;
}

bool loans_include(const struct loan *loans, const struct share *share)
{
    const struct loan *loan;
    DL_SEARCH_SCALAR(loans, loan, share, share);
    return loan;
}

static void loan_free(struct loan **loans, struct loan *loan)
{
    loan->share->undelivered -= loan->bytes;
    DL_DELETE(*loans, loan);
    free(loan);
}

void loans_repay(struct loan **loans, uint64_t first, uint64_t last)
{
    struct loan *loan, *next;
    DL_FOREACH_SAFE(*loans, loan, next) {
        if (loan->mark >= first && loan->mark <= last) {
            measure(loan->share, loan->bytes);
            loan_free(loans, loan);
        }
    }
}

void loans_write_off(struct loan **loans)
{
    while (*loans)
        loan_free(loans, *loans);
}
