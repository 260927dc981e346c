// What a prompt means to the model, and whether its reward ranks real episodes as the task's own reward does.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "cli/analysis/episodes.h"
#include "cli/analysis/prompts.h"
#include "rl/analysis/ranks.h"
#include "rl/dataset.h"

namespace bricks {
namespace {

constexpr int64_t kShownReferences = 4;
constexpr int kMostRanked = 100;

struct HeldOut {
  std::string group;
  NamedArrays columns;  // "image", "action" and "reward", each [rows, ...].
};

// Those of --data, spread evenly; or else as many of the run's own policy as of a random one.
std::vector<HeldOut> held_out_episodes(const SavedRun& run, Request request) {
  std::vector<HeldOut> episodes;
  if (request.settings.contains("data")) {
    const Dataset data(run.config.data, run.config.environment_factory(0)->spec());
    const size_t count = std::min<size_t>(data.files().size(), request.episodes.value_or(kMostRanked));
    for (size_t number = 0; number < count; ++number) {
      const size_t index = number * data.files().size() / count;
      const std::filesystem::path folder = data.files()[index].parent_path();
      episodes.push_back({folder.lexically_relative(data.path().parent_path()), data.read(index).columns});
    }
    return episodes;
  }
  for (const char* policy : {"agent", "random"}) {
    request.policy = policy;
    for (const Rows& rows : play_episodes(run, request, run.config.task, request.episodes.value_or(kStudiedEpisodes))) {
      episodes.push_back({policy, stack_rows(rows)});
    }
  }
  return episodes;
}

// Cuts an episode into windows as long as an imagined rollout, and gives each one's mean "prompt" and "task" reward.
NamedTensors score_windows(const PromptedModel& model, const NamedTensors& episode, int64_t window,
                           const RandomKey& key) {
  const int64_t rows = episode.at("image").extent(0);
  Batch batch;
  batch.image = unsqueeze(episode.at("image"), 1);
  batch.action = unsqueeze(episode.at("action"), 1);
  batch.is_first = zeros({rows, 1});
  const Tensor features = squeeze(model.features(model.infer(model.blank(1), batch, key.derive(0))), 1);
  const auto in_windows = [&](const Tensor& sequence) {
    return transpose(unflatten(slice(sequence, 0, rows % window, rows), 0, {-1, window}), 0, 1);
  };
  return {{"prompt", mean(model.prompt_reward(in_windows(features), key.derive(1)), 0)},
          {"task", mean(in_windows(episode.at("reward")), 0)}};
}

double average(const std::vector<double>& values) { return estimate(values).mean; }

class Ranking {
 public:
  Ranking(const SavedRun& run, const Request& request, int64_t window)
      : episodes_(held_out_episodes(run, request)), window_(window), key_(prediction_key(run)) {
    std::erase_if(episodes_, [&](const HeldOut& episode) { return episode.columns.at("reward").size() < window; });
    if (episodes_.size() < 2) {
      throw InputError(fmt::format("Ranking needs two or more episodes of at least {} rows; give more.", window));
    }
  }

  void add(const std::string& prompt, const PromptedModel& model, AnalysisResult& result) {
    std::map<std::string, std::vector<double>> by_window, by_episode, by_group;
    for (const HeldOut& episode : episodes_) {
      for (const auto& [kind, array] : scores(model, episode.columns)) {
        const std::span<const float> values = array.as<float>();
        by_window[kind].insert(by_window[kind].end(), values.begin(), values.end());
        by_episode[kind].push_back(average({values.begin(), values.end()}));
      }
      by_group[episode.group].push_back(by_episode["prompt"].back());
    }
    const double of_episodes = rank_correlation(by_episode["prompt"], by_episode["task"]),
                 of_windows = rank_correlation(by_window["prompt"], by_window["task"]);
    Json json{{"prompt", prompt},
              {"rank_correlation", of_episodes},
              {"window_rank_correlation", of_windows},
              {"prompt_rewards", by_episode["prompt"]},
              {"task_rewards", by_episode["task"]}};
    Table &ranks = result.page.tables[0], &means = result.page.tables[1];
    ranks.rows.push_back({prompt, number_text(of_episodes, 2), number_text(of_windows, 2)});
    means.columns = {"Prompt"};
    means.rows.push_back({prompt});
    for (const auto& [group, values] : by_group) {
      json["mean_reward"][group] = average(values);
      means.columns.push_back(group);
      means.rows.back().push_back(fmt::format("{:.3f}", average(values)));
    }
    result.json["episodes"] = episodes_.size();
    result.json["prompts"].push_back(json);
    result.page.charts.push_back({.title = prompt,
                                  .curves = {{"prompt reward per step", by_episode["task"], by_episode["prompt"]}},
                                  .x_label = "the task's reward per step",
                                  .marks = Marks::dots});
  }

 private:
  NamedArrays scores(const PromptedModel& model, const NamedArrays& columns) {
    NamedArrays episode;
    for (const char* key : {"image", "action", "reward"}) episode[key] = columns.at(key);
    const auto [step, is_new] = steps_.try_emplace(episode.at("reward").size());
    if (is_new) {
      step->second =
          compile([&](const NamedTensors& given) { return score_windows(model, given, window_, key_); }, episode);
    }
    return step->second(episode);
  }

  std::vector<HeldOut> episodes_;
  int64_t window_;
  RandomKey key_;
  std::map<int64_t, Compiled> steps_;  // By the episode's length.
};

std::vector<Panel> decoded_references(const std::string& prompt, const PromptedModel& model, int64_t steps,
                                      const RandomKey& key) {
  const Tensor pictures(clamp(model.picture(model.references(steps, kShownReferences, key).stochs), 0.f, 1.f).array());
  std::vector<Panel> panels;
  for (int64_t draw = 0; draw < kShownReferences; ++draw) {
    panels.push_back(InterfaceStudy::panel(draw == 0 ? prompt : "another draw", pictures, draw));
  }
  return panels;
}

}  // namespace

AnalysisResult analyze_prompt(const SavedRun& run, const Request& request) {
  const PromptedConfig& config = as_prompted(*run.agent, run.config.agent, request.topic).config();
  const int64_t window = config.behaviour.horizon + 1;
  Ranking ranking(run, request, window);

  AnalysisResult result{Json::object(), {.title = "Prompts"}};
  result.page.tables = {{.title = "Rank correlation with the task's reward",
                         .columns = {"Prompt", "Episodes", fmt::format("Windows of {} rows", window)},
                         .caption = "Spearman's, on held-out episodes."},
                        {.title = "Mean prompt reward", .columns = {}}};
  Animation targets{.title = "Decoded targets", .rows = {}, .caption = "What the policy is rewarded for following."};
  for_each_prompt(run, request, [&](const std::string& prompt, const PromptedModel& model) {
    ranking.add(prompt, model, result);
    if (config.model.aligner_units)
      targets.rows.push_back(decoded_references(prompt, model, window, prediction_key(run)));
  });
  if (targets.rows.empty()) {
    result.note = "wm-clip has no target to decode.";
  } else {
    result.page.animations.push_back(std::move(targets));
  }
  return result;
}

}  // namespace bricks
