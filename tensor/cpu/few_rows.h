#pragma once

#include "tensor/cpu/blas.h"

// c [m, n] += a [m, k] b [k, n] where m is small and b is a large weight, as in acting and in recurrences. OpenBLAS
// first copies b and then computes, so that memory and arithmetic take turns. These read b once, while they compute.
// Neither takes a transposed b.

namespace bricks::cpu {

// For m = 1. The rows of b that meet a zero, such as most of those under a one-hot latent, are not read at all.
void add_one_row_product(int64_t n, int64_t k, MatrixView a, MatrixView b, float* c);

// For an `a` that is not transposed either, and stays in the cache. Quick only with AVX-512's 32 wide registers.
void add_few_rows_product(int64_t m, int64_t n, int64_t k, MatrixView a, MatrixView b, float* c, int64_t c_leading);

}  // namespace bricks::cpu
