/* How a home fails the joins that cannot work. `index` is of a joiner in the entry's offer. */
#pragma once

#include "daemon/join/gathering.h"
#include "daemon/join/joins.h"

/* Has a node's lobby fail one of its joins. */
void refusal_send(struct peers *peers, uint32_t node, const struct group_name *name, uint64_t ticket,
                  Pb__Status status, const char *why);

/* Everyone seated has been dealt with. */
void gathering_start_afresh(const struct joins *joins, struct gathering *gathering);

/* These leave the other joins be. */
void refuse_joiner(const struct joins *joins, const struct gathering *gathering, const struct entry *entry,
                   size_t index, Pb__Status status, const char *why);
void refuse_taken_rank(const struct joins *joins, const struct gathering *gathering,
                       const struct entry *entry, size_t index);
void refuse_expired(const struct joins *joins, struct gathering *gathering, struct entry *entry);
/* For lack of memory. */
void refuse_offer(const struct joins *joins, uint32_t node, const struct group_name *name,
                  const Pb__Offer *offer);

/* These fail all who are seated, and start afresh. */
void refuse_seated(const struct joins *joins, struct gathering *gathering, Pb__Status status,
                   const char *why);
void refuse_for_shortage(const struct joins *joins, struct gathering *gathering);
void refuse_sizes(const struct joins *joins, struct gathering *gathering, struct entry *odd_entry,
                  size_t index);
void refuse_for_death(const struct joins *joins, struct gathering *gathering, struct entry *entry,
                      const Pb__Joiner *dead);
