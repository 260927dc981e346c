#include "rl/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "tensor/error.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

const std::vector<std::string> kPresetNames = {"full", "small", "smoke"};
constexpr size_t kLargestFile = 16 << 20;
constexpr int kDeepestNesting = 32;

template <class T>
std::optional<T> read_whole_text(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool contains(const Range& range, double value) {
  return std::isfinite(value) && value <= range.high && (range.excludes_low ? value > range.low : value >= range.low);
}

std::optional<double> parse_number(std::string_view text, const Range& range) {
  const std::optional<double> value = read_whole_text<double>(text);
  return value && contains(range, *value) ? value : std::nullopt;
}

// Also takes "1e5", up to where a double still holds every whole number.
std::optional<int64_t> parse_integer(std::string_view text, const Range& range) {
  const std::optional<double> value = parse_number(text, range);
  if (!value) return std::nullopt;
  if (const std::optional<int64_t> exact = read_whole_text<int64_t>(text)) return exact;
  if (*value != std::floor(*value) || std::abs(*value) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::optional<std::vector<int64_t>> parse_integers(std::string_view text, const Range& range) {
  std::vector<int64_t> values;
  for (size_t start = 0; start <= text.size();) {
    const size_t stop = std::min(text.find(',', start), text.size());
    const std::optional<int64_t> value = parse_integer(text.substr(start, stop - start), range);
    if (!value) return std::nullopt;
    values.push_back(*value);
    start = stop + 1;
  }
  return values;
}

std::optional<bool> parse_flag(std::string_view text) {
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  return std::nullopt;
}

std::string describe(const std::string& noun, const Range& range) {
  const bool has_low = std::isfinite(range.low), has_high = std::isfinite(range.high);
  if (has_low && has_high && !range.excludes_low) return fmt::format("{} from {} to {}", noun, range.low, range.high);
  std::string text = noun;
  if (has_low) text += fmt::format(" {} {}", range.excludes_low ? "above" : "of at least", range.low);
  if (has_high) text += fmt::format(" {} at most {}", has_low ? "and" : "of", range.high);
  return text;
}

std::string text_of(const nlohmann::json& value) {
  if (value.is_string()) return value.get<std::string>();
  const std::string text = value.dump();
  return value.is_array() ? text.substr(1, text.size() - 2) : text;
}

[[noreturn]] void refuse_repeat(const std::string& source, const std::string& name) {
  throw InputError(fmt::format("{} gives {:?} twice; keep one", source, name));
}

void collect(const nlohmann::json& object, const std::string& prefix, const std::string& source, SettingTexts& texts) {
  for (const auto& item : object.items()) {
    const std::string name = prefix + item.key();
    if (item.value().is_null())
      throw InputError(fmt::format("{} gives {:?} as null; give a value, or leave it out", source, name));
    if (item.value().is_object()) {
      collect(item.value(), name + ".", source, texts);
    } else if (!texts.emplace(name, text_of(item.value())).second) {
      refuse_repeat(source, name);
    }
  }
}

// Left alone, the library would keep the last of two equal keys.
nlohmann::json parse_strictly(const std::string& text, const std::string& source) {
  using Event = nlohmann::json::parse_event_t;
  std::array<std::set<std::string>, kDeepestNesting + 2> keys;  // Of the open object at each depth.
  const auto check = [&](int depth, Event event, const nlohmann::json& parsed) {
    if (depth > kDeepestNesting)
      throw InputError(fmt::format("{} nests deeper than {} levels", source, kDeepestNesting));
    if (event == Event::object_start) keys[depth + 1].clear();
    if (event == Event::key && !keys[depth].insert(parsed.get<std::string>()).second)
      refuse_repeat(source, parsed.get<std::string>());
    return true;
  };
  try {
    return nlohmann::json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    const std::string reason = error.what();
    throw InputError(fmt::format(
        "{} is not valid JSON: {}. Save it as UTF-8, with comments after // and no comma before a closing bracket.",
        source, reason.substr(reason.find("] ") + 2, 300)));
  }
}

}  // namespace

Preset parse_preset(const std::string& name) {
  const auto found = std::find(kPresetNames.begin(), kPresetNames.end(), name);
  if (found == kPresetNames.end()) throw_unknown_name("preset", name, kPresetNames);
  return static_cast<Preset>(found - kPresetNames.begin());
}

std::string to_string(Preset preset) { return kPresetNames[static_cast<size_t>(preset)]; }

std::string to_string(const Setting::Value& value) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
          return fmt::format("{}", fmt::join(held, ","));
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

Settings::Settings(Preset preset, SettingTexts given) : preset_(preset), given_(std::move(given)) {}

template <class T, class Parse>
T Settings::declare(const std::string& name, const std::string& default_text, const std::string& accepts,
                    const std::string& meaning, const Parse& parse) {
  for (const Setting& setting : declared_) {
    if (setting.name == name) throw Error(fmt::format("setting {} is declared twice", name));
  }
  const auto read = [&](const std::string& text) -> T {
    if (const std::optional<T> value = parse(text)) return *value;
    throw InputError(fmt::format("{} cannot be {:?}; give {}", name, text, accepts));
  };
  const T default_value = read(replaced_defaults_.contains(name) ? replaced_defaults_.at(name) : default_text);
  T value = given_.contains(name) ? read(given_.at(name)) : default_value;
  declared_.push_back({name, meaning, accepts, value, default_value});
  return value;
}

int64_t Settings::integer(const std::string& name, const Default<int64_t>& defaults, Range range,
                          const std::string& meaning) {
  return declare<int64_t>(name, fmt::to_string(defaults.under(preset_)), describe("a whole number", range), meaning,
                          [&](const std::string& text) { return parse_integer(text, range); });
}

double Settings::number(const std::string& name, const Default<double>& defaults, Range range,
                        const std::string& meaning) {
  return declare<double>(name, fmt::to_string(defaults.under(preset_)), describe("a number", range), meaning,
                         [&](const std::string& text) { return parse_number(text, range); });
}

bool Settings::flag(const std::string& name, const Default<bool>& defaults, const std::string& meaning) {
  return declare<bool>(name, defaults.under(preset_) ? "true" : "false", "true or false", meaning, parse_flag);
}

std::string Settings::text(const std::string& name, const std::string& default_text, const std::string& meaning) {
  return declare<std::string>(name, default_text, "any text", meaning, [](const std::string& text) { return text; });
}

std::string Settings::choice(const std::string& name, const std::string& default_choice,
                             const std::vector<std::string>& choices, const std::string& meaning) {
  const auto parse = [&](const std::string& text) {
    return std::find(choices.begin(), choices.end(), text) != choices.end() ? std::optional(text) : std::nullopt;
  };
  return declare<std::string>(name, default_choice, fmt::format("one of {}", fmt::join(choices, ", ")), meaning, parse);
}

std::vector<int64_t> Settings::integers(const std::string& name, const Default<const char*>& defaults, Range range,
                                        const std::string& meaning) {
  return declare<std::vector<int64_t>>(name, defaults.under(preset_), describe("comma-separated whole numbers", range),
                                       meaning, [&](const std::string& text) { return parse_integers(text, range); });
}

void Settings::replace_default(const std::string& name, const Default<double>& defaults) {
  replaced_defaults_[name] = fmt::to_string(defaults.under(preset_));
}

void Settings::replace_defaults(const SettingTexts& defaults) {
  for (const auto& [name, text] : defaults) replaced_defaults_[name] = text;
}

std::optional<std::string> Settings::given(const std::string& name) const {
  return given_.contains(name) ? std::optional(given_.at(name)) : std::nullopt;
}

void Settings::reject_unknown() const {
  std::vector<std::string> names;
  names.reserve(declared_.size());
  for (const Setting& setting : declared_) names.push_back(setting.name);
  for (const auto& [name, text] : given_) {
    if (std::find(names.begin(), names.end(), name) == names.end()) throw_unknown_name("setting", name, names);
  }
}

std::string Settings::to_json() const {
  nlohmann::json object = nlohmann::json::object();
  for (const Setting& setting : declared_) {
    std::visit([&](const auto& value) { object[setting.name] = value; }, setting.value);
  }
  return object.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

SettingTexts settings_from_json(const std::string& json, const std::string& source) {
  const nlohmann::json object = parse_strictly(json, source);
  if (!object.is_object()) {
    throw InputError(fmt::format(R"({} must hold one JSON object, such as {{"steps": 1e5}})", source));
  }
  SettingTexts texts;
  collect(object, "", source, texts);
  return texts;
}

SettingTexts settings_from_file(const std::filesystem::path& path) {
  return settings_from_json(read_file(path, kLargestFile), path.string());
}

}  // namespace bricks
