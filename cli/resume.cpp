#include <fmt/core.h>

#include "cli/session.h"

namespace bricks {
namespace {

// A run that died before its first checkpoint has written nothing but its settings, and starts again.
std::optional<Checkpoint> last_checkpoint(const RunFolder& folder) {
  namespace fs = std::filesystem;
  if (fs::exists(folder.checkpoint())) return read_checkpoint(folder.checkpoint());
  if (!fs::exists(folder.metrics()) || fs::is_empty(folder.metrics())) return std::nullopt;
  throw InputError(fmt::format("{} is missing, so the run cannot go on. Put it back, or train anew with --config {}",
                               folder.checkpoint().string(), shell_word(folder.config())));
}

// The final evaluation comes after the last checkpoint, so a run may have died between the two.
bool was_evaluated_at(int64_t step, const RunFolder& folder) {
  if (!std::filesystem::exists(folder.metrics()) || !std::filesystem::exists(folder.report())) return false;
  const std::vector<int64_t> steps = read_metrics(folder.metrics(), "eval/score")["eval/score"].steps;
  return !steps.empty() && steps.back() == step;
}

// The offline budget can change for as long as the run has not gone past it.
void expect_offline_budget_ahead(const RunConfig& config, const RunConfig& before, const Checkpoint& checkpoint) {
  if (config.offline_updates == before.offline_updates) return;
  if (!checkpoint.arrays.contains("run/offline/updates")) {
    throw InputError("The run learns online already, so --offline.updates cannot change; leave it out.");
  }
  if (const int64_t done = saved_counter(checkpoint.arrays, "run/offline/updates"); config.offline_updates <= done) {
    throw InputError(
        fmt::format("The run has made {} offline updates already; give --offline.updates more than that.", done));
  }
}

}  // namespace

Reply resume_command(const Request& request) {
  const RunFolder folder{request.folder};
  folder.expect_run();
  const SettingTexts settings = read_settings(folder.config(), request.settings);
  const RunConfig before(read_settings(folder.config())), config(settings);
  const FolderLock lock(folder);
  std::optional<Checkpoint> checkpoint = last_checkpoint(folder);
  if (!checkpoint) {  // As a new run, so that it inherits again what it had from a source.
    Request restart = request;
    restart.settings = settings;
    restart.is_restart = true;
    return train_command(restart);
  }
  expect_offline_budget_ahead(config, before, *checkpoint);

  if (const int64_t step = checkpoint->step(); step >= config.steps) {
    if (config.offline_updates == before.offline_updates && was_evaluated_at(step, folder)) {
      return {
          .json = {{"folder", folder.path.string()},
                   {"finished", true},
                   {"step", step},
                   {"report", folder.report().string()}},
          .text = fmt::format("This run finished at step {}; its report is {}\n"
                              "To train it further, raise the budget: bricks resume {} --steps {}\n",
                              step, folder.report().string(), shell_word(folder.path), step > 0 ? 2 * step : 100'000)};
    }
    if (config.steps < before.steps && step > 0) {
      throw InputError(fmt::format("The run is at step {} already; give --steps more than that.", step));
    }
  }
  const DeviceScope device(config.open_device());
  Trainer trainer(config, checkpoint->arrays);
  return run_session(request, trainer, std::move(checkpoint));
}

}  // namespace bricks
