#include "cli/sweep/grid.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tensor/error.h"
#include "tensor/io/embedded.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kLargestFile = 16 << 20;

// A value is read as in a settings file, and a list is one value for each job.
void collect_axes(const Json& object, const std::string& prefix, Axes& axes) {
  for (const auto& item : object.items()) {
    const std::string name = prefix + item.key();
    if (item.value().is_object()) {
      collect_axes(item.value(), name + ".", axes);
      continue;
    }
    if (item.value().is_array() && item.value().empty()) throw InputError(fmt::format("{} has no values", name));
    for (const Json& value : item.value().is_array() ? item.value() : Json::array({item.value()})) {
      if (value.is_object()) throw InputError(fmt::format("the list of {} must hold plain values", name));
      axes[name].push_back(settings_from_json(Json::object({{"value", value}}).dump(), name).at("value"));
    }
  }
}

std::vector<std::string> take(Axes& axes, const std::string& name) {
  const auto axis = axes.extract(name);
  return axis ? axis.mapped() : std::vector<std::string>();
}

Experiment read_experiment(const std::string& name, const Json& object) {
  if (!object.is_object()) throw InputError(fmt::format("experiment {:?} must be an object of settings", name));
  Experiment experiment{name};
  collect_axes(object, "", experiment.axes);
  experiment.from = take(experiment.axes, "from");
  experiment.from_tasks = take(experiment.axes, "from_task");
  if (experiment.from.empty() && !experiment.from_tasks.empty()) {
    throw InputError(fmt::format(R"({:?} has "from_task", and so needs "from")", name));
  }
  for (const std::string& folder : take(experiment.axes, "folder")) {
    if (!experiment.folder.empty() || !experiment.from.empty()) {
      throw InputError(fmt::format(R"({:?} may have one "folder", and none if it has "from")", name));
    }
    experiment.folder = folder;
  }
  return experiment;
}

bool needs(const Experiment& experiment, const Experiment& other) {
  const auto lies_in_other = [&](const std::string& data) {
    return (data + "/").starts_with("@" + other.folder + "/");
  };
  return std::ranges::count(experiment.from, other.name) > 0 ||
         (experiment.axes.contains("data") && std::ranges::any_of(experiment.axes.at("data"), lies_in_other));
}

// The keys of a JSON object have no order, and tools sort them. Experiments in a circle stay, to be refused later.
void put_sources_first(std::vector<Experiment>& experiments) {
  for (auto next = experiments.begin(); next != experiments.end(); ++next) {
    const auto ready = std::find_if(next, experiments.end(), [&](const Experiment& experiment) {
      return std::none_of(next, experiments.end(), [&](const Experiment& other) {
        return other.name != experiment.name && needs(experiment, other);
      });
    });
    if (ready != experiments.end()) std::rotate(next, ready, ready + 1);
  }
}

Grid grid_of(Json file) {
  if (!file.is_object()) throw InputError(R"(it must hold one JSON object, such as {"seed": [0, 1, 2]})");
  const Json experiments = file.value("experiments", Json{{"main", Json::object()}});
  if (!experiments.is_object() || experiments.empty()) {
    throw InputError(R"("experiments" must name some, as in {"baseline": {"agent": "dreamer"}})");
  }
  file.erase("experiments");
  Grid grid;
  collect_axes(file, "", grid.shared);
  for (const auto& item : experiments.items()) {
    const bool has_parts = item.value().is_array() && !item.value().empty();
    for (const Json& part : has_parts ? item.value() : Json::array({item.value()})) {
      grid.experiments.push_back(read_experiment(item.key(), part));
    }
  }
  put_sources_first(grid.experiments);
  return grid;
}

std::string grid_text(const std::filesystem::path& path) {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : embedded_files()) {
    if (!file.name.starts_with("sweeps/")) continue;
    if (names.emplace_back(std::filesystem::path(file.name).stem()) == path) return std::string(file.text);
  }
  if (std::filesystem::exists(path)) return read_file(path, kLargestFile);
  throw InputError(
      fmt::format("There is no grid {}. Give a file, or one of {}.", path.string(), fmt::join(names, ", ")));
}

}  // namespace

void Grid::replace(const Axes& axes) {
  for (const auto& [name, values] : axes) {
    shared[name] = values;
    for (Experiment& experiment : experiments) experiment.axes.erase(name);
  }
}

Grid read_grid(const std::filesystem::path& path) {
  const std::string content = grid_text(path);
  settings_from_json(content, path.string());  // Refuses what a settings file may not have, such as a repeated name.
  try {
    return grid_of(Json::parse(content, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true));
  } catch (const std::exception& error) {
    throw InputError(fmt::format("{} is not a grid: {}", path.string(), error.what()));
  }
}

Axes parse_axes(const std::vector<std::string>& words) {
  Axes axes;
  std::string name;
  for (const std::string& word : words) {
    if (word.starts_with("--")) {
      const size_t equals = word.find('=');
      name = word.substr(0, equals).substr(2);
      std::ranges::replace(name, '-', '_');
      std::vector<std::string>& values = axes[name];
      if (equals != std::string::npos) values.push_back(word.substr(equals + 1));
    } else if (name.empty()) {
      throw InputError(fmt::format("unexpected {:?}; write --grid FILE, or settings as --name value value", word));
    } else {
      axes[name].push_back(word);
    }
  }
  for (auto& entry : axes) {
    if (entry.second.empty()) entry.second = {"true"};
    const bool is_never_list = entry.first == "agent" || entry.first == "task" || entry.first == "seed";
    if (is_never_list && entry.second[0].find(',') != std::string::npos) {
      throw InputError(fmt::format("separate the values of --{} with spaces, not commas", entry.first));
    }
  }
  return axes;
}

}  // namespace bricks
