/* Persistent calls: an order that is checked once and posted many times. */
#pragma once

#include "client/lib/op/order.h"
#include "colld.h"

colld_status plan_new(colld_group *group, const struct arguments *arguments, colld_plan **out);
