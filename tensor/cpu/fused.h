#pragma once

#include "tensor/compile/program.h"
#include "tensor/cpu/access.h"
#include "tensor/cpu/loops.h"
#include "tensor/cpu/pool.h"

namespace bricks::cpu {

// A fused kernel on the CPU. It takes a tile of rows at a time through all the instructions, each a vector loop, with
// the intermediate values in a few registers of scratch memory that stay in the first-level cache.
class FusedKernel {
 public:
  explicit FusedKernel(const Kernel& kernel);
  void run(const Launch& launch, ThreadPool& pool) const;

 private:
  struct Value {
    Op op;  // As in Kernel::Instruction, or broadcast: a value of each row, spread along it.
    std::vector<int> arguments = {};
    bool per_row = false;  // One float for each row rather than for each position.
    int64_t lasts = 1;     // It stays the same over each run of so many tiles, or if 0, over all.
    bool is_stored = false;
    bool is_overread = false;  // By a reduction of rows that are not whole vectors.
    int input = -1;
    uint32_t bits = 0;
    Access access = {};
    FormulaLoop loop = nullptr;
    int64_t offset = 0;  // Of its register.
  };
  struct Store {
    int value, output;
    Access access;
    int64_t sums_offset = -1;  // Of the register that collects column sums, if it does.
  };

  int add(Value value);
  int along_row(int value);
  void assign_registers();
  void run_rows(const Launch& launch, int64_t first_row, int64_t end_row) const;
  const float* compute(const Value& value, const Launch& launch, int64_t row, int64_t rows, const float* const* known,
                       float* result) const;

  int64_t rows_, width_, run_length_, tile_rows_, scratch_size_ = 0;
  std::vector<Value> values_;
  std::vector<Store> stores_;
};

}  // namespace bricks::cpu
