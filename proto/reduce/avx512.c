/* The kernels for AVX-512. */
#define KERNEL_SET kernels_avx512
#define KERNEL_SET_NAME "avx512"
#define VECTOR_BYTES 64

#include "proto/reduce/kernels.h"
