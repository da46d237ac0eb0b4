/* The short way through the commonest calls: small, blocking, and with everyone there. It takes the same
 * steps on the shared segment as the long way, but keeps no request. The caller holds the group's lock. */
#pragma once

#include "client/lib/op/posting.h"

/* For a blocking call with no fault that has just been posted, when all earlier ones are retired. Retires it
 * and says yes; or else the call goes the long way, from its start. */
bool fastpath_finish(struct colld_group *group, const struct posting *posting, const struct order *order);
