/* colld's sentences as MPI's error codes. */
#pragma once

#include <mpi.h>

#include "colld.h"
#include "proto/base/base.h"

/* A code of that class whose MPI_Error_string is the sentence. It keeps that through the next 63 errors of
 * its class. */
PRINTF(2) __attribute__((cold)) int error_new(int class, const char *format, ...);
int error_out_of_memory(void);

/* MPI_SUCCESS for COLLD_OK, and then `sentence` is not read. */
int error_of_status(colld_status status, const char *sentence);

/* Calls the communicator's handler unless `code` is MPI_SUCCESS, and returns `code`. */
int error_raise(MPI_Comm comm, int code);
