#include "rl/recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tensor/io/npz.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;
using Shapes = std::map<std::string, Shape>;

constexpr double kMostValues = 4e9;  // In one array: 325,000 frames of 64 x 64.

[[noreturn]] void refuse(const fs::path& file, const std::string& reason) {
  throw InputError(fmt::format("The episode {} {}.", file.string(), reason));
}

// Where a file keeps what is needed. All its other arrays are left unread: they may be of any type, such as strings or
// pickled objects.
struct Contents {
  Shapes shapes;      // Under our keys.
  std::string alias;  // The key of ours that the file calls "observation", if any.
  int64_t rows = 0;

  std::set<std::string> names() const {
    std::set<std::string> names;
    for (const auto& [key, shape] : shapes) names.insert(key == alias ? "observation" : key);
    return names;
  }
};

Contents find_arrays(const fs::path& file, Observed observed) {
  const std::vector<std::string> seen = keys_of(observed);
  std::set<std::string> keys{"action", "reward", "discount", "is_first", "is_last", "is_terminal"};
  keys.insert(seen.begin(), seen.end());
  Contents contents{.shapes = read_npz_shapes(file, keys), .alias = {}};
  auto is_missing = [&](const std::string& key) { return !contents.shapes.contains(key); };
  if (std::ranges::any_of(seen, is_missing)) {
    for (const auto& [name, shape] : read_npz_shapes(file, {"observation"})) {
      const std::string key = shape.size() > 2 ? "image" : "state";
      if (keys.contains(key) && is_missing(key)) contents.shapes[contents.alias = key] = shape;
    }
  }
  for (const std::string key : {"image", "state", "action", "reward"}) {
    if (!keys.contains(key) || !is_missing(key)) continue;
    refuse(file, fmt::format("has no '{}'; it needs {}, action and reward", key, fmt::join(seen, ", ")));
  }
  const Shape& observations = contents.shapes.at(seen.front());
  contents.rows = observations.empty() ? 0 : observations[0];
  return contents;
}

void expect_frames(const fs::path& file, const Shape& image, int size) {
  if (image.size() != 4 || (image[3] != 3 && image[1] != 3)) {
    refuse(file, fmt::format("has an 'image' of {}; save RGB frames as [rows, height, width, 3]", to_string(image)));
  }
  const int64_t height = image[image[3] == 3 ? 1 : 2], width = image[image[3] == 3 ? 2 : 3];
  if (height == size && width == size) return;
  if (height == 0) refuse(file, "has no frames; give --observation state, or record under --render true");
  refuse(file, fmt::format("has frames of {0} x {1}, and this run's are {2} x {2}; {3}record at that size", height,
                           width, size, height == width ? fmt::format("give --frame_size {}, or ", height) : ""));
}

void expect_column(const fs::path& file, const std::string& key, const Shape& shape, int64_t rows,
                   const EnvironmentSpec& spec) {
  const bool may_lack_a_row = key != "image" && key != "state";
  if (shape.empty() || (shape[0] != rows && !(may_lack_a_row && shape[0] == rows - 1))) {
    refuse(file, fmt::format("has {} frames, but its '{}' is {}; give each frame a row", rows, key, to_string(shape)));
  }
  double values = 1;  // In a row. A damaged header's product may not fit an integer.
  for (size_t axis = 1; axis < shape.size(); ++axis) values *= static_cast<double>(shape[axis]);
  if (key == "action" || key == "state") {
    const int wanted = key == "action" ? spec.action_size : spec.state_size;
    if (values != wanted && !(key == "action" && spec.discrete && values == 1)) {
      refuse(file, fmt::format("has {}s of size {}, and this task's are of size {}; give the --task that it shows", key,
                               values, wanted));
    }
  } else if (key != "image" && values != 1) {
    refuse(file, fmt::format("has a '{}' of {}; give one value for each frame", key, to_string(shape)));
  }
  if (values * static_cast<double>(rows) > kMostValues) {
    refuse(file, fmt::format("has more than {:.0f} billion values in its '{}' of {}; give each episode its own file",
                             kMostValues / 1e9, key, to_string(shape)));
  }
}

Contents checked_contents(const fs::path& file, const EnvironmentSpec& spec, Observed observed) {
  Contents contents = find_arrays(file, observed);
  if (has_frames(observed)) expect_frames(file, contents.shapes.at("image"), spec.frame_size);
  if (contents.rows < 1) refuse(file, "has no rows; remove it");
  for (const auto& [key, shape] : contents.shapes) expect_column(file, key, shape, contents.rows, spec);
  return contents;
}

bool is_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

// f32 [rows, S]
Array clean_states(const fs::path& file, const Array& states) {
  const std::vector<float> values = states.floats();
  if (!is_finite(values)) refuse(file, "has a NaN or an infinity in its 'state'; mend or remove it");
  return {values, {states.shape()[0], states.size() / states.shape()[0]}};
}

Array as_bytes(const fs::path& file, Array frames) {
  const bool is_float = frames.dtype() == DType::f32 || frames.dtype() == DType::f64;
  if (frames.dtype() != DType::f32) frames = frames.converted(DType::f32);
  const std::span values = frames.as<float>();
  if (!std::ranges::all_of(values, [](float value) { return value >= 0 && value <= 255; })) {
    refuse(file, "has pixels outside 0..255; save them as uint8, or as floats in 0..1");
  }
  const float scale = is_float && std::ranges::max(values) <= 1.001f ? 255 : 1;
  for (float& value : values) value = std::rint(value * scale);
  return frames.converted(DType::u8);
}

// u8 [rows, H, W, 3], from any type and from channels first.
Array clean_frames(const fs::path& file, Array frames) {
  if (frames.dtype() != DType::u8) frames = as_bytes(file, std::move(frames));
  const Shape& shape = frames.shape();
  if (shape[3] == 3) return frames;
  Array turned(DType::u8, {shape[0], shape[2], shape[3], 3});
  const int64_t pixels = shape[2] * shape[3];
  const std::byte* source = frames.bytes().data();
  for (int64_t plane = 0; plane < 3 * shape[0]; ++plane) {
    std::byte* target = turned.bytes().data() + plane / 3 * 3 * pixels + plane % 3;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) target[3 * pixel] = *source++;
  }
  return turned;
}

// A key's `size` values, or `absent` where it has none. One that is a row short has a value for each
// transition, as Gymnasium gives them, and so lacks row 0.
std::vector<float> column(const NamedArrays& arrays, const std::string& key, int64_t size, float absent = 0) {
  std::vector<float> values = arrays.contains(key) ? arrays.at(key).floats() : std::vector<float>();
  values.insert(values.begin(), size - values.size(), absent);
  return values;
}

// "is_first", "is_last", "is_terminal" and "discount", each from whichever of them the file has.
NamedArrays clean_flags(const NamedArrays& arrays, int64_t rows) {
  std::vector<float> firsts = column(arrays, "is_first", rows);
  if (arrays.contains("is_first") && arrays.at("is_first").size() < rows) {  // It marks the frame that a step left.
    std::shift_left(firsts.begin(), firsts.end(), 1);
    firsts.back() = 0;
  }
  const std::vector<float> lasts = column(arrays, "is_last", rows), terminals = column(arrays, "is_terminal", rows),
                           discounts = column(arrays, "discount", rows, 1);
  const bool has_terminals = arrays.contains("is_terminal");

  NamedArrays flags{{"discount", Array(DType::f32, {rows})}};
  auto add = [&](const char* key) { return (flags[key] = Array(DType::boolean, {rows})).as<bool>(); };
  const std::span is_first = add("is_first"), is_last = add("is_last"), is_terminal = add("is_terminal");
  const std::span discount = flags["discount"].as<float>();
  for (int64_t row = 0; row < rows; ++row) {
    is_first[row] = row == 0 || is_last[row - 1];
    is_last[row] = row + 1 == rows || firsts[row + 1] != 0 || lasts[row] != 0;
    is_terminal[row] = !is_first[row] && (has_terminals ? terminals[row] != 0 : discounts[row] == 0);
    discount[row] = is_terminal[row] ? 0 : 1;
  }
  return flags;
}

// Discrete actions may be saved as the numbers of the choices. One that is no choice leaves a row of zeros.
Array one_hot_rows(const Array& numbers, int64_t choices) {
  const std::vector<float> values = numbers.floats();
  Array rows(DType::f32, {numbers.size(), choices});
  const std::span entries = rows.as<float>();
  for (int64_t entry = 0; entry < std::ssize(entries); ++entry) {
    entries[entry] = values[entry / choices] == static_cast<float>(entry % choices) ? 1 : 0;
  }
  return rows;
}

bool is_one_hot(std::span<const float> action) {
  return std::ranges::count(action, 1.f) == 1 && std::ranges::count(action, 0.f) == std::ssize(action) - 1;
}

// Adds "action" and "reward" to a recording that has its flags.
void clean_transitions(const fs::path& file, NamedArrays& arrays, const EnvironmentSpec& spec, Recording& recording) {
  const std::span is_first = recording.columns.at("is_first").as<bool>();
  const int64_t rows = std::ssize(is_first), width = spec.action_size;
  Array& saved = arrays.at("action");
  const bool is_numbered = spec.discrete && width > 1 && saved.size() == saved.shape()[0];
  if (is_numbered) saved = one_hot_rows(saved, width);

  std::vector<float> actions = column(arrays, "action", rows * width), rewards = column(arrays, "reward", rows);
  for (int64_t row = 0; row < rows; ++row) {
    const std::span action = std::span(actions).subspan(row * width, width);
    if (is_first[row]) {  // Nothing led here, whatever stands in for that.
      recording.had_first_action |=
          std::ranges::any_of(action.subspan(is_numbered ? 1 : 0), [](float value) { return std::abs(value) > 0; });
      std::ranges::fill(action, 0.f);
      rewards[row] = 0;
    } else if (!std::isfinite(rewards[row]) || !is_finite(action)) {
      refuse(file, fmt::format("has a NaN or an infinity in the action or reward of row {}; mend or remove it", row));
    } else if (spec.discrete && !is_one_hot(action)) {
      refuse(file, fmt::format("has none of this task's {} choices as the action of row {}; save one-hot vectors, or "
                               "numbers from 0",
                               width, row));
    }
    for (float& value : action) {
      recording.had_large_actions |= std::abs(value) > 1;
      value = std::clamp(value, -1.f, 1.f);
    }
  }
  recording.columns["action"] = Array(actions, {rows, width});
  recording.columns["reward"] = Array(rewards, {rows});
}

}  // namespace

int64_t count_rows(const fs::path& file, const EnvironmentSpec& spec, Observed observed) {
  return checked_contents(file, spec, observed).rows;
}

Recording read_recording(const fs::path& file, const EnvironmentSpec& spec, Observed observed) {
  const Contents contents = checked_contents(file, spec, observed);
  NamedArrays arrays = read_npz(file, contents.names());
  if (!contents.alias.empty()) arrays[contents.alias] = std::move(arrays.at("observation"));

  Recording recording{.columns = clean_flags(arrays, contents.rows)};
  clean_transitions(file, arrays, spec, recording);
  const Array unobserved(DType::f32, {contents.rows, 0});
  recording.columns["image"] =
      has_frames(observed) ? clean_frames(file, std::move(arrays.at("image"))) : Array(unobserved);
  recording.columns["state"] = has_state(observed) ? clean_states(file, arrays.at("state")) : Array(unobserved);
  return recording;
}

}  // namespace bricks
