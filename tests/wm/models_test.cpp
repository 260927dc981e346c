#include "tests/wm/sequences.h"
#include "wm/bricks/model.h"
#include "wm/dreamer/model.h"

namespace bricks {
namespace {

constexpr int64_t kLength = 4, kSequences = 2, kFrameSize = 8, kActions = 3;
const CodecConfig kCodec{.channels = {4, 6}, .style = {}};
const RssmConfig kRssm{.core = {.size = {10, 3, 4}, .hidden = 7, .style = {}}, .learned_initial = true};
const OutcomeConfig kOutcomes{.trunk = {5, 1, {}}, .bins = {9, 4}, .discount = 0.9};
const SlotConfig kSlots{.width = 6, .hidden = 9, .iterations = 2, .style = {}};
const BricksModelConfig kBricks{.codec = kCodec,
                                .slots = kSlots,
                                .rssm = kRssm,
                                .interface_trunk = {5, 1, {}},
                                .interface_width = 2,
                                .outcomes = kOutcomes,
                                .kl = {0.5, 0.1, 0},
                                .image_scale = 4,
                                .mask_scale = 0.005,
                                .anchor_scale = 0.1,
                                .interface_scale = 0.01,
                                .warmup = 10,
                                .anchor_updates = 5};

Batch test_batch(uint64_t seed) { return random_batch(kLength, kSequences, kFrameSize, kActions, seed); }

State random_state(const WorldModel& world, uint64_t seed) {
  return transformed(world.blank(kSequences), [&](const Tensor& part) { return noise(part.shape(), ++seed); });
}

bool depends(const Tensor& output, const Tensors& inputs) {
  Tensor size = 0.f;
  for (const Tensor& gradient : grad(sum(output * noise(output.shape(), 5)), inputs)) size = size + sum(abs(gradient));
  return size.item() != 0;
}

// Rows 0 and 1 and the action into row 2 differ between two batches, and an episode starts at row 2.
void check_reset_forgets(const WorldModel& world) {
  const auto late_features = [&](uint64_t seed, float flag) {
    Batch batch = test_batch(1);
    const Batch other = test_batch(seed);
    batch.image = concat({other.rows(0, 2).image, batch.rows(2, 4).image}, 0);
    batch.action = concat({other.rows(0, 3).action, batch.rows(3, 4).action}, 0);
    batch.is_first = Tensor({0, 0, 0, 0, flag, flag, 0, 0}, {kLength, kSequences});
    return slice(world.features(world.infer(random_state(world, seed), batch, RandomKey(0))), 0, 2, 4).array();
  };
  CHECK(late_features(2, 1) == late_features(3, 1));
  CHECK(late_features(2, 0) != late_features(3, 0));
}

struct Bricks {
  Store store{0};
  BricksModel model{store.root(), kBricks, kFrameSize, kActions};
  Batch batch = test_batch(1);
  State start = random_state(model, 2);
  RandomKey key{3};

  Tensors weights(const std::string& path) {
    const std::vector<Param> parameters = (store.root() / path).parameters();
    REQUIRE_FALSE(parameters.empty());
    return {parameters.begin(), parameters.end()};
  }
  Tensor part(const State& state, const std::string& prefix) const { return Latent::in(state, prefix).features(); }
  // The posterior of a whole sequence, and a sequence that is imagined after its first row.
  std::vector<State> both_chains() const { return {model.infer(start, batch, key), open_loop(model, batch, 1, key)}; }
};

}  // namespace

TEST_SUITE("wm") {
  TEST_CASE("after is_first, no model remembers earlier frames, states or actions") {
    Store store(0);
    DreamerModelConfig config{.codec = kCodec, .rssm = kRssm, .outcomes = kOutcomes, .kl = {}};
    check_reset_forgets(DreamerModel(store.root() / "dense", config, {kFrameSize, kActions}));
    config.rssm.core.blocks = 2;
    config.rssm.learned_initial = false;
    check_reset_forgets(DreamerModel(store.root() / "blocks", config, {kFrameSize, kActions}));
    check_reset_forgets(BricksModel(store.root() / "bricks", kBricks, kFrameSize, kActions));
  }

  TEST_CASE("the image loss sums squared errors over the frame, with no factor and no symlog") {
    Store store(0);
    const DreamerModel model(store.root(), {.codec = kCodec, .rssm = kRssm, .outcomes = kOutcomes, .kl = {}}, {8, 3});
    set(store, "decoder/conv1/weight", std::vector<float>(4 * 4 * 4 * 3));  // The picture is 0.5 everywhere.
    Batch batch = test_batch(1);
    batch.image = cast(full(batch.image.shape(), 255), DType::u8);
    const Observation seen = model.observe(model.blank(kSequences), batch, 0.f, RandomKey(0));
    CHECK(matches(seen.losses.at("image").values, full({kLength, kSequences}, 8 * 8 * 3 * 0.25f)));
  }

  TEST_CASE("frames that the encoder cannot halve are refused") {
    CHECK(input_error_of([] { kCodec.map_shape(10); }) ==
          "frame_size 10 cannot be halved 2 times; change it, or list fewer encoder.channels");
  }

  TEST_CASE("slot attention ignores the order of its tokens, and its slots compete") {
    Store store(0);
    const SlotAttention attention(store.root(), kSlots, {"first", "second"}, 5);
    const Tensor tokens = noise({2, 3, 7, 5}, 1), slots = attention(tokens);
    CHECK(slots.shape() == Shape{2, 3, 2, 6});
    CHECK(matches(attention(flip(tokens, 2)), slots));
    CHECK(depends(select(slots, 2, 0), {store.variables().at("start/second").value()}));
  }

  TEST_CASE("slot attention takes each slot's weighted mean of the values") {
    Store store(0);
    const SlotAttention attention(store.root(), {2, 2, 1, {.epsilon = 1e-12}}, {"first", "second"}, 2);
    for (const char* path : {"key/weight", "value/weight", "query/weight"}) set(store, path, {1, 0, 0, 1});
    set(store, "start/first", {1, -1});
    set(store, "start/second", {-1, 1});
    // The GRU is made to return tanh of its input, and the MLP nothing.
    set(store, "gru/input/weight", {0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1});
    set(store, "gru/input/bias", {0, 0, -50, -50, 0, 0});
    set(store, "gru/state/weight", std::vector<float>(12));
    set(store, "mlp/out/weight", std::vector<float>(4));

    // Two tokens are like the first slot and one is like the second. The scores are +-2 / sqrt(2).
    const float won = 1 / (1 + std::exp(-4 / std::sqrt(2.f))), lost = 1 - won;
    const float first = std::tanh((2 * won - lost) / (2 * won + lost));
    const float second = std::tanh((2 * lost - won) / (2 * lost + won));
    CHECK(matches(attention(Tensor({1, -1, 1, -1, -1, 1}, {1, 3, 2})), {first, -first, second, -second}));
  }

  TEST_CASE_FIXTURE(Bricks, "BRICKS-WM has no path from the background to the agent") {
    Tensors sources = weights("background");
    for (const Tensor& weight : weights("interface")) sources.push_back(weight);
    for (const char* name : {"background/deter", "background/stoch"}) sources.push_back(start.at(name));
    for (const State& states : both_chains()) {
      CHECK_FALSE(depends(part(states, "agent/"), sources));
      CHECK_FALSE(depends(model.decode(states).at("agent"), sources));
      CHECK(depends(part(states, "background/"), sources));
    }

    State changed = start;
    changed["background/deter"] = -start.at("background/deter");
    const Tensor action = select(batch.action, 0, 0);
    CHECK(part(model.imagine(changed, action, key), "agent/").array() ==
          part(model.imagine(start, action, key), "agent/").array());
  }

  TEST_CASE_FIXTURE(Bricks, "in BRICKS-WM, actions and the agent reach the background only through the interface") {
    for (const State& states : both_chains()) {
      CHECK(depends(part(states, "background/"), {batch.action}));
      CHECK(depends(part(states, "background/"), weights("agent")));
    }

    set(store, "interface/out/weight", std::vector<float>(5 * 4));  // The interface now ignores its inputs.
    for (const State& states : both_chains()) {
      CHECK(depends(part(states, "agent/"), {batch.action}));
      CHECK_FALSE(depends(part(states, "background/"), {batch.action}));
      CHECK_FALSE(depends(model.decode(states).at("background"), weights("agent")));
    }
    const auto background_after = [&](const Tensor& action) {
      return part(model.imagine(start, action, key), "background/").array();
    };
    CHECK(background_after(select(batch.action, 0, 0)) == background_after(select(batch.action, 0, 1)));
  }

  TEST_CASE_FIXTURE(Bricks, "BRICKS-WM's pixel and interface terms have the values worked out by hand") {
    set(store, "agent/decoder/conv1/weight", std::vector<float>(4 * 4 * 4 * 4));
    set(store, "agent/decoder/conv1/bias", {0, 0, 0, std::log(3.f)});  // Colour 0.5 and mask 0.75.
    set(store, "background/decoder/conv1/weight", std::vector<float>(4 * 4 * 4 * 3));
    set(store, "background/decoder/conv1/bias", {-0.4f, -0.4f, -0.4f});  // Background 0.1, so the picture is 0.4.
    set(store, "interface/out/weight", std::vector<float>(5 * 4));
    set(store, "interface/out/bias", {1, 2, 0, 0});  // Means 1 and 2, deviations 1.1.
    batch.image = cast(full(batch.image.shape(), 255), DType::u8);

    const Losses losses = model.observe(start, batch, 0.f, key).losses;
    const auto value = [&](const char* name) { return mean(losses.at(name).values).item(); };
    CHECK(value("image") == doctest::Approx(192 * 0.36));
    CHECK(value("mask") == doctest::Approx(64 * 0.75));
    CHECK(value("anchor") == doctest::Approx(192 * 0.25 * 0.9));
    CHECK(value("interface") == doctest::Approx(0.5 * (5 + 2 * 0.21) - 2 * std::log(1.1)));
    CHECK_FALSE(depends(losses.at("anchor").values, weights("agent/decoder")));
  }

  TEST_CASE_FIXTURE(Bricks, "the warm-up holds back the KL terms, and the anchor lasts for half of it") {
    const auto scales = [&](int32_t updates) {
      const Losses losses = model.observe(start, batch, integer(updates), key).losses;
      Tensors found;
      for (const char* name : {"image", "reward", "mask", "anchor", "interface", "agent/dynamics",
                               "agent/representation", "background/dynamics", "background/representation"}) {
        found.push_back(losses.at(name).scale);
      }
      return stack(found);
    };
    CHECK(matches(scales(4), {4, 1, 0.02f, 0.4f, 0, 0, 0, 0, 0}));
    CHECK(matches(scales(5), {4, 1, 0.02f, 0, 0, 0, 0, 0, 0}));
    CHECK(matches(scales(9), {4, 1, 0.02f, 0, 0, 0, 0, 0, 0}));
    CHECK(matches(scales(10), {4, 1, 0.02f, 0, 0.01f, 0.5f, 0.1f, 0.5f, 0.1f}));
  }

  TEST_CASE_FIXTURE(Bricks, "an open-loop prediction sees no frame after its context") {
    Batch other = batch;
    other.image = concat({batch.rows(0, 2).image, test_batch(9).rows(2, 4).image}, 0);
    const auto picture = [&](const Batch& rows, int64_t context) {
      return model.decode(open_loop(model, rows, context, key)).at("prediction").array();
    };
    CHECK(picture(batch, 2) == picture(other, 2));
    CHECK(picture(batch, kLength) != picture(other, kLength));
  }
}

}  // namespace bricks
