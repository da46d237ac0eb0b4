/* The few names that are in use, so that a message which names one is likely to find it. */
#pragma once

#define NODES 3
#define NODE_HOST "127.0.0.1"
#define SECOND_RAIL_HOST "127.0.0.2"

static const char *const node_names[NODES] = {NODE_HOST ":1", NODE_HOST ":2", NODE_HOST ":3"};
static const char *const group_names[] = {"a", "b"};
