#include "tests/wm/sequences.h"
#include "wm/language/embeddings.h"
#include "wm/language/model.h"
#include "wm/language/similarity.h"

namespace bricks {
namespace {

constexpr int64_t kWidth = 6, kFrames = 4, kLength = 8, kSequences = 2, kActions = 3;
const TransitionConfig kTransition{.core = {.size = {.deter = 8, .groups = 3, .classes = 4}, .hidden = 8, .style = {}}};
const FusionConfig kFusion{.width = 4, .layers = 2, .inner = 5, .router_units = 3, .style = {}};

// Output layers that start at zero would hide what lies behind them.
void randomise(const Store& store) {
  uint64_t seed = 0;
  for (const auto& [path, variable] : store.variables())
    variable.write((0.5f * noise(variable.shape(), ++seed)).array());
}

PromptedModelConfig modular_config() {
  return {.codec = {.channels = {4}, .style = {}},
          .transition = kTransition,
          .projection_width = 8,
          .embedding_width = kWidth,
          .clip_frames = kFrames,
          .kl = {0.51, 0.09, 0},
          .fusion = kFusion,
          .aligner_units = 4,
          .describes = true};
}

Batch captioned_batch() {
  Batch batch = random_batch(kLength, kSequences, 8, kActions, 1);
  batch.stored = {{kClipKey, unit_length(noise({kLength, kSequences, kWidth}, 2))},
                  {kCaptionKey, unit_length(noise({kSequences, kWidth}, 3))},
                  {kRouteKey, unit_length(noise({kSequences, kWidth}, 4))}};
  return batch;
}

Observation observe(const PromptedModel& model, const Batch& batch) {
  return model.observe(model.blank(kSequences), batch, integer(0), RandomKey(0));
}

}  // namespace

TEST_SUITE("wm") {
  TEST_CASE("max-cosine falls with a difference in length") {
    const Tensor references({3, 4, 6, 8, -4, 3}, {3, 2});
    CHECK(matches(max_cosine(Tensor({3, 4}, {1, 2}), references), {1, 0.5, 0}));
  }

  TEST_CASE("the negative KL is that of the state from the reference, over its value for a sure state") {
    const OneHot state{Tensor({0.5, 0.5}, {1, 1, 2})}, references{Tensor({0.5, 0.5, 0.8, 0.2}, {2, 1, 2})};
    CHECK(matches(negative_kl(state, references), {0, -std::log2(1.25f)}));
  }

  TEST_CASE("each rollout meets the reference at a delay of its own") {
    // Step j of the reference is worth 10 + j to a rollout that is `delay` steps late, and j to any other.
    std::vector<float> similarity;
    for (int time = 0; time < 5; ++time) {
      for (const int delay : {0, 2}) {
        for (int step = 0; step < 5; ++step)
          similarity.push_back(static_cast<float>(step + (time - delay == step ? 10 : 0)));
      }
    }
    CHECK(matches(aligned(Tensor(Array(similarity, {5, 2, 5})), 2), {10, 0, 11, 0, 12, 10, 13, 11, 14, 12}));
  }

  TEST_CASE("following known states equals stepping, and forgets at a first row") {
    Store store(0);
    const Transition transition(store.root(), kTransition, kActions);
    const Tensor stochs = noise({3, 1, 12}, 1), drives = noise({3, 1, kActions}, 2);
    const Latent start{noise({1, 8}, 3), noise({1, 12}, 4)};
    const Tensor first = transition.advance(start, select(drives, 0, 0));
    const Tensor second = transition.advance(Latent::blank(transition.size(), 1), zeros({1, kActions}));
    const Tensor third = transition.advance({second, select(stochs, 0, 1)}, select(drives, 0, 2));
    CHECK(matches(transition.follow(start, stochs, drives, Tensor({0, 1, 0}, {3, 1})), stack({first, second, third})));
  }

  TEST_CASE("fusion starts silent and undecided, and a router's choice silences the other expert") {
    Store store(0);
    const Fusion fusion(store.root(), kFusion, kWidth, 7, 9);
    const Tensor frame = noise({2, 7}, 1), clip = unit_length(noise({2, kWidth}, 2)),
                 prompt = unit_length(noise({1, kWidth}, 3));
    CHECK(largest_magnitude(fusion(frame, clip, prompt)) == 0);
    CHECK(matches(fusion.routing(prompt), {0.5, 0.5}));

    randomise(store);
    set(store, "layer0/router/out/bias", {50});
    const auto fused = [&] { return Tensor(fusion(frame, clip, prompt).array()); };
    const Tensor before = fused();
    set(store, "layer0/semantic/scale", {1, 2, 3, 4});
    CHECK(matches(fused(), before));
    set(store, "layer0/dynamic/scale", {1, 2, 3, 4});
    CHECK_FALSE(matches(fused(), before));
  }

  TEST_CASE("the posterior sees its own row's frame and clip, and neither the past nor the future") {
    Store store(0);
    const PromptedModel model(store.root(), modular_config(), 8, kActions);
    randomise(store);
    const Batch batch = captioned_batch();
    const auto at_row_three = [&](const Batch& given) {
      return select(observe(model, given).traces.at("posterior"), 0, 3);
    };
    const Tensor is_row_three = reshape(equal(arange(kLength), 3.f), {kLength, 1, 1});

    Batch others = batch;
    others.action = -batch.action;
    others.image = where(reshape(is_row_three, {kLength, 1, 1, 1, 1}), batch.image, 0.f);
    others.stored[kClipKey] = where(is_row_three, 1.f, -1.f) * batch.stored.at(kClipKey);
    CHECK(matches(at_row_three(others), at_row_three(batch)));
    others.stored[kClipKey] = -others.stored[kClipKey];
    CHECK_FALSE(matches(at_row_three(others), at_row_three(batch)));
  }

  TEST_CASE("the connector pairs a chunk with the clip at its last row, and skips a missing one") {
    PromptedModelConfig config = modular_config();
    config.fusion.reset();
    Store store(0);
    const PromptedModel model(store.root(), config, 8, kActions);
    Batch batch = captioned_batch();
    const Tensor clips = batch.stored.at(kClipKey), all = observe(model, batch).losses.at("connector").values;
    const auto loss_with_rows = [&](const Tensor& kept) {
      batch.stored[kClipKey] = reshape(kept, {kLength, 1, 1}) * clips;
      return observe(model, batch).losses.at("connector").values;
    };
    CHECK(matches(loss_with_rows(Tensor({0, 0, 0, 1, 0, 0, 0, 1}, {kLength})), all));
    CHECK(matches(loss_with_rows(Tensor({1, 1, 1, 1, 1, 1, 1, 0}, {kLength})), pad(slice(all, 0, 0, 4), 0, 0, 4)));
    CHECK(min(flatten(all), 0).item() > 0);
  }

  TEST_CASE("only with fusion do the losses on embeddings shape the states") {
    for (const bool fuses : {false, true}) {
      PromptedModelConfig config = modular_config();
      if (!fuses) config.fusion.reset();
      Store store(0);
      const PromptedModel model(store.root(), config, 8, kActions);
      const Losses losses = observe(model, captioned_batch()).losses;
      const Tensor weight = store.variables().at("encoder/conv0/weight").value();
      CHECK(largest_magnitude(gradient_of(mean(losses.at("connector").values), weight)) == 0);
      CHECK((largest_magnitude(gradient_of(mean(losses.at("describer").values), weight)) > 0) == fuses);
    }
  }

  TEST_CASE("a rollout that is the reference earns the most there is") {
    PromptedModelConfig config = modular_config();
    Store store(0);
    const PromptedModel model(store.root(), config, 8, kActions);
    model.prompt_with_clip(unit_length(noise({kWidth}, 1)));
    const Tensor own = model.references(6, 1, RandomKey(0)).stochs;
    const Tensor other = flatten(one_hot(full({6, 1, 3}, 2), 4), -2);
    const Tensor rewards =
        model.prompt_reward(Latent{zeros({6, 2, 8}), concat({own, other}, 1)}.features(), RandomKey(0));
    CHECK(matches(select(rewards, 1, 0), std::vector(6, 1.f)));
    CHECK(mean(select(rewards, 1, 1)).item() < 0.9);
  }
}

}  // namespace bricks
