#include "rl/checkpoint.h"

#include <fmt/core.h>

#include <charconv>

#include "tensor/io/safetensors.h"

namespace bricks {

int64_t Checkpoint::step() const { return saved_counter(arrays, "run/step"); }

void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint) {
  write_safetensors(path, checkpoint.arrays,
                    {{"run_format", std::to_string(kRunFormat)},
                     {"metrics_bytes", std::to_string(checkpoint.metrics.lines_bytes)},
                     {"events_bytes", std::to_string(checkpoint.metrics.events_bytes)},
                     {"milliseconds", std::to_string(static_cast<int64_t>(1000 * checkpoint.seconds))}});
}

Checkpoint read_checkpoint(const std::filesystem::path& path) {
  Safetensors file = read_safetensors(path);
  auto number = [&](const std::string& key) {
    const std::string& text = file.metadata[key];
    int64_t value = -1;
    std::from_chars(text.data(), text.data() + text.size(), value);
    if (value < 0) throw InputError(fmt::format("{} is not a run's checkpoint: it lacks '{}'.", path.string(), key));
    return value;
  };
  if (const int64_t format = number("run_format"); format != kRunFormat) {
    throw InputError(fmt::format("{} has format {}, and this build reads format {}; use the build that wrote it.",
                                 path.string(), format, kRunFormat));
  }
  return {.arrays = std::move(file.arrays),
          .metrics = {number("metrics_bytes"), number("events_bytes")},
          .seconds = static_cast<double>(number("milliseconds")) / 1000};
}

NamedArrays read_variables(const NamedVariables& variables) {
  NamedArrays arrays;
  for (const auto& [key, variable] : variables) arrays[key] = variable.read();
  return arrays;
}

void write_variables(const NamedVariables& variables, const NamedArrays& saved) {
  for (const auto& [key, variable] : variables) {
    variable.write(saved_array(saved, key, variable.dtype(), variable.shape()));
  }
}

int64_t bytes_of(const NamedVariables& variables) {
  int64_t bytes = 0;
  for (const auto& [key, variable] : variables) {
    bytes += element_count(variable.shape()) * static_cast<int64_t>(size_of(variable.dtype()));
  }
  return bytes;
}

const Array& saved_array(const NamedArrays& saved, const std::string& key, DType dtype, const Shape& shape) {
  const auto found = saved.find(key);
  if (found != saved.end() && found->second.dtype() == dtype && found->second.shape() == shape) return found->second;
  const std::string held =
      found == saved.end() ? "nothing" : to_string(found->second.dtype()) + to_string(found->second.shape());
  throw InputError(
      fmt::format("The checkpoint has {} for '{}' where {}{} is needed; use the config.json that it was written with.",
                  held, key, to_string(dtype), to_string(shape)));
}

Array counter_array(int64_t value) { return {std::vector{value}, {}}; }

int64_t saved_counter(const NamedArrays& saved, const std::string& key) {
  return saved_array(saved, key, DType::i64, {}).as<int64_t>()[0];
}

void add_under(const std::string& prefix, NamedArrays part, NamedArrays& whole) {
  for (auto& [key, array] : part) whole[prefix + key] = std::move(array);
}

NamedArrays part_under(const std::string& prefix, const NamedArrays& whole) {
  NamedArrays part;
  for (auto entry = whole.lower_bound(prefix); entry != whole.end() && entry->first.starts_with(prefix); ++entry) {
    part[entry->first.substr(prefix.size())] = entry->second;
  }
  return part;
}

NamedArrays take_under(const std::string& prefix, NamedArrays& whole) {
  NamedArrays part;
  for (auto& [key, array] : whole) {
    if (key.starts_with(prefix)) part[key.substr(prefix.size())] = std::move(array);
  }
  return part;
}

}  // namespace bricks
