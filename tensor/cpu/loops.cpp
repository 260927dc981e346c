#include "tensor/cpu/loops.h"

#include <array>
#include <cstring>
#include <limits>

namespace bricks::cpu {
namespace {

template <float (*kFormula)(float, float, float)>
void apply(int64_t count, float* result, const float* a, const float* b, const float* c) {
#pragma omp simd simdlen(kLanes)
  for (int64_t index = 0; index < count; ++index) result[index] = kFormula(a[index], b[index], c[index]);
}

template <Op kReduction>
void reduce(const float* values, int64_t rows, int64_t width, float* result) {
  auto combine = [](auto& total, const auto& term) {
    if constexpr (kReduction == Op::sum) {
      total += term;
    } else {
      total = total != total ? total : (total > term ? total : term);  // NOLINT(misc-redundant-expression): keeps a NaN
    }
  };
  const Vector nothing = Vector{} + (kReduction == Op::sum ? 0.f : -std::numeric_limits<float>::infinity());
  const int64_t whole = (width - 1) / kLanes * kLanes;
  const auto in_row = Vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} < static_cast<float>(width - whole);
  for (int64_t row = 0; row < rows; ++row, values += width) {
    Vector total = in_row ? vector_at(values + whole) : nothing;
    for (int64_t column = 0; column < whole; column += kLanes) combine(total, vector_at(values + column));
    auto half = __builtin_shufflevector(total, total, 0, 1, 2, 3, 4, 5, 6, 7);
    combine(half, __builtin_shufflevector(total, total, 8, 9, 10, 11, 12, 13, 14, 15));
    auto quarter = __builtin_shufflevector(half, half, 0, 1, 2, 3);
    combine(quarter, __builtin_shufflevector(half, half, 4, 5, 6, 7));
    combine(quarter, __builtin_shufflevector(quarter, quarter, 2, 3, 0, 1));
    combine(quarter, __builtin_shufflevector(quarter, quarter, 1, 0, 3, 2));
    result[row] = quarter[0];
  }
}

}  // namespace

FormulaLoop formula_loop(Op formula) {
#define BRICKS_LOOP(name, ...) &apply<scalar::name>,
  static constexpr std::array kLoops = {BRICKS_FORMULAS(BRICKS_LOOP)};
#undef BRICKS_LOOP
  return kLoops.at(static_cast<size_t>(formula));
}

void reduce_rows(Op reduction, const float* values, int64_t rows, int64_t width, float* result) {
  (reduction == Op::sum ? reduce<Op::sum> : reduce<Op::max>)(values, rows, width, result);
}

void spread(const float* values, int64_t rows, int64_t width, float* result) {
  using Bits =
      unsigned __attribute__((vector_size(sizeof(Vector)), aligned(4), may_alias));  // The value may be an i32.
  for (int64_t row = 0; row < rows; ++row, result += width) {
    const Bits bits = Bits{} + scalar::to_bits(values[row]);
    for (int64_t column = 0; column < width; column += kLanes) *reinterpret_cast<Bits*>(result + column) = bits;
  }
}

}  // namespace bricks::cpu
