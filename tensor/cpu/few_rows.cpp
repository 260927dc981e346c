#include "tensor/cpu/few_rows.h"

#include <algorithm>
#include <array>
#include <vector>

#include "tensor/cpu/loops.h"

namespace bricks::cpu {
namespace {

constexpr int kMostRows = 6, kMostVectors = 4;  // Of a block of c, whose sums fill 24 registers.
constexpr int64_t kPanelRows = 128, kPanelColumns = kMostVectors * kLanes;  // 32 KB of b, for the first-level cache.

// A part of b.
struct Panel {
  MatrixView start;
  int64_t rows, columns;
};

// c [kRows, kVectors] += a [kRows, k] packed [k, kVectors]. Meanwhile `ahead` is fetched, at an even pace.
template <int kRows, int kVectors>
void add_block(int64_t k, MatrixView a, const float* packed, float* c, int64_t c_leading, const Panel& ahead) {
  const auto for_each_sum = [](const auto& visit) {
#pragma GCC unroll 24
    for (int sum = 0; sum < kRows * kVectors; ++sum) visit(sum, sum / kVectors, sum % kVectors);
  };
  const auto in_c = [&](int row, int vector) { return c + row * c_leading + vector * kLanes; };
  Vector sums[kRows * kVectors];
  int64_t term = 0;
  const auto add_terms = [&](int64_t end) {
    for (; term < end; ++term) {
      for_each_sum([&](int sum, int row, int vector) {
        sums[sum] += a.data[row * a.leading + term] * vector_at(packed + (term * kVectors + vector) * kLanes);
      });
    }
  };

  for_each_sum([&](int sum, int row, int vector) { sums[sum] = vector_at(in_c(row, vector)); });
  for (int64_t row = 0, pace = k / std::max<int64_t>(ahead.rows, 1); row < ahead.rows; ++row) {
    for (int64_t column = 0; column < kPanelColumns; column += kLanes)
      __builtin_prefetch(ahead.start.data + row * ahead.start.leading + column, /*write=*/0, /*second level=*/2);
    add_terms(term + pace);
  }
  add_terms(k);
  for_each_sum([&](int sum, int row, int vector) { vector_at(in_c(row, vector)) = sums[sum]; });
}

// c [m, panel.columns] += a [m, panel.rows] panel, where the columns fill more than kVectors - 1 vectors.
template <int kVectors>
void add_panel(int64_t m, MatrixView a, const Panel& panel, float* c, int64_t c_leading, const Panel& next) {
  static constexpr std::array kBlocks = {add_block<1, kVectors>, add_block<2, kVectors>, add_block<3, kVectors>,
                                         add_block<4, kVectors>, add_block<5, kVectors>, add_block<6, kVectors>};
  constexpr int64_t kWidth = kVectors * kLanes;
  // The rows of a weight are often a power of two apart, where they would evict each other.
  alignas(64) std::array<float, kPanelRows * kWidth> packed;
  for (int64_t row = 0; row < panel.rows; ++row) {
    const float* source = panel.start.data + row * panel.start.leading;
    float* copy = &packed[row * kWidth];
    if (panel.columns == kWidth) {
      for (int64_t column = 0; column < kWidth; column += kLanes) vector_at(copy + column) = vector_at(source + column);
    } else {
      vector_at(copy + kWidth - kLanes) = Vector{};
      std::copy_n(source, panel.columns, copy);
    }
  }

  const int64_t blocks = (m + kMostRows - 1) / kMostRows, share = (next.rows + blocks - 1) / blocks;
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = block * kMostRows, rows = std::min<int64_t>(kMostRows, m - first);
    const int64_t fetched = std::min(block * share, next.rows);
    const Panel ahead{next.start.from(fetched, 0), std::min(share, next.rows - fetched), next.columns};
    const auto add_to = [&](float* sums, int64_t leading) {
      kBlocks[rows - 1](panel.rows, a.from(first, 0), packed.data(), sums, leading, ahead);
    };
    float* corner = c + first * c_leading;
    if (panel.columns == kWidth) {
      add_to(corner, c_leading);
      continue;
    }
    std::array<float, kMostRows * kWidth> edge{};  // Whole vectors would reach beyond c.
    add_to(edge.data(), kWidth);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < panel.columns; ++column)
        corner[row * c_leading + column] += edge[row * kWidth + column];
    }
  }
}

}  // namespace

void add_one_row_product(int64_t n, int64_t k, MatrixView a, MatrixView b, float* c) {
  thread_local std::vector<int64_t> needed;
  needed.resize(std::max<size_t>(needed.size(), k));
  int64_t* const numbers = needed.data();
  int64_t count = 0;
  for (int64_t row = 0; row < k; ++row) {
    numbers[count] = row;
    count += *a.from(0, row).data != 0;
  }
  // Memory delivers several long streams faster than one, unless they are a large power of two apart.
  constexpr int kStreams = 8;
  const int64_t length = (count + kStreams - 1) / kStreams | 1;
  for (int64_t first = 0; first < std::min(length, count); ++first) {
    std::array<float, kStreams> weights{};
    std::array<const float*, kStreams> rows{};
    rows.fill(b.from(numbers[first], 0).data);
    for (int64_t stream = 0, place = first; place < count; ++stream, place += length) {
      weights[stream] = *a.from(0, numbers[place]).data;
      rows[stream] = b.from(numbers[place], 0).data;
    }
#pragma omp simd
    for (int64_t column = 0; column < n; ++column) {
      float total = c[column];
      for (int stream = 0; stream < kStreams; ++stream) total += weights[stream] * rows[stream][column];
      c[column] = total;
    }
  }
}

void add_few_rows_product(int64_t m, int64_t n, int64_t k, MatrixView a, MatrixView b, float* c, int64_t c_leading) {
  static constexpr std::array kPanels = {add_panel<1>, add_panel<2>, add_panel<3>, add_panel<4>};
  const auto panel_at = [&](int64_t row, int64_t column) {
    if (row >= k) return Panel{b, 0, 0};
    return Panel{b.from(row, column), std::min(kPanelRows, k - row), std::min(kPanelColumns, n - column)};
  };
  for (int64_t row = 0; row < k; row += kPanelRows) {
    for (int64_t column = 0; column < n; column += kPanelColumns) {
      const Panel panel = panel_at(row, column);
      const Panel next =
          column + kPanelColumns < n ? panel_at(row, column + kPanelColumns) : panel_at(row + kPanelRows, 0);
      kPanels[(panel.columns - 1) / kLanes](m, a.from(0, row), panel, c + column, c_leading, next);
    }
  }
}

}  // namespace bricks::cpu
