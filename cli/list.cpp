#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "envs/tasks.h"
#include "rl/run_config.h"

namespace bricks {
namespace {

std::string name_line(const std::string& name, const std::string& description) {
  return fmt::format("  {:<26}{}\n", name, description);
}

template <class Entries>
void list_names(const char* topic, const char* heading, const Entries& entries, Reply& reply) {
  reply.text += fmt::format("{}\n", heading);
  for (const auto& entry : entries) {
    reply.text += name_line(entry.name, entry.description);
    reply.json[topic].push_back({{"name", entry.name}, {"description", entry.description}});
  }
}

void list_settings(const RunConfig& config, Reply& reply) {
  reply.text += fmt::format("Settings of {} under --preset {}\n", config.agent, to_string(config.settings.preset()));
  // An agent declares its settings before the loop does, but the loop's are the ones most often looked for.
  std::vector<Setting> settings = config.settings.declared();
  auto find = [&](const char* name) { return std::ranges::find(settings, name, &Setting::name); };
  std::rotate(std::next(find("preset")), find("seed"), settings.end());
  for (const Setting& setting : settings) {
    reply.text += fmt::format("  --{:<28} {:<14} {}\n", setting.name, to_string(setting.value), setting.meaning);
    reply.json["settings"].push_back({{"name", setting.name},
                                      {"default", std::visit([](const auto& own) { return Json(own); }, setting.value)},
                                      {"accepts", setting.accepts},
                                      {"meaning", setting.meaning}});
  }
}

}  // namespace

Reply list_command(const Request& request) {
  const RunConfig config(request.settings);
  Reply reply;
  auto wants = [&](const char* topic) {
    if (request.topic.empty() && !reply.text.empty()) reply.text += "\n";
    return request.topic.empty() || request.topic == topic;
  };
  if (wants("agents")) list_names("agents", "Agents", agent_kinds(), reply);
  if (wants("tasks")) {
    list_names("tasks", "Tasks", task_names(), reply);
    reply.text += name_line("gym:ID", "Any Gymnasium environment, such as gym:CartPole-v1") +
                  name_line("FILE.xml", "A MuJoCo model of your own");
  }
  if (wants("settings")) list_settings(config, reply);
  if (reply.text.empty()) throw_unknown_name("topic", request.topic, {"agents", "tasks", "settings"});
  return reply;
}

}  // namespace bricks
