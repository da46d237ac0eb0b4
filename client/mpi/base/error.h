/* Turns colld's error messages into MPI error codes. */
#pragma once

#include <mpi.h>

#include "colld.h"
#include "proto/base/base.h"

/* Returns a code of `class` whose MPI_Error_string is the formatted message. Codes are reused, so the
 * message lasts through the next 63 errors of that class. Thread-safe. */
PRINTF(2) __attribute__((cold)) int error_new(int class, const char *format, ...);

/* Returns a code of class MPI_ERR_NO_MEM. */
int error_out_of_memory(void);

/* Returns the MPI code for a colld status and its message. COLLD_OK gives MPI_SUCCESS, and `text` is
 * then not read. */
int error_of_status(colld_status status, const char *text);

/* Calls the communicator's handler unless `code` is MPI_SUCCESS, and returns `code`. */
int error_raise(MPI_Comm comm, int code);
