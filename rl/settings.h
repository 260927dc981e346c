#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tensor/io/spelling.h"

namespace bricks {

// `full` has the papers' sizes, `small` trains in minutes on two cores, and `smoke` in seconds.
enum class Preset : uint8_t { full, small, smoke };

Preset parse_preset(const std::string& name);  // Throws InputError.
std::string to_string(Preset preset);

// A setting's default under each preset: `512`, `{512, 128}` or `{512, 128, 16}`. One that is left out repeats the
// one before it.
template <class T>
struct Default {
  T full, small, smoke;

  Default(T all) : Default(all, all, all) {}
  Default(T full, T reduced) : Default(full, reduced, reduced) {}
  Default(T full, T small, T smoke) : full(std::move(full)), small(std::move(small)), smoke(std::move(smoke)) {}

  const T& under(Preset preset) const {
    return preset == Preset::full ? full : (preset == Preset::small ? small : smoke);
  }
};

// The numbers that a setting accepts.
struct Range {
  double low = -std::numeric_limits<double>::infinity(), high = std::numeric_limits<double>::infinity();
  bool excludes_low = false;

  static Range at_least(double low) { return {.low = low}; }
  static Range above(double low) { return {.low = low, .excludes_low = true}; }
  static Range between(double low, double high) { return {.low = low, .high = high}; }  // Both included.
};

// One declared setting, for listings and config files.
struct Setting {
  using Value = std::variant<bool, int64_t, double, std::string, std::vector<int64_t>>;

  std::string name, meaning;
  std::string accepts;  // "a whole number of at least 1"
  Value value, default_value;
};

std::string to_string(const Setting::Value& value);  // As it would be typed: "true", "0.0001", "32,64,128".

// What the user asked for, by setting name: {"steps", "1e5"}, {"encoder.channels", "16,32,64"}.
using SettingTexts = std::map<std::string, std::string>;

// Resolves settings as they are declared. A declaration gives the name, the defaults, the valid values and the
// meaning, and returns the value in force, so it stands where the value is needed:
//
//   Settings settings(Preset::small, {{"rssm.deter", "256"}});
//   RssmConfig config{.deter = settings.integer("rssm.deter", {512, 128, 16}, Range::at_least(1), "Width of h")};
//   settings.reject_unknown();
//
// The user's text comes first, then a replaced default, then the declared one. A bad value is an InputError.
class Settings {
 public:
  explicit Settings(Preset preset = Preset::full, SettingTexts given = {});

  int64_t integer(const std::string& name, const Default<int64_t>& defaults, Range range, const std::string& meaning);
  double number(const std::string& name, const Default<double>& defaults, Range range, const std::string& meaning);
  bool flag(const std::string& name, const Default<bool>& defaults, const std::string& meaning);
  std::string text(const std::string& name, const std::string& default_text, const std::string& meaning);
  std::string choice(const std::string& name, const std::string& default_choice,
                     const std::vector<std::string>& choices, const std::string& meaning);
  // One or more whole numbers, each within the range. The defaults are written as a user would: {"32,64", "16"}.
  std::vector<int64_t> integers(const std::string& name, const Default<const char*>& defaults, Range range,
                                const std::string& meaning);

  // Changes the default of a numeric setting or flag that is declared later. This is how an agent adapts the training
  // loop's settings, and those of parts that it shares with other agents.
  void replace_default(const std::string& name, const Default<double>& defaults);
  void replace_defaults(const SettingTexts& defaults);  // The same for settings of any type, under every preset.

  // What the user wrote for a setting, if anything, for where that decides which others exist.
  std::optional<std::string> given(const std::string& name) const;

  // Call after the last declaration. Throws InputError, suggesting the nearest name, if a given one was not declared.
  void reject_unknown() const;

  Preset preset() const { return preset_; }
  const std::vector<Setting>& declared() const { return declared_; }  // In the order of declaration.
  std::string to_json() const;                                        // One flat object of every declared value.

 private:
  template <class T, class Parse>
  T declare(const std::string& name, const std::string& default_text, const std::string& accepts,
            const std::string& meaning, const Parse& parse);

  Preset preset_;
  SettingTexts given_, replaced_defaults_;
  std::vector<Setting> declared_;
};

// Reads a JSON object of settings. Nested objects give dotted names. Errors name `source`, such as the file's path.
SettingTexts settings_from_json(const std::string& json, const std::string& source);
SettingTexts settings_from_file(const std::filesystem::path& path);  // Of at most 16 MiB.

using spelling::nearest_name;
using spelling::throw_unknown_name;

}  // namespace bricks
