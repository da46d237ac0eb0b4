/* The key by which joining ranks find each other: a group's name and its user. */
#pragma once

#include <stdio.h>

#include "peer.pb-c.h"
#include "proto/shm/group_shm.h"

/* Zero-padded, so that it can be hashed as bytes. */
struct group_name {
    uint64_t shrinks; /* in a shrink, the failed group's generation; otherwise 0 */
    uint64_t uid;
    char text[GROUP_NAME_BYTES];
};

/* Builds a key. Truncates `text` if it is too long. */
static inline struct group_name group_name_of(uint32_t uid, const char *text, uint64_t shrinks)
{
    struct group_name name = {.shrinks = shrinks, .uid = uid};
    snprintf(name.text, sizeof(name.text), "%s", text);
    return name;
}

/* Returns an Offer for this name, with no ranks. It borrows both arguments. */
static inline Pb__Offer group_name_offer(const struct group_name *name, Pb__GroupNode *group_node)
{
    Pb__Offer offer = PB__OFFER__INIT;
    offer.uid = (uint32_t)name->uid;
    offer.name = (char *)name->text;
    offer.shrinks = name->shrinks;
    offer.group_node = group_node;
    return offer;
}

/* Returns the number by which users know a rank. If its group is a `channel`, that is its number in the
 * parent. */
static inline uint32_t shown_rank(const Pb__Channel *channel, uint32_t rank)
{
    return !channel ? rank : rank ? channel->receiver : channel->sender;
}

struct rank_name {
    char text[RANK_TEXT_BYTES];
};

/* Returns rank_describe's text by value, so that `rank_name(...).text` can be an argument. */
static inline struct rank_name rank_name(uint32_t rank, uint32_t pid, const char *node)
{
    struct rank_name name;
    rank_describe(rank, pid, node, name.text);
    return name;
}
