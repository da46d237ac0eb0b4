/* The kernels for AVX-512. */
#define KERNEL_SET kernels_avx512
#define KERNEL_SET_NAME "avx512"
#define BLOCK_BYTES 256

#include "proto/reduce/kernels.h"
