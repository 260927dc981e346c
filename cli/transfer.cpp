#include <fmt/format.h>

#include "cli/new_run.h"
#include "cli/report/chart.h"
#include "rl/run_folder.h"
#include "rl/transfer.h"

namespace bricks {
namespace {

Json announce_transfer(const Background& background, const Agent& agent) {
  fmt::print(stderr, "Source     {:?}: {:?} at step {}\n", background.path.string(), background.task, background.step);
  const std::vector<PartAccount> parts = account_for_parts(agent);
  for (const bool inherited : {true, false}) {
    for (const bool frozen : {true, false}) {
      std::vector<std::string> names;
      int64_t parameters = 0;
      for (const PartAccount& part : parts) {
        if (part.inherited != inherited || part.frozen != frozen) continue;
        names.push_back(part.name);
        parameters += part.parameters;
      }
      if (names.empty()) continue;
      fmt::print(stderr, "{:<11}{} {}: {}\n", inherited ? "Inherited" : "New",
                 short_number(static_cast<double>(parameters)), frozen ? "frozen" : "trained", fmt::join(names, ", "));
    }
  }
  Json account{
      {"source", background.path.string()}, {"source_task", background.task}, {"source_step", background.step}};
  for (const PartAccount& part : parts) {
    account["parts"].push_back(
        {{"name", part.name}, {"inherited", part.inherited}, {"frozen", part.frozen}, {"parameters", part.parameters}});
  }
  return account;
}

}  // namespace

Reply transfer_command(const Request& request) {
  if (!request.settings.contains("task")) throw InputError("Name the new task with --task; see `bricks list tasks`.");
  const Background background = read_background(request.source);
  if (lies_within(request.folder, request.source)) {
    throw InputError(fmt::format("--out {} lies within the source, which is never written to; choose another folder.",
                                 request.folder.string()));
  }
  const RunConfig config(transfer_settings(background, request.settings));
  return start_run(request, config, [&](const Agent& agent) {
    inherit(background, agent);
    return Json{{"transfer", announce_transfer(background, agent)}};
  });
}

}  // namespace bricks
