#include "rl/agents/prompted.h"

#include <fmt/core.h>

#include <algorithm>

#include "rl/checkpoint.h"
#include "rl/language/captions.h"

namespace bricks {
namespace {

constexpr int64_t kSettlingSteps = 5;  // By which an invented state gains a past.

}  // namespace

PromptedAgent::PromptedAgent(const PromptedConfig& config, const Spaces& spaces, int64_t seed)
    : LatentAgent(world_model_factory<PromptedModel>(config.model), config.behaviour, spaces, seed),
      config_(config),
      seed_(seed),
      captions_(DType::f32, {1 + kMostCaptions, config.grounding.width}),
      caption_count_(DType::f32, {}) {
  if (config.stage == TrainingStage::world_model) {
    for (const char* unused : {"actor", "critic"}) (store().root() / unused).freeze();
    world_optimizer_.emplace(optimizer_scope("world_model"), world_scope().parameters(), config.world_optimizer);
    return;
  }
  // Gradients still pass through the frozen model: that is how the actor learns.
  const Scope adapter = world_scope() / "adapter";
  std::vector<Param> acting = behaviour().actor_parameters();
  for (const Param& param : world_scope().parameters()) {
    if (param.path().starts_with(adapter.path())) {
      acting.push_back(param);
    } else {
      param.freeze();
    }
  }
  actor_optimizer_.emplace(optimizer_scope("actor"), acting, config.actor_optimizer);
  critic_optimizer_.emplace(optimizer_scope("critic"), behaviour().critic_parameters(), config.critic_optimizer);
}

ReplayLayout PromptedAgent::replay_layout() const {
  ReplayLayout layout;
  layout.within_episodes = true;
  layout.is_read = !config_.is_data_free;
  if (config_.stage == TrainingStage::world_model) {
    layout.alignment = kClipFrames;
    layout.stored = {{kClipKey, {DType::f32, {config_.grounding.width}, true}},
                     {kCaptionNumberKey, {DType::f32, {1}, true}},
                     {kDescribedKey, {DType::f32, {1}, true}}};
  }
  return layout;
}

Annotator PromptedAgent::study(const Dataset& dataset, const NamedArrays& saved) {
  if (config_.stage == TrainingStage::behaviour) return {};
  const std::vector<Footage> episodes = footage_of(dataset, spaces().task, config_.embedded_episodes);
  if (config_.model.fusion && std::ranges::none_of(episodes, &Footage::is_late)) {
    throw InputError(
        fmt::format("No folder in {} says what its episodes show, and modular learns its prompts from that. Name each "
                    "folder after its task, or put a {} in it with a prompt on each line.",
                    dataset.path().string(), kPromptsFile));
  }
  const auto lexicon = saved.empty() ? std::make_shared<Lexicon>(config_.grounding, episodes, spaces().task, seed_)
                                     : std::make_shared<Lexicon>(config_.grounding, saved_lexicon(saved), episodes);
  for (const auto& [key, array] : lexicon->save()) {
    (store().root() / kLexiconScope).state(key, array.shape(), array.dtype()).write(array);
  }
  captions_.write_rows(0, lexicon->table());
  caption_count_.write(Array(std::vector{static_cast<float>(lexicon->table().shape()[0])}, {}));
  return [lexicon](size_t episode) { return lexicon->annotate(episode); };
}

void PromptedAgent::set_prompt(const EmbeddedPrompt& prompt, const Lexicon& lexicon) const {
  if (prompt.is_clip) return model().prompt_with_clip(Tensor(prompt.embedding));
  if (!config_.model.fusion && !lexicon.grounding().embeds_frames()) {
    throw InputError(
        "Stored embeddings share no space with text, and only modular learns a way between the two. Give --prompt a "
        ".npy vector from the encoder that made them.");
  }
  model().prompt_with_text(Tensor(prompt.embedding));
}

Update PromptedAgent::learn(const Batch& batch, const RandomKey& key) {
  return config_.stage == TrainingStage::world_model ? learn_world_model(batch, key) : learn_behaviour(batch, key);
}

// L_WM + L_MLLM
Update PromptedAgent::learn_world_model(const Batch& batch, const RandomKey& key) {
  if (batch.length() % kClipFrames != 0) {
    throw InputError(fmt::format("A sequence holds whole clips; make --length a multiple of {}.", kClipFrames));
  }
  Update update;
  train_world(world_optimizer_.value(), with_captions(batch, key.derive(0)), key.derive(1), update);
  return update;
}

// Stage 2 routes all episodes by one prompt, so the routers must also meet episodes under prompts not their own.
Batch PromptedAgent::with_captions(Batch batch, const RandomKey& key) const {
  const auto caption = [&](const Tensor& number) {
    return take(captions_.value(), cast(squeeze(number, -1), DType::i32));
  };
  const Tensor own = select(batch.stored.at(kCaptionNumberKey), 0, 0);
  const Tensor any = key.derive(0).uniform(own.shape()) * caption_count_.value();
  batch.stored[kCaptionKey] = select(batch.stored.at(kDescribedKey), 0, 0) * caption(own);
  batch.stored[kRouteKey] = caption(where(key.derive(1).uniform(own.shape()) < config_.random_routes, any, own));
  return batch;
}

// L_JBO
Update PromptedAgent::learn_behaviour(const Batch& batch, const RandomKey& key) {
  const State starts =
      config_.is_data_free
          ? invent_starts(batch.length() * batch.sequences() / config_.start_stride, key.derive(0))
          : as_starts(world().infer(world().blank(batch.sequences()), batch.starting_afresh(), key.derive(0)),
                      config_.start_stride);
  behaviour().update_slow_critic();
  const Lesson lesson = behaviour().imagine(world(), starts, key.derive(1), [&](const Tensor& features, const Tensor&) {
    return model().prompt_reward(features, key.derive(2));
  });

  Update update;
  train_behaviour(actor_optimizer_.value(), critic_optimizer_.value(), lesson, update);
  update.metrics["stat/prompt_reward"] = mean(lesson.traces.at("imag_reward"));
  return update;
}

// GenRL's data-free learning: each invented state runs on for a few steps, once at random and once under the policy.
State PromptedAgent::invent_starts(int64_t count, const RandomKey& key) const {
  const int64_t half = (count + 1) / 2;
  const State invented = model().invent_states(half, key.derive(0));
  const Tensor follows_policy = unsqueeze(arange(2 * half), -1) >= static_cast<double>(half);

  Scan time(kSettlingSteps);
  const State state = carry_state(time, transformed(invented, [](const Tensor& part) {
                                    return concat({part, part}, 0);
                                  }));
  const Tensor chosen = clamp(behaviour().policy(world().features(state)).sample(key.derive(1).at(time)), -1.f, 1.f);
  const Tensor uniform = 2.f * key.derive(2).at(time).uniform({2 * half, spaces().actions}) - 1.f;
  advance_state(time, world().imagine(state, where(follows_policy, chosen, uniform), key.derive(3).at(time)));
  return transformed(state, [&](const Tensor& part) { return time.last(part); });
}

NamedArrays saved_lexicon(const NamedArrays& checkpoint) {
  return part_under(std::string(kLexiconScope) + "/", checkpoint);
}

const PromptedAgent& as_prompted(const Agent& agent, const std::string& name, const std::string& purpose) {
  if (const auto* prompted = dynamic_cast<const PromptedAgent*>(&agent)) return *prompted;
  throw InputError(fmt::format("{} needs a run of modular, genrl or wm-clip, and this is one of {}.", purpose, name));
}

}  // namespace bricks
