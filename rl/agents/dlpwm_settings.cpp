#include "rl/agents/dlpwm.h"
#include "rl/agents/parts.h"

namespace bricks {
namespace {

constexpr Range kFew{.low = 1, .high = 256};

ParticleSize declare_size(Settings& settings) {
  return {
      .count = settings.integer("particles.count", {12, 4, 3}, kFew, "Particles in a frame, beside the background"),
      .features = settings.integer("particles.features", {8, 3, 2}, kFew, "Numbers in an appearance"),
      .glimpse = settings.integer("glimpse.size", {16, 8, 4}, Range::between(2, 64), "Pixels along a glimpse's side"),
      .box = settings.number("particles.box", {0.25, 0.21, 0.25}, Range::between(0.01, 0.99),
                             "A new box's side, as a fraction of the frame")};
}

NetworkStyle declare_networks(Settings& settings) {
  return {
      .hidden = settings.integer("networks.hidden", {256, 64, 8}, kCount, "Width of the world model's perceptrons"),
      .maps = settings.integer("networks.maps", {32, 8, 2}, kCount, "Channels between a convolution and a perceptron"),
      .depth = settings.integer("networks.depth", {2, 1}, kFew, "Convolutions at each resolution of an encoder"),
      .groups = settings.integer("networks.groups", {4, 1, 2}, kFew, "Groups of channels in each norm")};
}

ParticleEncoderConfig declare_encoder(Settings& settings) {
  return {.proposals = {.count = settings.integer("proposals.count", {16, 16, 4}, kCount,
                                                  "Keypoints kept from a first frame"),
                        .patch = settings.integer("proposals.patch", {8, 8, 4}, Range::between(2, 256),
                                                  "Pixels along the side of each keypoint's patch"),
                        .channels = settings.integers("proposals.channels", {"16,32,64", "8,16", "2,4"}, kCount,
                                                      "Channels of the keypoint network at each resolution"),
                        .covariance = settings.flag("proposals.covariance", {true, false},
                                                    "Count the covariance in a keypoint's spread")},
          .spacing = settings.number("particles.spacing", {0, 0.1}, kFraction,
                                     "New particles keep this far apart if they can, as a fraction of the frame"),
          .glimpse_channels = settings.integers("glimpse.encoder", {"16,32,64", "8,16", "2,4"}, kCount,
                                                "Channels of the glimpse encoders at each resolution"),
          .background_channels = settings.integers("background.encoder", {"32,64,128", "8,8", "2,4"}, kCount,
                                                   "Channels of the background encoder at each resolution"),
          .background_shrink = settings.integer("background.shrink", {1, 4}, kFew,
                                                "How many times smaller the background is read and painted")};
}

ParticleDecoderConfig declare_decoder(Settings& settings, const ParticleEncoderConfig& encoder) {
  return {.glimpse_channels = settings.integers("glimpse.decoder", {"64,32", "16,8", "4,2"}, kCount,
                                                "Channels of the glimpse decoder at each resolution"),
          .background_channels = settings.integers("background.decoder", {"32,128,64,32", "8,8", "4,2"}, kCount,
                                                   "Channels of the background decoder at each resolution"),
          .background_shrink = encoder.background_shrink};
}

DynamicsConfig declare_dynamics(Settings& settings) {
  const int64_t width = settings.integer("dynamics.width", {256, 48, 8}, kCount, "Width of the dynamics' tokens");
  return {
      .transformer = {.width = width,
                      .heads = settings.integer("dynamics.heads", {8, 2}, kFew, "Its attention heads"),
                      .layers = settings.integer("dynamics.layers", {6, 2, 1}, kFew, "Its blocks"),
                      .hidden = 4 * width,
                      .attention_bias = Bias::no},
      .memory = settings.integer("dynamics.memory", 10, kFew, "Distances in time that it tells apart"),
      .dropout = settings.number("dynamics.dropout", {0.1, 0, 0.1}, Range::between(0, 0.9), "Its dropout in training"),
      .sees_motion = settings.flag("dynamics.motion", {false, true}, "Give it each particle's last step as well")};
}

BoundConfig declare_bound(Settings& settings) {
  return {.static_frames =
              settings.integer("loss.static_frames", {4, 2}, kFew, "Frames of a sequence that the fixed prior judges"),
          .static_scale = settings.number("loss.static", 0.1, kScale, "Scale of the KL from the fixed prior"),
          .dynamic_scale = settings.number("loss.dynamics", 0.1, kScale, "Scale of the KL from the dynamics"),
          .balance = settings.number("loss.balance", 0.001, kScale,
                                     "Weight of anchors, depth and appearance in the static KL"),
          .ramp = settings.integer("schedule.ramp", {1000, 300, 2}, kUpdates,
                                   "Updates over which each further dynamic frame comes to count"),
          .warm_up = settings.integer("schedule.warm_up", {2000, 200, 2}, kUpdates,
                                      "First updates, which reconstruct only glimpses"),
          .noisy = settings.integer("schedule.noisy", {4000, 300, 4}, kUpdates,
                                    "First updates, with fixed boxes and noisy masks")};
}

AggregatorConfig declare_aggregator(Settings& settings) {
  return {.kind = declare_enumeration<AggregatorConfig::Kind>(
              settings, "aggregator.kind", {"transformer", "graph"},
              "What turns the particles into one vector; graph is GraphSAGE"),
          .width = settings.integer("aggregator.width", {256, 32, 8}, kCount, "Its width"),
          .layers = settings.integer("aggregator.layers", {3, 1, 2}, kFew, "Its layers"),
          .heads = settings.integer("aggregator.heads", {8, 2}, kFew, "The transformer's attention heads")};
}

PolicyInput declare_policy_input(Settings& settings) {
  return {.kind = declare_enumeration<PolicyInput::Kind>(
              settings, "policy.input", {"raw", "ema", "ema+delta"},
              "What goes with each raw token: its moving average, and its change"),
          .with_latents = settings.choice("policy.tokens", "h", {"h", "h+z"},
                                          "A token: the dynamics' output, or with the frame's particle") == "h+z",
          .smoothing = settings.number("policy.smoothing", 0.8, kFraction, "Share of the past in the moving average")};
}

ParticleModelConfig declare_model(Settings& settings) {
  const ParticleSize size = declare_size(settings);
  const ParticleEncoderConfig encoder = declare_encoder(settings);
  return {.size = size,
          .style = declare_networks(settings),
          .encoder = encoder,
          .decoder = declare_decoder(settings, encoder),
          .dynamics = declare_dynamics(settings),
          .context = settings.integer("dynamics.context", {4, 3, 2}, Range::between(1, 32),
                                      "Frames that it reads when acting and imagining"),
          .bound = declare_bound(settings),
          .aggregator = declare_aggregator(settings),
          .reward_head = {.units = settings.integer("heads.units", {512, 64, 8}, kCount,
                                                    "Width of the reward head, the actor and the critic"),
                          .layers = 1,
                          .style = declare_style(settings, LayerStyle::Family::rms_norm)},
          .reward_scale = settings.number("loss.reward", 1, kScale, "Scale of the reward's squared error"),
          .discount = declare_discount(settings),
          .policy_input = declare_policy_input(settings),
          .continue_head = declare_continue_head(settings, false)};
}

void replace_shared_defaults(Settings& settings) {
  settings.replace_default("frame_size", {64, 64, 16});
  settings.replace_default("steps", {2e6, 80'000, 2'400});
  if (!settings.given("data").value_or("").empty()) settings.replace_default("offline.updates", {50'000, 4000, 10});
  settings.replace_default("batch", {16, 8, 2});
  settings.replace_default("length", {11, 5, 4});
  settings.replace_default("train_ratio", {17.6, 4, 0.25});  // One update in 10 agent steps.
  settings.replace_default("world_model.decay", {50'000, 4000});
  settings.replace_default("world_model.final_fraction", {0.6, 0.05});
  settings.replace_default("actor.layers", 1);
  settings.replace_default("critic.layers", 1);
  settings.replace_default("imagination.horizon", {15, 8, 3});
}

}  // namespace

DlpwmConfig declare_dlpwm(Settings& settings) {
  replace_shared_defaults(settings);
  const ParticleModelConfig model = declare_model(settings);
  DreamerConfig training{.behaviour = declare_actor_critic(settings, model.reward_head, declare_bins(settings)),
                         .world_optimizer = declare_adam(settings, "world_model", {2e-4, 2e-3}, 1e-4, kPositive.high),
                         .actor_optimizer = declare_adam(settings, "actor", {3e-5, 3e-4}, 1e-5, 10),
                         .critic_optimizer = declare_adam(settings, "critic", {3e-5, 3e-4}, 1e-5, 10)};
  training.behaviour.estimator = Estimator::score_function;
  training.behaviour.actor_gain = 0.01;
  training.behaviour.aggregator = particle_aggregator(model.aggregator, model.tokens());
  return {model, training,
          settings.flag("policy.reanchor", false, "Find the particles anew in the last frames at every step")};
}

}  // namespace bricks
