#include "cli/random_replay.h"

#include <cmath>

namespace bricks {
namespace {

// Each has a length of about 1, like an embedding.
Array random_unit_rows(int64_t rows, const Shape& shape, Draws& draws) {
  Array result(DType::f32, with_leading({rows}, shape));
  const double limit = std::sqrt(3 / static_cast<double>(element_count(shape)));
  for (float& value : result.as<float>()) value = static_cast<float>(draws.uniform(-limit, limit));
  return result;
}

}  // namespace

Rows random_rows(const EnvironmentSpec& spec, int count, bool is_first, Draws& draws) {
  Rows rows(count, blank_row(spec));
  for (Row& row : rows) {
    for (uint8_t& value : row["image"].as<uint8_t>()) value = draws.bits();
    draw_actions(spec, draws, row["action"].as<float>());
    for (float& value : row["state"].as<float>()) value = static_cast<float>(draws.uniform(-1, 1));
    row["reward"].as<float>()[0] = static_cast<float>(draws.uniform(0, 2));
    row["is_first"].as<bool>()[0] = is_first;
  }
  return rows;
}

Replay random_replay(const RunConfig& config, const EnvironmentSpec& spec, const Agent& agent) {
  ReplayConfig sizes{
      .spec = spec, .depth = 1, .batch = config.batch, .length = config.length, .layout = agent.replay_layout()};
  const int episode_rows = 2 * sizes.window();
  sizes.recorded = int64_t{episode_rows} * config.batch;
  Replay replay(sizes);
  Draws draws(config.seed, Stream::example, 0);
  for (int episode = 0; episode < config.batch; ++episode) {
    NamedArrays columns = stack_rows(random_rows(spec, episode_rows, false, draws)), stored;
    columns["is_first"].as<bool>()[0] = true;
    for (const auto& [name, field] : sizes.layout.stored) {
      if (field.is_fixed) stored[name] = random_unit_rows(episode_rows, field.shape, draws);
    }
    replay.add_recorded(columns, stored);
  }
  return replay;
}

}  // namespace bricks
