/* Pieces that may be on a GPU. */
#pragma once

#include "client/mpi/offload/piece.h"

/* Like piece_copy_on_host, for a piece in any kind of memory. `memory` is the host's. */
int piece_copy(const struct piece *piece, const struct datatype *pair, void *memory, bool packing);
