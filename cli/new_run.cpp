#include "cli/new_run.h"

#include <fmt/core.h>

#include "cli/session.h"
#include "rl/agents/bricks_wm.h"

namespace bricks {
namespace {

// A run's config.json lists every setting, so on top of one an ablation would change nothing but the run's label.
void point_out_overridden_ablation(const Settings& settings) {
  const std::string ablation = settings.given("ablation").value_or("none");
  const SettingTexts ablated = ablation_defaults(ablation);
  for (const Setting& setting : settings.declared()) {
    if (!ablated.contains(setting.name) || setting.value == setting.default_value) continue;
    fmt::print(stderr, "Note       {} is given as {}, which overrides the {} of the ablation {}\n", setting.name,
               to_string(setting.value), ablated.at(setting.name), ablation);
  }
}

void expect_suitable_data(const RunConfig& config, const RunFolder& folder) {
  expect_action_repeat(config.data, config.action_repeat);
  if (!lies_within(folder.path, config.data)) return;
  throw InputError(fmt::format(
      "--out {} lies within --data, so a resume would take the run's own episodes for data; choose another folder.",
      folder.path.string()));
}

}  // namespace

Reply start_run(const Request& request, const RunConfig& config, const Inheritance& inherit) {
  const RunFolder folder{request.folder};
  if (!request.is_restart) folder.expect_free();
  if (!config.data.empty()) expect_suitable_data(config, folder);
  const DeviceScope device(config.open_device());
  Trainer trainer(config);
  const Json inherited = inherit ? inherit(trainer.agent()) : Json::object();

  // Nothing exists on disk until the settings have passed every check.
  std::optional<FolderLock> lock;
  if (!request.is_restart) {
    lock.emplace(folder);
    folder.expect_free();  // Another process may have come and gone meanwhile.
  }
  point_out_overridden_ablation(config.settings);
  Reply reply = run_session(request, trainer, std::nullopt);
  reply.json.update(inherited);
  return reply;
}

}  // namespace bricks
