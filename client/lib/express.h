/* The short way through the commonest call: small, blocking, on one node, with everyone there. It takes the
 * same steps on the board as the long way, but keeps no request. The caller holds the group's lock. */
#pragma once

#include "client/lib/group.h"

/* For a blocking call with no fault, when all earlier ones are retired. */
bool express_applies(struct colld_group *group, const struct signature *signature);

/* After the post. Retires the call and says yes; or else has done nothing, and the call goes the long way. */
bool express_finish(struct colld_group *group, const void *input, void *output);
