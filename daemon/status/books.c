/* What each user's ranks have done on this node since the daemon started. */
#include "daemon/status/books.h"

#include <errno.h>

#include "daemon/join/lobby.h"

_Static_assert(STATUS_COUNT == PB__STATUS__SYSTEM + 1, "a count for each status");

int books_new(struct books **out)
{
    *out = calloc(1, sizeof(**out));
    return *out ? 0 : -ENOMEM;
}

void books_free(struct books *books)
{
    free(books);
}

/* Sums wrap, so a `sign` of -1 subtracts. */
static void add_ledger(struct totals *totals, const struct ledger *ledger, uint64_t sign)
{
    for (size_t i = 0; i < COLLECTIVE_COUNT; i++) {
        totals->calls[i] += sign * ledger->by_collective[i].calls;
        totals->bytes[i] += sign * ledger->by_collective[i].bytes;
    }
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        totals->latencies[i] += sign * ledger->latencies[i];
    for (size_t i = 0; i < STATUS_COUNT; i++)
        totals->failures[i] += sign * ledger->failures[i];
    totals->latency_sum += sign * ledger->latency_sum;
}

void totals_add(struct totals *totals, const struct ledger *ledger)
{
    add_ledger(totals, ledger, 1);
}

static void add_board(struct totals *totals, const struct board *board, uint64_t sign)
{
    for (uint32_t member = 0; member < board->facts.members; member++) {
        add_ledger(totals, &board_seat(board, member)->ledger, sign);
        totals->lateness += sign * board_seat(board, member)->lateness;
    }
}

static struct book *book_of(struct books *books, const struct account *account)
{
    size_t index = 0;
    while (index < MIN(books->count, BOOKS_MAX) && books->each[index].account != account)
        index++;
    if (index == books->count)
        books->each[books->count++].account = index < BOOKS_MAX ? account : NULL;
    return &books->each[index];
}

void books_disregard_past(struct books *books, const struct status *status)
{
    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next)
        add_board(&book_of(books, group->account)->totals, &group->board, (uint64_t)-1);
}

void books_close_group(struct books *books, const struct group *group)
{
    struct book *book = book_of(books, group->account);
    const unsigned status = group->breakage.orderly ? PB__STATUS__OK : group->breakage.status;

    add_board(&book->totals, &group->board, 1);
    book->endings[status < STATUS_COUNT ? status : PB__STATUS__SYSTEM]++;
}

/* In the daemon's own books, so that a user keeps the one that it has been given. */
static void open_missing(struct status *status)
{
    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next)
        book_of(status->books, group->account);
    for (const struct client *client = status->clients->list; client; client = client->next)
        if (client->regions)
            book_of(status->books, client->account);
}

struct books *books_read(struct status *status)
{
    struct books *copy = malloc(sizeof(*copy));
    if (!copy)
        return NULL;
    open_missing(status);
    *copy = *status->books;

    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next) {
        struct book *book = book_of(copy, group->account);
        add_board(&book->totals, &group->board, 1);
        book->groups[state_of_group(group)]++;
    }
    for (const struct lobby *lobby = status->joins->lobbies; lobby; lobby = lobby->hh.next)
        if (lobby->joiners && lobby->joiners->client)
            book_of(copy, lobby->joiners->client->account)->groups[GROUP_JOINING]++;
    for (const struct client *client = status->clients->list; client; client = client->next)
        if (client->regions)
            book_of(copy, client->account)->clients++;
    return copy;
}
