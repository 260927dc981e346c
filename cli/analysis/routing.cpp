// Which experts each prompt calls on, as in Figure 2 of ModularAgent's supplement.
#include <fmt/core.h>

#include "cli/analysis/prompts.h"

namespace bricks {

AnalysisResult analyze_routing(const SavedRun& run, const Request& request) {
  if (!as_prompted(*run.agent, run.config.agent, request.topic).config().model.fusion) {
    throw InputError(fmt::format("{} has no experts to route between; give a run of modular.", run.config.agent));
  }
  AnalysisResult result{{{"prompts", Json::array()}}, {.title = "Routing"}};
  Table table{.title = "Probability of the dynamic expert",
              .columns = {"Prompt"},
              .caption =
                  "The semantic expert has the rest. The two have one form and one input, so only their names "
                  "tell them apart."};
  for_each_prompt(run, request, [&](const std::string& prompt, const PromptedModel& model) {
    Curve semantic{"semantic", {}, {}}, dynamic{"dynamic", {}, {}};
    std::vector<std::string>& row = table.rows.emplace_back(std::vector{prompt});
    for (const float share : model.routing().floats()) {
      dynamic.x.push_back(static_cast<double>(row.size()));
      dynamic.y.push_back(share);
      semantic.y.push_back(1 - share);
      row.push_back(fmt::format("{:.3f}", share));
    }
    semantic.x = dynamic.x;
    result.json["prompts"].push_back({{"prompt", prompt}, {"semantic", semantic.y}, {"dynamic", dynamic.y}});
    result.page.charts.push_back(
        {.title = prompt, .curves = {semantic, dynamic}, .x_label = "layer", .marks = Marks::bars});
  });
  for (size_t layer = 1; layer < table.rows[0].size(); ++layer) table.columns.push_back(fmt::format("Layer {}", layer));
  result.page.tables.push_back(std::move(table));
  return result;
}

}  // namespace bricks
