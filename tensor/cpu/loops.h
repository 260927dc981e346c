#pragma once

#include <cstdint>

#include "tensor/op.h"

// The vector loops that fused kernels are made of. reduce_rows() may read, and spread() may write, up to the
// end of the last vector that a row begins.

namespace bricks::cpu {

constexpr int64_t kLanes = 16;
using Vector = float __attribute__((vector_size(kLanes * sizeof(float)), aligned(4), may_alias));

inline Vector& vector_at(float* values) { return *reinterpret_cast<Vector*>(values); }
inline const Vector& vector_at(const float* values) { return *reinterpret_cast<const Vector*>(values); }

// result[i] = formula(a[i], b[i], c[i]). The result may be one of the operands.
using FormulaLoop = void (*)(int64_t count, float* result, const float* a, const float* b, const float* c);
FormulaLoop formula_loop(Op formula);

// [rows, width] -> [rows], by Op::sum or Op::max.
void reduce_rows(Op reduction, const float* values, int64_t rows, int64_t width, float* result);
// [rows] -> [rows, width].
void spread(const float* values, int64_t rows, int64_t width, float* result);

}  // namespace bricks::cpu
