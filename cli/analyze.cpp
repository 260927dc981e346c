#include <fmt/core.h>

#include <set>

#include "cli/analysis/analysis.h"
#include "cli/report/montage.h"
#include "cli/report/video.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

struct Analysis {
  std::string name;
  AnalysisResult (*run)(const SavedRun& run, const Request& request);
  std::set<std::string> options;  // Beside those that all take.
};

Analysis find_analysis(const std::string& name) {
  const std::vector<Analysis> analyses{
      {"prediction", analyze_prediction, {"--horizon", "--clips", "--policy", "--lpips"}},
      {"drift", analyze_drift, {"--policy"}},
      {"modulation", analyze_modulation, {"--horizon", "--amplitude", "--period"}},
      {"perturbation", analyze_perturbation, {"--horizon", "--amplitude", "--period"}},
      {"open-loop", analyze_open_loop, {"--horizon"}},
      {"routing", analyze_routing, {"--prompt"}},
      {"prompt", analyze_prompt, {"--prompt", "--data"}}};
  std::vector<std::string> names;
  for (const Analysis& analysis : analyses) {
    if (analysis.name == name) return analysis;
    names.push_back(analysis.name);
  }
  throw_unknown_name("analysis", name, names);
}

void refuse_unused_options(const Analysis& analysis, const Request& request) {
  const AnalysisOptions& given = request.analysis;
  const std::map<std::string, bool> options{
      {"--horizon", given.horizon.has_value()},     {"--clips", given.clips.has_value()},
      {"--amplitude", given.amplitude.has_value()}, {"--period", given.period.has_value()},
      {"--lpips", given.lpips.has_value()},         {"--policy", !request.policy.empty()},
      {"--prompt", !given.prompts.empty()},         {"--data", request.settings.contains("data")}};
  for (const auto& [option, is_given] : options) {
    if (is_given && !analysis.options.contains(option)) {
      throw InputError(fmt::format("{} has no use for {}; leave it out.", analysis.name, option));
    }
  }
}

}  // namespace

Reply analyze_command(const Request& request) {
  const Analysis analysis = find_analysis(request.topic);
  refuse_unused_options(analysis, request);
  SettingTexts overrides = request.settings;
  // SSIM's variances are small differences of large numbers, which bf16 would lose.
  if (analysis.run == analyze_prediction) overrides.try_emplace("precision", "f32");
  const SavedRun run(RunFolder{request.folder}, overrides);
  const fs::path folder = request.output.value_or(request.folder / "analysis");
  expect_writable(folder, "the analysis (--out)");
  AnalysisResult result = analysis.run(run, request);
  result.page.subtitle = fmt::format("{} on {}", run.config.agent, run.config.task);
  if (run.step > 0) result.page.subtitle += fmt::format(" at step {}", run.step);

  const auto file = [&](const char* extension) { return (folder / (request.topic + extension)).string(); };
  Reply reply{.json = {{"analysis", request.topic}, {"task", run.config.task}, {"step", run.step}},
              .text = printable(result.page.subtitle) + "\n\n"};
  reply.json.update(result.json);
  for (const Table& table : result.page.tables) reply.text += table_text(table);
  if (!result.note.empty()) {
    reply.json["note"] = result.note;
    reply.text += result.note + "\n";
    result.page.tables.front().caption += " " + result.note;
  }

  const DeviceScope host(cpu_device(run.config.threads));
  fs::create_directories(folder);
  write_atomically(file(".json"), reply.json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  write_page(file(".html"), result.page);
  reply.json["page"] = file(".html");
  if (!result.page.animations.empty()) {
    const Animation& animation = result.page.animations.front();
    write_png(file(".png"), montage_picture(animation));
    write_video(file(".gif"), montage_video(animation), animation.frames_per_second);
    reply.json.update({{"picture", file(".png")}, {"animation", file(".gif")}});
  }
  reply.text += fmt::format("The page is {}, beside {}a .json\n", file(".html"),
                            result.page.animations.empty() ? "" : "a .png, a .gif and ");
  return reply;
}

}  // namespace bricks
