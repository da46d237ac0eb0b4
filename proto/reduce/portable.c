/* The kernels for any CPU. */
#define KERNEL_SET kernels_portable
#define KERNEL_SET_NAME "portable"
#define BLOCK_BYTES 64

#include "proto/reduce/kernels.h"
