#include <cstdlib>

#include "rl/agents/agents.h"
#include "rl/agents/parts.h"
#include "rl/agents/prompted.h"

namespace bricks {
namespace {

TrainingStage declare_stage(Settings& settings) {
  const bool has_source = !settings.text("from", "", "A run of stage 1, whose model this one begins with").empty();
  const bool retrains = settings.choice("adapter", "none", {"none", "retrain", "literal"},
                                        "For another body than the source's: more of stage 1, or a frozen model "
                                        "behind a map of actions") == "retrain";
  const int64_t stage = settings.integer("stage", has_source && !retrains ? 2 : 1, Range::between(1, 2),
                                         "1 learns the world model; 2 learns a behaviour in it, and needs --from");
  if (stage == 1) {
    settings.replace_default("offline.updates",
                             retrains ? Default<double>{10'000, 2'000, 10} : Default<double>{100'000, 20'000, 10});
    settings.replace_default("eval.final_episodes", 2);  // For the report's pictures: there is no policy yet.
    return TrainingStage::world_model;
  }
  settings.replace_default("offline.updates", {50'000, 1'500, 10});
  settings.text("prompt", "", "Text, or a clip or vector in a file; by default the task's own text");
  return TrainingStage::behaviour;
}

// The supplement's Table 2, and GenRL's values where it has none.
void replace_defaults(Settings& settings) {
  for (const char* name : {"rssm.deter", "rssm.hidden"}) settings.replace_default(name, {1024, 256, 16});
  for (const char* name : {"rssm.groups", "rssm.classes"}) settings.replace_default(name, {32, 16, 4});
  for (const char* name : {"actor.layers", "critic.layers"}) settings.replace_default(name, {4, 2});
  settings.replace_default("loss.dynamics", 0.6 * 0.85);
  settings.replace_default("loss.representation", 0.6 * 0.15);
  settings.replace_default("imagination.horizon", {16, 12, 3});
  settings.replace_default("actor.entropy", 0);
  settings.replace_default("discount", {0.99, 0.97});
  settings.replace_default("action_repeat", {2, 4, 2});
  settings.replace_default("batch", {64, 8, 4});
  settings.replace_default("length", {32, 32, 8});
  settings.replace_default("world_model.decay", {0, 20'000, 0});
  settings.replace_default("world_model.final_fraction", {1, 0.15, 1});
  settings.replace_default("steps", 0);
}

PromptedConfig declare_shared(Settings& settings) {
  if (std::strtod(settings.given("steps").value_or("0").c_str(), nullptr) != 0) {
    throw InputError("This agent learns offline alone; give --offline.updates in place of --steps.");
  }
  replace_defaults(settings);
  PromptedConfig config;
  config.stage = declare_stage(settings);
  config.grounding = declare_grounding(settings);
  const LayerStyle style = declare_style(settings, LayerStyle::Family::layer_norm);
  config.model = {.codec = declare_codec(settings, style, {"48,96,192,384", "8,16,32", "4,8"}),
                  .transition = declare_transition(settings, style),
                  .projection_width = settings.integer("projection.width", {1536, 128, 16}, kCount,
                                                       "Width of the decoder's first layer, where states are compared"),
                  .embedding_width = config.grounding.width,
                  .clip_frames = kClipFrames,
                  .kl = declare_kl_balance(settings),
                  .image_scale = declare_image_scale(settings),
                  .discount = declare_discount(settings)};
  if (settings.given("adapter") == "literal") {
    config.model.adapted_actions = settings.integer("adapter.actions", 1, kCount, "Of the source's body; set from it");
  }

  const int64_t units = settings.integer("actor.units", {1024, 128, 16}, kCount, "Width of the actor and the critic");
  config.behaviour = declare_actor_critic(settings, {units, 1, style}, declare_bins(settings));
  if (config.stage == TrainingStage::world_model) {
    config.embedded_episodes = settings.integer("encoder.episodes", {0, 10, 0}, Range::between(0, INT32_MAX),
                                                "Only so many of each folder's last episodes are embedded; 0 for all");
    config.world_optimizer = declare_adam(settings, "world_model", {1e-4, 1e-3}, 1e-8, 1000);
  } else {
    config.actor_optimizer = declare_adam(settings, "actor", {3e-5, 4e-4}, 1e-5, 100);
    config.critic_optimizer = declare_adam(settings, "critic", {3e-5, 4e-4}, 1e-5, 100);
    config.behaviour.baseline_has_gradient = false;
    config.start_stride = declare_start_stride(settings);
  }
  return config;
}

void add_connector(Settings& settings, PromptedConfig& config) {
  config.model.aligner_units = settings.integer("aligner.units", {256, 64, 8}, kCount, "The aligner's narrowest width");
  if (config.stage == TrainingStage::world_model) return;
  config.model.reward = {
      .similarity = declare_enumeration<PromptRewardConfig::Similarity>(
          settings, "reward.similarity", {"max-cosine", "kl"},
          "How an imagined state is compared with the prompt's reference"),
      .references = settings.integer("reward.references", {8, 4, 2}, Range::between(1, 1024),
                                     "Reference sequences drawn in each update; the reward is their mean")};
  config.is_data_free = settings.choice("starts", "data", {"data", "invented"},
                                        "Where imagination begins; invented states need no --data") == "invented";
}

}  // namespace

AgentFactory configure_genrl(Settings& settings) {
  PromptedConfig config = declare_shared(settings);
  add_connector(settings, config);
  return factory_of<PromptedAgent>(config);
}

AgentFactory configure_wm_clip(Settings& settings) {
  PromptedConfig config = declare_shared(settings);
  config.model.describes = true;
  config.model.reward.description_scale = 1;
  return factory_of<PromptedAgent>(config);
}

AgentFactory configure_modular(Settings& settings) {
  PromptedConfig config = declare_shared(settings);
  add_connector(settings, config);
  config.model.describes = true;
  config.model.fusion = {
      .width = settings.integer("fusion.width", {512, 64, 8}, kCount, "Width of the fused representation"),
      .layers = settings.integer("fusion.layers", {5, 5, 2}, Range::between(1, 100), "Layers of two experts"),
      .inner = settings.integer("fusion.inner", {1024, 64, 8}, kCount, "Width inside an expert"),
      .router_units = settings.integer("fusion.router_units", {128, 16, 4}, kCount, "Width inside a router"),
      .style = config.model.codec.style};
  if (config.stage == TrainingStage::world_model) {
    config.model.clip_dropout = settings.number("fusion.clip_dropout", 0.25, kFraction,
                                                "Share of sequences fused without clips, as they are when acting");
    config.random_routes =
        settings.number("fusion.random_routes", 0.25, kFraction, "Share of sequences routed by a random caption");
    config.model.language_scale = settings.number("loss.language", 1, kScale, "Scale of the two losses on embeddings");
  } else {
    config.model.reward.description_scale = settings.number(
        "reward.description", 0, kScale, "Scale of a further reward: the cosine of the described state and the prompt");
  }
  return factory_of<PromptedAgent>(config);
}

}  // namespace bricks
