#include "envs/tasks.h"

#include <fmt/core.h>

#include <algorithm>

#include "envs/gym/gym.h"
#include "envs/model/model.h"
#include "envs/task_environment.h"
#include "tensor/io/spelling.h"

namespace bricks {
namespace {

constexpr int kLargestFrame = 4096;
constexpr int kLongestRepeat = 1000;
constexpr std::string_view kGymPrefix = "gym:";

struct Registration {
  std::string description;
  TaskFactory factory;
};

std::map<std::string, Registration>& registrations() {
  static std::map<std::string, Registration> by_name;
  return by_name;
}

std::optional<TaskKind> kind_of(const std::string& name) {
  if (name.starts_with(kGymPrefix)) return TaskKind::gym;
  if (name.ends_with(".xml") || name.ends_with(".XML")) return TaskKind::model;
  if (registrations().contains(name)) return TaskKind::registered;
  if (std::ranges::count(all_tasks(), name, &Task::name) > 0) return TaskKind::built_in;
  return std::nullopt;
}

void expect_between_1_and(int limit, const char* what, int value) {
  if (value < 1 || value > limit) throw InputError(fmt::format("The {} must be 1 to {}, not {}.", what, limit, value));
}

}  // namespace

void register_task(const std::string& name, const std::string& description, TaskFactory factory) {
  if (kind_of(name)) throw InputError(fmt::format("{:?} already names a task; register yours under another.", name));
  registrations()[name] = {description, std::move(factory)};
}

std::vector<TaskName> task_names() {
  std::vector<TaskName> names;
  for (const Task& task : all_tasks()) names.push_back({task.name, task.description});
  for (const auto& [name, registration] : registrations()) names.push_back({name, registration.description});
  return names;
}

TaskKind expect_task(const std::string& name) {
  if (const std::optional<TaskKind> kind = kind_of(name)) return *kind;
  std::vector<std::string> names;
  for (const TaskName& known : task_names()) names.push_back(known.name);
  // Gymnasium's ids end in a version, as in "CartPole-v1".
  if (name.find("-v") != std::string::npos) names.push_back(std::string(kGymPrefix) + name);
  spelling::throw_unknown_name("task", name, names);
}

std::map<std::string, std::string> task_defaults(const std::string& name) {
  const TaskKind kind = expect_task(name);
  if (kind == TaskKind::gym || kind == TaskKind::registered) return {{"action_repeat", "1"}};
  return {};
}

Senses default_senses(const std::string& name, const EnvironmentOptions& options) {
  const TaskKind kind = expect_task(name);
  if (kind == TaskKind::gym) return gym_senses(name.substr(kGymPrefix.size()), options);
  if (kind != TaskKind::registered) return {.pixels = true};
  const EnvironmentSpec spec = make_environment(name, options)->spec();
  return {.pixels = spec.frame_size > 0, .state = spec.state_size > 0};
}

std::unique_ptr<Environment> make_environment(const std::string& name, const EnvironmentOptions& options) {
  const TaskKind kind = expect_task(name);
  expect_between_1_and(kLargestFrame, "frame size", options.frame_size);
  if (kind == TaskKind::registered) return registrations().at(name).factory(options);
  if (kind == TaskKind::gym) {
    expect_between_1_and(kLongestRepeat, "action repeat", options.action_repeat);
    return gym_environment(name.substr(kGymPrefix.size()), options);
  }
  Task task = kind == TaskKind::model ? model_task(name, options) : find_task(name);
  expect_between_1_and(task.domain.control_steps, "action repeat", options.action_repeat);
  return task_environment(std::move(task), options);
}

}  // namespace bricks
