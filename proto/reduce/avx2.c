/* The kernels for AVX2. */
#define KERNEL_SET kernels_avx2
#define KERNEL_SET_NAME "avx2"
#define VECTOR_BYTES 32

#include "proto/reduce/kernels.h"
