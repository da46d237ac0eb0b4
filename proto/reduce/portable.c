/* The kernels for any CPU. */
#define KERNEL_SET kernels_portable
#define KERNEL_SET_NAME "portable"
#define VECTOR_BYTES 16

#include "proto/reduce/kernels.h"
#include "proto/reduce/scalar.h"
