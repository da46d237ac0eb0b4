/* Whether UCX will be able to carry this node's traffic on its device. UCX itself starts regardless, and
 * then fails each connection with some other complaint. */
#pragma once

#include "daemon/config/identity.h"

/* Logs what is wrong. */
int device_check(const struct identity *identity);
