// The paper's Table 1: where in the frame a disturbance of the interface shows.
#include <fmt/core.h>

#include "cli/analysis/analysis.h"

namespace bricks {
namespace {

// One way of telling the foreground from the background.
struct Division {
  std::string key, title;
  Tensor foreground;
};

}  // namespace

AnalysisResult analyze_perturbation(const SavedRun& run, const Request& request) {
  const InterfaceStudy study(run, request, {.episodes = 5, .clips_each = 1, .horizon = 50});
  const Sinusoid shape = study.wave(0);
  const Scene& before = study.probe().unchanged();
  const std::vector<Division> divisions{
      {"halves", "Pixels changed, with the upper half as foreground", upper_half(before.mask.extent(2))},
      {"segmentation", "Pixels changed, with the simulator's body as foreground",
       InterfaceStudy::imagined(study.body())},
      {"mask", "Pixels changed, with the model's mask as foreground", InterfaceStudy::imagined(before.mask) > 0.5f}};

  Json json = study.plan();
  json.update({{"amplitude", shape.amplitude}, {"period", shape.period}, {"threshold", kChangeThreshold}});
  Page page{.title = "Perturbing the interface"};
  for (const Division& division : divisions) {
    page.tables.push_back({.title = division.title, .columns = {"Dimension", "Background", "Foreground", "Ratio"}});
  }
  Animation& animation = page.animations.emplace_back(InterfaceStudy::animation(
      "One clip", fmt::format("A sinusoid of amplitude {} and period {} is added to one dimension. A pixel has changed "
                              "when its colours differ by more than {} on average.",
                              shape.amplitude, shape.period, kChangeThreshold)));
  const int64_t shown = before.mask.extent(1) / 2;

  for (int64_t dimension = 0; dimension < study.probe().width(); ++dimension) {
    const Scene after = study.probe().added(study.wave(dimension));
    const Tensor changed = changed_pixels(before.prediction, after.prediction);
    Json entry{{"dimension", dimension}};
    for (size_t index = 0; index < divisions.size(); ++index) {
      const ChangeRates rates = change_rates(InterfaceStudy::imagined(changed), divisions[index].foreground);
      entry[divisions[index].key] = {
          {"background", rates.background}, {"foreground", rates.foreground}, {"ratio", rates.ratio()}};
      page.tables[index].rows.push_back({std::to_string(dimension), number_text(rates.background, 3),
                                         number_text(rates.foreground, 3), number_text(rates.ratio(), 1)});
    }
    json["dimensions"].push_back(entry);
    animation.rows.push_back({InterfaceStudy::panel("Unperturbed", before.prediction, shown),
                              InterfaceStudy::panel(fmt::format("Dimension {}", dimension), after.prediction, shown),
                              InterfaceStudy::panel("Changed pixels", changed, shown)});
  }
  return {json, page};
}

}  // namespace bricks
