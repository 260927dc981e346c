// How an object's particle changes as the gripper comes to touch the object (DLPWM's Figure 2).
#include <fmt/core.h>

#include "cli/analysis/episodes.h"
#include "cli/report/clip_panels.h"
#include "envs/scripts.h"
#include "rl/analysis/prediction.h"
#include "rl/analysis/tracking.h"

namespace bricks {
namespace {

using Labels = std::vector<std::pair<std::string, std::string>>;  // A key of contact_drift(), and its name.

struct Findings {
  std::map<std::string, Tally> series;
  int contacts = 0, without_particle = 0;
  std::vector<std::vector<Panel>> shown;
};

std::vector<Panel> contact_panels(NamedArrays episode, int64_t onset) {
  for (auto& entry : episode) entry.second = array_rows(entry.second, onset - kContactReach, onset + kContactReach + 1);
  return clip_panels(episode);
}

// The particles are followed from each episode's first frame, as they are when the agent acts.
Findings study(const SavedRun& run, const std::vector<Rows>& episodes) {
  const ClipPredictor track(*run.agent, episodes[0], std::ssize(episodes[0]), prediction_key(run),
                            [](const NamedTensors& predicted, const NamedTensors&) { return for_display(predicted); });
  Findings findings;
  for (size_t index = 0; index < episodes.size(); ++index) {
    const Rows& episode = episodes[index];
    const NamedArrays particles = track(episode);
    bool is_shown = false;
    for (int64_t object = 0; object < episode[0].at("object_contact").size(); ++object) {
      for (const int64_t onset : contact_onsets(episode, object)) {
        const std::optional<NamedSeries> drift = contact_drift(particles, episode, object, onset);
        ++(drift ? findings.contacts : findings.without_particle);
        if (!drift) continue;
        for (const auto& [key, values] : *drift) findings.series[key].add(index, values);
        if (!is_shown && std::ssize(findings.shown) < kShownClips)
          findings.shown.push_back(contact_panels(particles, onset));
        is_shown = true;
      }
    }
  }
  return findings;
}

void add_chart(const std::string& title, const Labels& labels, const Findings& findings, AnalysisResult& result) {
  Chart chart{.title = title, .curves = {}, .x_label = "frames since the contact"};
  for (const auto& [key, label] : labels) {
    chart.curves.push_back(findings.series.at(key).curve(label, 0, kContactReach));
    result.json["series"][key]["by_frame"] = curve_json(chart.curves.back());
  }
  result.page.charts.push_back(std::move(chart));
}

void add_charts(const std::string& prefix, const std::string& since, const Findings& findings, AnalysisResult& result) {
  add_chart("Position: pixels moved since " + since, {{prefix + "position", "particle"}, {prefix + "object", "object"}},
            findings, result);
  add_chart("Scale: pixels changed since " + since, {{prefix + "scale", "box"}}, findings, result);
  add_chart("Appearance: change since " + since, {{prefix + "appearance", "latent"}}, findings, result);
}

void add_table(const Findings& findings, AnalysisResult& result) {
  Table table{.title = fmt::format("Around {} contacts", findings.contacts),
              .columns = {"", "Before the touch", "From the touch on"},
              .caption =
                  "Means per frame, with 95% intervals over the episodes. A particle that changes while its "
                  "object rests is drifting."};
  const Labels labels{{"step/object", "Object's step, pixels"}, {"step/position", "Position's step, pixels"},
                      {"step/scale", "Scale's step, pixels"},   {"step/appearance", "Appearance's step"},
                      {"overlap", "Overlap with the object"},   {"switched", "Another particle fits better"},
                      {"hidden", "Share of the object hidden"}};
  for (const auto& [key, label] : labels) {
    const Tally& tally = findings.series.at(key);
    const Estimate before = tally.over(0, kContactReach), after = tally.over(kContactReach, 2 * kContactReach + 1);
    result.json["series"][key].update({{"before", estimate_json(before)}, {"after", estimate_json(after)}});
    table.rows.push_back({label, estimate_text(before, 3), estimate_text(after, 3)});
  }
  result.page.tables.push_back(std::move(table));
}

}  // namespace

AnalysisResult analyze_drift(const SavedRun& run, const Request& request) {
  if (!predicts(run, "particles/position")) {
    throw InputError(fmt::format("{} is a run of {}, which has no particles; give a run of dlpwm.",
                                 request.folder.string(), run.config.agent));
  }
  if (!has_demonstrator(run.config.task)) {
    throw InputError(
        fmt::format("{} has no gripper to touch an object; give a run on lift or arena.", run.config.task));
  }
  const int count = request.episodes.value_or(kStudiedEpisodes);
  Findings findings = study(run, play_episodes(run, request, run.config.task, count));
  if (findings.contacts == 0) {
    throw InputError(findings.without_particle == 0
                         ? "The gripper touched nothing; raise --episodes, or give --policy demonstrator."
                         : "No particle was on the object before any contact; train the model for longer.");
  }

  AnalysisResult result{{{"policy", studied_policy(run, request)},
                         {"episodes", count},
                         {"contacts", findings.contacts},
                         {"contacts_without_particle", findings.without_particle}},
                        {.title = "Latent drift around contacts"}};
  add_charts("step/", "the frame before", findings, result);
  add_charts("total/", fmt::format("frame −{}", kContactReach), findings, result);
  add_chart("The particle and its object",
            {{"overlap", "overlap of the masks"}, {"switched", "another fits better"}, {"hidden", "share hidden"}},
            findings, result);
  add_table(findings, result);
  result.page.animations.push_back({.title = "Contacts",
                                    .rows = std::move(findings.shown),
                                    .caption = "The model sees every frame. The gripper touches in the middle one."});
  if (findings.without_particle > 0) {
    result.note = fmt::format("Contacts left out, as no particle was on the object: {}.", findings.without_particle);
  }
  return result;
}

}  // namespace bricks
