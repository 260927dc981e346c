#include "cli/random_replay.h"

namespace bricks {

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
  ReplayConfig sizes{.spec = spec,
                     .environments = config.batch,
                     .batch = config.batch,
                     .length = config.length,
                     .layout = agent.replay_layout()};
  sizes.depth = int64_t{2} * sizes.window();
  Replay replay(sizes);
  Draws draws(config.seed, Stream::example, 0);
  for (int64_t time = 0; time < sizes.depth; ++time) replay.add(random_rows(spec, config.batch, time == 0, draws));
  return replay;
}

}  // namespace bricks
