#include <fmt/core.h>
#include <unistd.h>

#include "cli/run_identity.h"
#include "cli/run_report.h"
#include "cli/saved_run.h"
#include "cli/session.h"
#include "rl/exported_policy.h"
#include "rl/progress.h"
#include "rl/transfer.h"
#include "tensor/io/embedded.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

bool is_file_of_kind(const fs::path& path, const std::string& kind) {
  try {
    return is_regular_file(path) && read_safetensors(path).metadata.contains(kind + "_format");
  } catch (const InputError&) {
    return false;
  }
}

// An export replaces nothing but an earlier one of its kind.
void expect_writable(const fs::path& path, const std::string& kind) {
  if (path.filename().empty() || access((fs::absolute(path).parent_path() / ".").c_str(), W_OK) != 0) {
    throw InputError(fmt::format("Cannot write '{}'; name a file in a folder that exists and that you may write to.",
                                 path.string()));
  }
  if (fs::exists(path) && !is_file_of_kind(path, kind)) {
    throw InputError(fmt::format("{} exists and is not a {} file; choose another name.", path.string(), kind));
  }
}

Reply written(const std::string& kind, const fs::path& file, const std::string& task, int64_t step,
              const NamedArrays& arrays, const std::string& next) {
  int64_t parameters = 0;
  for (const auto& [key, array] : arrays) parameters += array.size();
  const uintmax_t bytes = file_size(file);
  return {
      .json = {{kind, file.string()},
               {"task", task},
               {"step", step},
               {"tensors", arrays.size()},
               {"parameters", parameters},
               {"bytes", bytes}},
      .text = fmt::format("Wrote the {} of {} at step {}: {} parameters, {}.\n{}\n", kind, task, step,
                          short_number(static_cast<double>(parameters)), bytes_text(static_cast<double>(bytes)), next)};
}

Reply export_background(const RunFolder& folder, const fs::path& file) {
  expect_writable(file, "background");
  const Background background = read_background(folder.path);

  // A trial transfer, so that no file is written that `transfer` would refuse.
  const RunConfig config(transfer_settings(background, {{"task", background.task}, {"device", "cpu"}}));
  const DeviceScope device(config.open_device());
  inherit(background, *config.make_agent(config.environment_factory(0)->spec()));

  write_background(file, background);
  return written("background", file, background.task, background.step, background.weights,
                 fmt::format("Use it with: bricks transfer {} --task TASK --out DIR", shell_word(file)));
}

Reply export_acting(const RunFolder& folder, const fs::path& file) {
  expect_writable(file, "policy");
  const SavedRun run(folder, {{"device", "cpu"}, {"precision", "f32"}});
  const RunConfig& config = run.config;
  if (!has_policy(resolved_settings(config))) throw InputError(next_stage_text(folder));
  const Safetensors content = export_policy(*run.agent, config.environment_factory(0)->spec(), config.seed,
                                            {{"agent", config.agent},
                                             {"task", config.task},
                                             {"step", std::to_string(run.step)},
                                             {"commit", std::string(build_commit())}});

  // A trial step, so that no file is written that cannot act.
  ExportedPolicy policy(content, 1);
  const EnvironmentSpec& spec = policy.spec();
  policy.act(
      {Array(DType::u8, {spec.frame_size, spec.frame_size, 3}).as<uint8_t>(), std::vector<float>(spec.state_size)});

  write_safetensors(file, content.arrays, content.metadata);
  Reply reply = written(
      "policy", file, config.task, run.step, content.arrays,
      fmt::format("bricks::ExportedPolicy runs it. It reads {}{}{}, and gives {} {}, held for {} simulator step{}.",
                  spec.frame_size > 0 ? fmt::format("a {0} x {0} frame", spec.frame_size) : "",
                  spec.frame_size > 0 && spec.state_size > 0 ? " and " : "",
                  spec.state_size > 0 ? fmt::format("a state of {}", spec.state_size) : "",
                  spec.discrete ? "one choice out of" : "an action of", spec.action_size, spec.action_repeat,
                  spec.action_repeat == 1 ? "" : "s"));
  reply.json.update({{"frame_size", spec.frame_size},
                     {"state_size", spec.state_size},
                     {"action_size", spec.action_size},
                     {"discrete", spec.discrete},
                     {"action_repeat", spec.action_repeat}});
  return reply;
}

}  // namespace

Reply export_command(const Request& request) {
  if (!request.policy_file && !request.output) {
    throw InputError("export needs --policy FILE or --background FILE; see `bricks export --help`");
  }
  const RunFolder folder{request.folder};
  folder.expect_run();
  return request.policy_file ? export_acting(folder, *request.policy_file) : export_background(folder, *request.output);
}

}  // namespace bricks
