/* A small call's data, into and out of the ballot that it rides in. */
#pragma once

#include "daemon/engine/local/cargo.h"
#include "daemon/engine/op/agreement.h"

/* Sets this node's payload, and how the agreement merges it. Says no if it must wait for a member. */
bool riding_embark(struct members *members, struct segment *segment, struct agreement *agreement);

/* Gives the members their results from the group's ballot. */
void riding_disembark(struct members *members, struct segment *segment, struct ballot *ballot);
