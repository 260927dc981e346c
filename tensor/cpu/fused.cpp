#include "tensor/cpu/fused.h"

#include <algorithm>
#include <numeric>

namespace bricks::cpu {
namespace {

constexpr int64_t kTileSize = 512;         // Floats: twenty such registers fit a 48 KB cache.
constexpr int64_t kLeastTaskWork = 40000;  // Positions x instructions that repay handing them to another thread.

// Value::lasts of a load. A bias is the same in every tile, and a group norm's statistics throughout an image.
int64_t tiles_alike(const Layout& rows, int64_t tile_rows) {
  const auto tiles = rows.split(tile_rows);
  if (!tiles) return 1;
  if (tiles->first.is_uniform()) return 0;
  const Layout::Axis fastest = tiles->first.axes().back();
  return fastest.stride == 0 ? fastest.extent : 1;
}

}  // namespace

FusedKernel::FusedKernel(const Kernel& kernel)
    : rows_(kernel.rows),
      width_(kernel.width),
      run_length_(kernel.run_length),
      tile_rows_(std::clamp<int64_t>(kTileSize / width_, 1, run_length_ ? run_length_ : rows_)) {
  const std::vector<bool> per_row = kernel.uniform_along_row();
  std::vector<int> numbers;  // Ours, for each instruction.
  for (const Kernel::Instruction& instruction : kernel.instructions) {
    Value value = {
        .op = instruction.op, .per_row = per_row[numbers.size()], .input = instruction.input, .bits = instruction.bits};
    const bool reduces = value.op == Op::sum || value.op == Op::max;
    for (int argument : instruction.arguments) {
      value.arguments.push_back(value.per_row && !reduces ? numbers[argument] : along_row(numbers[argument]));
    }
    if (reduces && width_ % kLanes != 0) values_[value.arguments[0]].is_overread = true;
    if (value.op == Op::buffer || value.op == Op::iota) {
      const Layout rows = instruction.layout.split(width_).value().first;
      value.access = Access(value.per_row ? rows : instruction.layout,
                            value.op == Op::iota ? DType::i32 : kernel.inputs[value.input]);
      value.lasts = rows.is_uniform() ? 0 : run_length_ ? 1 : tiles_alike(rows, tile_rows_);
    }
    if (is_formula(value.op)) value.loop = formula_loop(value.op);
    numbers.push_back(add(std::move(value)));
  }
  for (const Kernel::Store& store : kernel.stores) {
    const auto [rows, columns] = store.layout.split(width_).value();
    const int value = columns.is_uniform() ? numbers[store.value] : along_row(numbers[store.value]);
    values_[value].is_stored = true;
    stores_.push_back({value, store.output,
                       Access(columns.is_uniform() ? rows : store.layout, kernel.outputs[store.output]),
                       store.sums_columns ? 0 : -1});
  }
  assign_registers();
}

int FusedKernel::add(Value value) {
  if (value.op != Op::buffer && value.op != Op::iota) {
    value.lasts = 0;
    for (int argument : value.arguments) value.lasts = std::gcd(value.lasts, values_[argument].lasts);
  }
  values_.push_back(std::move(value));
  return static_cast<int>(values_.size()) - 1;
}

int FusedKernel::along_row(int value) {
  if (!values_[value].per_row) return value;
  const auto known = std::ranges::find_if(
      values_, [&](const Value& other) { return other.op == Op::broadcast && other.arguments[0] == value; });
  return known != values_.end() ? static_cast<int>(known - values_.begin()) : add({Op::broadcast, {value}});
}

void FusedKernel::assign_registers() {
  std::vector<size_t> last_use(values_.size());
  for (size_t index = 0; index < values_.size(); ++index) {
    for (int argument : values_[index].arguments) last_use[argument] = index;
  }
  auto new_register = [&](bool per_row) {
    const int64_t size = (tile_rows_ * (per_row ? 1 : width_) + 2 * kLanes - 1) / kLanes * kLanes;
    return std::exchange(scratch_size_, scratch_size_ + size);
  };
  std::array<std::vector<int64_t>, 2> unused;  // By per_row.
  for (size_t index = 0; index < values_.size(); ++index) {
    Value& value = values_[index];
    for (int number : value.arguments) {
      const Value& argument = values_[number];
      if (last_use[number] != index || argument.lasts != 1 || argument.is_stored) continue;
      unused[argument.per_row].push_back(argument.offset);
      last_use[number] = 0;  // It may be another argument too.
    }
    std::vector<int64_t>& spare = unused[value.per_row];
    if (value.lasts != 1 || spare.empty()) {
      value.offset = new_register(value.per_row);
    } else {
      value.offset = spare.back();
      spare.pop_back();
    }
  }
  for (Store& store : stores_) {
    if (store.sums_offset >= 0) store.sums_offset = new_register(false);
  }
}

void FusedKernel::run(const Launch& launch, ThreadPool& pool) const {
  int64_t task_rows = run_length_;
  if (!run_length_) {
    const int64_t tiles = (rows_ + tile_rows_ - 1) / tile_rows_;
    const int64_t tasks =
        std::clamp<int64_t>(rows_ * width_ * std::ssize(values_) / kLeastTaskWork, 1, int64_t{4} * pool.threads());
    task_rows = (tiles + tasks - 1) / tasks * tile_rows_;
  }
  pool.for_each((rows_ + task_rows - 1) / task_rows,
                [&](int64_t task) { run_rows(launch, task * task_rows, std::min(rows_, (task + 1) * task_rows)); });
}

inline const float* FusedKernel::compute(const Value& value, const Launch& launch, int64_t row, int64_t rows,
                                         const float* const* known, float* result) const {
  const int64_t width = value.per_row ? 1 : width_, first = row * width, count = rows * width;
  const std::vector<int>& arguments = value.arguments;
  if (value.loop) {
    value.loop(count, result, known[arguments.front()], known[arguments[arguments.size() / 2]],
               known[arguments.back()]);
    return result;
  }
  switch (value.op) {
    case Op::constant: std::fill_n(result, count, scalar::from_bits(value.bits)); break;
    case Op::iota: value.access.indices(first, count, result); break;
    case Op::broadcast: spread(known[arguments[0]], rows, width_, result); break;
    case Op::buffer: {
      const std::byte* memory = launch.inputs[value.input].address;
      // A value that waits to be stored is copied, as another store may overwrite its source first. So is one that is
      // read past its end, where another thread may be writing.
      const float* direct = value.access.in_place(memory, first);
      if (direct && !value.is_stored && !value.is_overread) return direct;
      value.access.load(memory, first, count, result);
      break;
    }
    default: reduce_rows(value.op, known[arguments[0]], rows, width_, result);
  }
  return result;
}

void FusedKernel::run_rows(const Launch& launch, int64_t first_row, int64_t end_row) const {
  float* registers = scratch(scratch_size_);
  thread_local std::vector<const float*> locations;
  locations.resize(std::max(locations.size(), values_.size()));
  const float** known = locations.data();
  const FormulaLoop add = formula_loop(Op::add);
  for (const Store& store : stores_) {
    if (store.sums_offset >= 0) std::fill_n(registers + store.sums_offset, tile_rows_ * width_, 0.f);
  }

  for (int64_t row = first_row; row < end_row; row += tile_rows_) {
    const int64_t rows = std::min(tile_rows_, end_row - row);
    for (size_t index = 0; index < values_.size(); ++index) {
      const Value& value = values_[index];
      if (value.lasts == 1 || row == first_row || (value.lasts > 1 && row / tile_rows_ % value.lasts == 0))
        known[index] = compute(value, launch, row, rows, known, registers + value.offset);
    }
    for (const Store& store : stores_) {
      const int64_t width = values_[store.value].per_row ? 1 : width_;
      if (store.sums_offset < 0) {
        store.access.store(known[store.value], row * width, rows * width, launch.outputs[store.output].address);
      } else {
        float* sums = registers + store.sums_offset;
        add(rows * width, sums, sums, known[store.value], sums);
      }
    }
  }

  for (const Store& store : stores_) {
    if (store.sums_offset < 0) continue;
    float* sums = registers + store.sums_offset;
    for (int64_t row = 1; row < tile_rows_; ++row) add(width_, sums, sums, sums + row * width_, sums);
    store.access.store(sums, first_row / run_length_ * width_, width_, launch.outputs[store.output].address);
  }
}

}  // namespace bricks::cpu
