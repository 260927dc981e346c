#include "rl/rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace bricks {
namespace {

template <class T>
Array scalar_array(T value) {
  Array array(dtype_of<T>(), {});
  array.as<T>()[0] = value;
  return array;
}

}  // namespace

Row make_row(TimeStep step, std::span<const float> action) {
  Row row{{"action", Array(DType::f32, {std::ssize(action)})},
          {"reward", scalar_array(step.reward)},
          {"discount", scalar_array(step.is_terminal ? 0.f : 1.f)},
          {"is_first", scalar_array(step.is_first)},
          {"is_last", scalar_array(step.is_last)},
          {"is_terminal", scalar_array(step.is_terminal)}};
  if (!step.is_first) row["action"].assign(std::as_bytes(action));
  row["image"] = std::move(step.frame);
  row["state"] = std::move(step.state);
  return row;
}

Rows make_rows(std::vector<TimeStep> steps, std::span<const float> actions) {
  const size_t action_size = actions.size() / steps.size();
  Rows rows;
  for (TimeStep& step : steps) {
    rows.push_back(make_row(std::move(step), actions.subspan(rows.size() * action_size, action_size)));
  }
  return rows;
}

Row blank_row(const EnvironmentSpec& spec) {
  return make_row(
      {.frame = Array(DType::u8, {spec.frame_size, spec.frame_size, 3}), .state = Array(DType::f32, {spec.state_size})},
      std::vector<float>(spec.action_size));
}

void draw_actions(const EnvironmentSpec& spec, Draws& draws, std::span<float> actions) {
  for (float& action : actions) action = spec.discrete ? 0 : static_cast<float>(draws.uniform(-1, 1));
  for (size_t first = 0; spec.discrete && first < actions.size(); first += spec.action_size) {
    actions[first + draws.below(spec.action_size)] = 1;
  }
}

double total_reward(const NamedArrays& stacked) {
  const std::span rewards = stacked.at("reward").as<float>();
  return std::accumulate(rewards.begin(), rewards.end(), 0.0);
}

Array stack_key(std::span<const Row> rows, const std::string& key) {
  const Array& first = rows.front().at(key);
  Array stacked(first.dtype(), with_leading({std::ssize(rows)}, first.shape()));
  auto next = stacked.bytes().begin();
  for (const Row& row : rows) {
    const Array& part = row.at(key);
    if (part.dtype() != first.dtype() || part.shape() != first.shape()) {
      throw Error(fmt::format("An environment's '{}' changed from {}{} to {}{}.", key, to_string(first.dtype()),
                              to_string(first.shape()), to_string(part.dtype()), to_string(part.shape())));
    }
    next = std::copy(part.bytes().begin(), part.bytes().end(), next);
  }
  return stacked;
}

NamedArrays stack_rows(const Rows& rows) {
  NamedArrays stacked;
  if (rows.empty()) return stacked;
  for (const auto& entry : rows.front()) stacked[entry.first] = stack_key(rows, entry.first);
  return stacked;
}

Row row_of(const NamedArrays& stacked, int64_t index) {
  Row row;
  for (const auto& [key, column] : stacked) {
    row[key] = reshaped(array_rows(column, index, index + 1), {column.shape().begin() + 1, column.shape().end()});
  }
  return row;
}

void expect_rows(const NamedArrays& stacked, int64_t count, const Row& like) {
  for (const auto& [key, example] : like) {
    const Shape shape = with_leading({count}, example.shape());
    const auto found = stacked.find(key);
    if (found == stacked.end() || found->second.dtype() != example.dtype() || found->second.shape() != shape) {
      throw InputError(fmt::format("there is no '{}' of {}{}", key, to_string(example.dtype()), to_string(shape)));
    }
  }
}

void Episode::add(Row row) {
  for (const auto& [key, value] : latest_) {
    std::vector<std::byte>& earlier = earlier_[key];
    earlier.insert(earlier.end(), value.bytes().begin(), value.bytes().end());
  }
  latest_ = std::move(row);
  ++size_;
}

Row Episode::row(int64_t index) const {
  Row row = latest_;
  if (index == size_ - 1) return row;
  for (auto& [key, value] : row) {
    value.assign(std::span(earlier_.at(key)).subspan(index * value.bytes().size(), value.bytes().size()));
  }
  return row;
}

NamedArrays Episode::stacked() const {
  NamedArrays stacked;
  for (const auto& [key, value] : latest_) {
    const std::span bytes = (stacked[key] = Array(value.dtype(), with_leading({size_}, value.shape()))).bytes();
    if (size_ > 1) std::copy(earlier_.at(key).begin(), earlier_.at(key).end(), bytes.begin());
    std::copy_backward(value.bytes().begin(), value.bytes().end(), bytes.end());
  }
  return stacked;
}

Shape with_leading(const Shape& leading, const Shape& rest) {
  Shape shape = leading;
  for (const int64_t extent : rest) shape.push_back(extent);
  return shape;
}

Array array_rows(const Array& array, int64_t start, int64_t stop) {
  Shape shape = array.shape();
  const size_t row_bytes = array.bytes().size() / shape[0];
  shape[0] = stop - start;
  Array rows(array.dtype(), shape);
  rows.assign(array.bytes().subspan(start * row_bytes, (stop - start) * row_bytes));
  return rows;
}

Array reshaped(const Array& array, Shape shape) {
  Array result(array.dtype(), std::move(shape));
  result.assign(array.bytes());
  return result;
}

}  // namespace bricks
