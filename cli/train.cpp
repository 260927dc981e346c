#include <fmt/core.h>

#include "cli/new_run.h"
#include "cli/session.h"
#include "rl/language/pretrained_run.h"

namespace bricks {
namespace {

Json announce_prompt(const std::string& text, const EmbeddedPrompt& prompt, const Lexicon& lexicon,
                     bool is_translated) {
  const bool is_zero_shot = !is_translated && lexicon.grounding().is_zero_shot();
  Json json{{"prompt", text}, {"zero_shot", is_zero_shot}};
  fmt::print(stderr, "Prompt     {:?}{}\n", text, is_zero_shot ? ", zero-shot" : "");
  if (!is_zero_shot && !prompt.is_clip) {
    const Lexicon::Match match = lexicon.nearest_caption(prompt.embedding);
    json["nearest_caption"] = match.caption;
    fmt::print(stderr,
               "Note       the model knows only what its data's captions name; the nearest is {:?}, at cosine {:.2f}\n",
               match.caption, match.cosine);
  }
  return json;
}

Reply train_from(const Request& request, const RunFolder& folder) {
  const PretrainedRun source(folder);
  const RunConfig config(inherited_settings(source.settings(), request.settings));
  if (!request.is_restart) RunFolder{request.folder}.expect_free();  // Before the slow work on the prompt.
  const auto take_over = [&](const Agent& agent) -> const PromptedAgent& {
    const PromptedAgent& heir = as_prompted(agent, config.agent, "--from");
    source.hand_over(heir);
    return heir;
  };
  const auto announce_source = [&] {
    fmt::print(stderr, "Source     {:?}, after {} updates\n", folder.path.string(), source.updates());
  };
  const std::optional<std::string> text = config.settings.given("prompt");
  if (!text) {
    return start_run(request, config, [&](const Agent& agent) {
      take_over(agent);
      announce_source();
      return Json::object();
    });
  }

  // A prompt that cannot be read is refused before the data are.
  const Lexicon lexicon = source.lexicon();
  const EmbeddedPrompt prompt = lexicon.embed(*text);
  lexicon.grounding().release_models();
  return start_run(request, config, [&](const Agent& agent) {
    const PromptedAgent& heir = take_over(agent);
    heir.set_prompt(prompt, lexicon);
    announce_source();
    return announce_prompt(*text, prompt, lexicon, heir.config().model.fusion.has_value());
  });
}

}  // namespace

Reply train_command(const Request& request) {
  const auto given = [&](const char* name) { return request.settings.contains(name) ? request.settings.at(name) : ""; };
  if (request.settings.contains("transfer.source")) {
    // These are the settings of a transferred run, whose frozen weights mean nothing without their source.
    Request transfer = request;
    transfer.source = given("transfer.source");
    return transfer_command(transfer);
  }
  if (!given("from").empty()) return train_from(request, RunFolder{given("from")});
  if (!given("prompt").empty() || given("stage") == "2" || (!given("adapter").empty() && given("adapter") != "none")) {
    throw InputError(
        "A prompt or an adapter needs a trained world model. Train one with --agent modular --data DIR, then name its "
        "folder with --from.");
  }
  return start_run(request, RunConfig(request.settings));
}

}  // namespace bricks
