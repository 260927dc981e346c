// How well each layer is predicted, and how much of that the background owes to its interface.
#include <numeric>

#include "cli/analysis/analysis.h"
#include "rl/evaluation.h"

namespace bricks {
namespace {

// One way of predicting the frames.
struct Predictor {
  std::string key, label;
  NamedTensors errors;
};

Scene repeating_last_seen(const Tensor& frames, const Tensor& body) {
  const Tensor frame = select(frames, 0, kContextFrames - 1), mask = select(body, 0, kContextFrames - 1);
  return {.prediction = frame, .mask = mask, .agent = mask * frame, .background = frame};
}

void add_layer(const std::string& layer, const std::vector<Predictor>& predictors, AnalysisResult& result) {
  Chart chart{.title = "Error of the " + layer, .curves = {}, .x_label = "imagined steps"};
  std::vector<std::string> row{layer};
  Json& json = result.json["layers"][layer];
  for (const Predictor& predictor : predictors) {
    const std::vector<float> errors = InterfaceStudy::imagined(predictor.errors.at(layer)).floats();
    Curve curve{.label = predictor.label, .x = std::vector<double>(errors.size()), .y = {errors.begin(), errors.end()}};
    std::iota(curve.x.begin(), curve.x.end(), 1.0);
    const double error = std::reduce(curve.y.begin(), curve.y.end()) / static_cast<double>(errors.size());
    json[predictor.key] = error;
    json[predictor.key + "_by_step"] = curve.y;
    row.push_back(number_text(error, 5));
    chart.curves.push_back(std::move(curve));
  }
  const double ratio = json["shuffled_error"].get<double>() / json["error"].get<double>();
  json["shuffled_ratio"] = ratio;
  row.push_back(number_text(ratio, 2));
  result.page.tables[0].rows.push_back(std::move(row));
  result.page.charts.push_back(std::move(chart));
}

}  // namespace

AnalysisResult analyze_open_loop(const SavedRun& run, const Request& request) {
  if (request.episodes == 1) throw InputError("open-loop shuffles across episodes; give --episodes 2 or more.");
  const InterfaceStudy study(run, request, {.episodes = 5, .clips_each = 8, .horizon = kScoredFrames});
  const Tensor frames = study.frames(), body = study.body();
  const Scene &own = study.probe().unchanged(), shuffled = study.probe().shuffled();
  const std::vector<Predictor> predictors{
      {"error", "model", layer_errors(own, frames, body)},
      {"shuffled_error", "interface shuffled", layer_errors(shuffled, frames, body)},
      {"repeat_error", "repeating the last frame", layer_errors(repeating_last_seen(frames, body), frames, body)}};

  AnalysisResult result{study.plan(), {.title = "Open-loop prediction"}};
  result.page.tables.push_back(
      {.title = "Mean squared error",
       .columns = {"Layer", "Model", "Shuffled", "Last frame", "Shuffled / model"},
       .caption = "A background that uses its interface predicts worse when it hears another episode's."});
  for (const char* layer : {"composite", "agent", "background"}) add_layer(layer, predictors, result);

  Animation& animation = result.page.animations.emplace_back(InterfaceStudy::animation(
      "Three clips", "In the last panel, the background hears the interface of a clip from another episode."));
  for (int64_t row = 0; row < kShownClips; ++row) {
    const int64_t clip = frames.extent(1) * (2 * row + 1) / (2 * kShownClips);
    animation.rows.push_back({InterfaceStudy::panel("Truth", frames, clip),
                              InterfaceStudy::panel("Prediction", own.prediction, clip),
                              InterfaceStudy::panel("Agent layer", own.agent, clip),
                              InterfaceStudy::panel("Background layer", own.background, clip),
                              InterfaceStudy::panel("Shuffled", shuffled.background, clip)});
  }
  return result;
}

}  // namespace bricks
