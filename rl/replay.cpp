#include "rl/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "tensor/ops.h"

namespace bricks {
namespace {

// The columns that follow the action.
constexpr std::array kScalarKeys{"reward", "is_first", "is_terminal", "is_last"};

int64_t number_columns(const EnvironmentSpec& spec) { return spec.action_size + std::ssize(kScalarKeys); }

}  // namespace

int64_t ReplayConfig::rows_before_sampling() const {
  if (layout.within_episodes) return length;
  return layout.context_rows > 0 ? window() : 2;
}

double ReplayConfig::row_bytes() const {
  const Row blank = blank_row(spec);
  size_t total = number_columns(spec) * sizeof(float);
  for (const std::string& key : keys_of(layout.observed)) total += blank.at(key).bytes().size();
  for (const auto& [name, field] : layout.stored) total += element_count(field.shape) * size_of(field.dtype);
  return static_cast<double>(total);
}

double ReplayConfig::changing_row_bytes() const {
  size_t total = 0;
  for (const auto& [name, field] : layout.stored)
    total += field.is_fixed ? 0 : element_count(field.shape) * size_of(field.dtype);
  return static_cast<double>(total);
}

Replay::Replay(const ReplayConfig& config)
    : config_(config), index_(config.environments, config.depth, config.recorded) {
  const int64_t rows = config.played_rows() + config.recorded;
  const Row blank = blank_row(config.spec);
  for (const std::string& key : keys_of(config.layout.observed)) {
    observations_[key] = Variable(blank.at(key).dtype(), with_leading({rows}, blank.at(key).shape()));
  }
  numbers_ = Variable(DType::f32, {rows, number_columns(config.spec)});
  for (const auto& [name, field] : config.layout.stored) {
    stored_[name] = Variable(field.dtype, with_leading({rows}, field.shape));
    if (!field.is_fixed) changing_[name] = stored_[name];
  }
}

void Replay::add(const Rows& rows) {
  write(index_.row(0, index_.time()), rows);
  index_.advance(stack_key(rows, "is_first").as<bool>());
}

void Replay::revise_latest(int environment, const Row& row) const {
  write(index_.row(environment, index_.time() - 1), {&row, 1});
}

void Replay::add_recorded(const NamedArrays& columns, const NamedArrays& stored) {
  const int64_t rows = columns.at("is_first").size(),
                first_row = index_.add_recorded(columns.at("is_first").as<bool>());
  const int64_t room = config_.played_rows() + config_.recorded - first_row;  // Before the ring's end.
  auto put_rows = [&](const Variable& table, const Array& values) {
    if (rows <= room) return table.write_rows(first_row, values);
    table.write_rows(first_row, array_rows(values, 0, room));
    table.write_rows(config_.played_rows(), array_rows(values, room, rows));
  };
  for (const auto& [key, table] : observations_) put_rows(table, columns.at(key));
  put_rows(numbers_, numbers_of(columns));
  for (const auto& [name, field] : config_.layout.stored) {
    const Shape shape = with_leading({rows}, field.shape);
    const Array values = stored.contains(name) ? stored.at(name).converted(field.dtype) : Array(field.dtype, shape);
    if (values.shape() != shape) {
      throw Error(
          fmt::format("The stored field '{}' must be {}, not {}.", name, to_string(shape), to_string(values.shape())));
    }
    put_rows(stored_.at(name), values);
  }
}

void Replay::write(int64_t first_row, std::span<const Row> rows) const {
  for (const auto& [key, table] : observations_) table.write_rows(first_row, stack_key(rows, key));
  NamedArrays columns{{"action", stack_key(rows, "action")}};
  for (const char* key : kScalarKeys) columns[key] = stack_key(rows, key);
  numbers_.write_rows(first_row, numbers_of(columns));
}

Array Replay::numbers_of(const NamedArrays& columns) const {
  const int64_t rows = columns.at("reward").size(), width = number_columns(config_.spec);
  Array result(DType::f32, {rows, width});
  float* column = result.as<float>().data();
  auto add_columns = [&](const char* key) {
    const std::vector<float> values = columns.at(key).floats();
    const int64_t count = std::ssize(values) / rows;
    for (int64_t row = 0; row < rows; ++row) std::copy_n(&values[row * count], count, column + row * width);
    column += count;
  };
  add_columns("action");
  for (const char* key : kScalarKeys) add_columns(key);
  return result;
}

Array Replay::latest_rows() const {
  std::vector<int32_t> rows(config_.environments);
  for (int environment = 0; environment < config_.environments; ++environment) {
    rows[environment] = index_.row(environment, index_.time() - 1);
  }
  return {rows, {config_.environments}};
}

Array Replay::sample(Draws draws) {
  if (!config_.layout.is_read) return {DType::i32, {config_.window(), config_.batch}};
  if (config_.layout.within_episodes) {
    return index_.sample_slices(config_.layout.context_rows, config_.length, config_.batch, draws,
                                config_.layout.alignment);
  }
  return config_.layout.context_rows > 0 ? index_.sample_windows(config_.window(), config_.batch, draws)
                                         : index_.sample_episodes(config_.window(), config_.batch, draws);
}

Batch Replay::gather(const Tensor& rows) const {
  const Tensor numbers = take(numbers_.value(), rows);
  const int64_t actions = config_.spec.action_size;
  NamedTensors scalars, stored, seen;
  for (int64_t column = 0; column < std::ssize(kScalarKeys); ++column) {
    scalars[kScalarKeys[column]] = select(numbers, -1, actions + column);
  }
  for (const auto& [name, table] : stored_) stored[name] = take(table.value(), rows);
  for (const auto& [key, table] : observations_) seen[key] = take(table.value(), rows);
  return {.image = seen["image"],
          .action = slice(numbers, -1, 0, actions),
          .reward = scalars.at("reward"),
          .is_first = scalars.at("is_first"),
          .is_terminal = scalars.at("is_terminal"),
          .is_last = scalars.at("is_last"),
          .stored = stored,
          .state = seen["state"]};
}

void Replay::store(const Tensor& rows, const NamedTensors& values) const {
  for (const auto& [name, table] : changing_) {
    table.assign(put(table.value(), rows, cast(values.at(name), table.dtype())));
  }
}

// Stored fields are saved oldest first and without unused rows, so the result does not depend on the tables' size.
NamedArrays Replay::save() const {
  NamedArrays saved = index_.save();
  const int64_t used = (index_.time() - oldest_time()) * config_.environments;
  for (const auto& [name, table] : changing_) {
    if (config_.recorded > 0) saved["recorded/" + name] = table.read_rows(config_.played_rows(), config_.recorded);
    const std::span bytes = (saved["stored/" + name] = table.read_rows(0, used)).bytes();
    const int64_t row_bytes = std::ssize(bytes) / std::max<int64_t>(used, 1);
    std::rotate(bytes.begin(), bytes.begin() + index_.row(0, oldest_time()) * row_bytes, bytes.end());
  }
  return saved;
}

void Replay::restore(const NamedArrays& saved, const EpisodeReader& read) {
  index_.restore(saved);
  for (const EpisodeSpan& span : index_.episodes()) {
    const NamedArrays columns = read(span);
    auto put_rows = [&](const Variable& table, const Array& values) {  // Other environments' rows lie between them.
      for (int64_t row = 0; row < span.length; ++row) {
        table.write_rows(index_.row(span.environment, span.start + row), array_rows(values, row, row + 1));
      }
    };
    for (const auto& [key, table] : observations_) put_rows(table, columns.at(key));
    put_rows(numbers_, numbers_of(columns));
  }
  const int64_t environments = config_.environments;
  for (const auto& [name, table] : changing_) {
    if (config_.recorded > 0) table.write_rows(config_.played_rows(), saved.at("recorded/" + name));
    const Array& rows = saved.at("stored/" + name);
    const int64_t times = rows.shape().at(0) / environments;
    for (int64_t time = 0; time < times; ++time) {
      table.write_rows(index_.row(0, index_.time() - times + time),
                       array_rows(rows, time * environments, (time + 1) * environments));
    }
  }
}

}  // namespace bricks
