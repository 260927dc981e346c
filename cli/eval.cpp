#include <fmt/format.h>

#include "cli/report/video.h"
#include "cli/run_identity.h"
#include "cli/run_report.h"
#include "cli/saved_run.h"
#include "cli/session.h"

namespace bricks {
namespace {

constexpr double kVideoFramesPerSecond = 25;

}  // namespace

Reply eval_command(const Request& request) {
  if (request.video) check_video_path(*request.video);
  SettingTexts overrides = request.settings;
  if (request.video) overrides["render"] = "true";
  const SavedRun run(RunFolder{request.folder}, overrides);
  const RunConfig& config = run.config;
  if (!has_policy(resolved_settings(config))) throw InputError(next_stage_text({request.folder}));

  if (request.video && config.environment_factory(0)->spec().frame_size == 0) {
    throw InputError(fmt::format("{} draws no frames; leave out --video.", config.task));
  }

  const Evaluation evaluation =
      Evaluator(config, *run.agent).run(request.episodes.value_or(config.final_episodes)).value();
  Reply reply;
  reply.json = {{"agent", config.agent}, {"task", config.task}, {"step", run.step}};
  reply.text = fmt::format("{} on {} at step {}: {}\nReturns: {:.1f}\n", config.agent, config.task, run.step,
                           evaluation_text(evaluation), fmt::join(evaluation.returns, " "));
  add_evaluation(evaluation, config.task, reply);
  if (request.video) {
    write_video(*request.video, evaluation.video, kVideoFramesPerSecond);
    reply.json["video"] = request.video->string();
    reply.text += fmt::format("The video is {}\n", request.video->string());
  }
  return reply;
}

}  // namespace bricks
