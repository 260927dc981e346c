#include "rl/replay_index.h"

#include <fmt/core.h>

#include <algorithm>

#include "envs/saved.h"

namespace bricks {

ReplayIndex::ReplayIndex(int environments, int64_t depth, int64_t recorded_depth)
    : depth_(depth), recorded_depth_(recorded_depth), episodes_(environments) {}

const std::deque<EpisodeSpan>& ReplayIndex::episodes_of(int64_t environment) const {
  return environment == environments() ? recorded_ : episodes_[environment];
}

int64_t ReplayIndex::oldest(int64_t environment) const { return episodes_of(environment).front().start; }

int64_t ReplayIndex::held(int64_t environment) const {
  const auto& own = episodes_of(environment);
  return own.empty() ? 0 : own.back().start + own.back().length - own.front().start;
}

int64_t ReplayIndex::size() const {
  int64_t rows = 0;
  for (int64_t environment = 0; environment <= environments(); ++environment) rows += held(environment);
  return rows;
}

int32_t ReplayIndex::row(int64_t environment, int64_t time) const {
  if (environment == environments()) return static_cast<int32_t>(depth_ * environments() + time % recorded_depth_);
  return static_cast<int32_t>(time % depth_ * environments() + environment);
}

std::vector<EpisodeSpan> ReplayIndex::episodes() const {
  std::vector<EpisodeSpan> all;
  for (const auto& own : episodes_) all.insert(all.end(), own.begin(), own.end());
  return all;
}

void ReplayIndex::advance(std::span<const bool> is_first) {
  for (int64_t environment = 0; environment < environments(); ++environment) {
    auto& own = episodes_[environment];
    if (is_first[environment]) own.push_back({episodes_started_++, environment, time_, 0});
    if (!own.empty() && own.front().start <= time_ - depth_) own.pop_front();
    if (own.empty()) throw Error("An episode is longer than the replay can hold; raise --replay.capacity.");
    ++own.back().length;
  }
  ++time_;
}

int64_t ReplayIndex::add_recorded(std::span<const bool> is_first) {
  const int64_t first_row = row(environments(), recorded_time_);
  for (const bool starts : is_first) {
    if (starts || recorded_.empty()) recorded_.push_back({-1, environments(), recorded_time_, 0});
    ++recorded_.back().length;
    ++recorded_time_;
  }
  while (!recorded_.empty() && recorded_.front().start < recorded_time_ - recorded_depth_) recorded_.pop_front();
  return first_row;
}

void ReplayIndex::skip_recorded(int64_t rows) {
  recorded_.clear();
  recorded_time_ += rows;
}

// The environment and time at which `length` consecutive rows start, uniformly among all such runs.
std::pair<int64_t, int64_t> ReplayIndex::draw_start(int length, Draws& draws) const {
  auto starts = [&](int64_t environment) { return std::max<int64_t>(0, held(environment) - length + 1); };
  int64_t total = 0;
  for (int64_t environment = 0; environment <= environments(); ++environment) total += starts(environment);
  if (total == 0) throw Error(fmt::format("The replay does not hold {} consecutive steps yet.", length));
  int64_t choice = draws.below(total), environment = 0;
  while (choice >= starts(environment)) choice -= starts(environment++);
  return {environment, oldest(environment) + choice};
}

const EpisodeSpan& ReplayIndex::episode_at(int64_t environment, int64_t time) const {
  const auto& own = episodes_of(environment);
  const auto later = std::upper_bound(own.begin(), own.end(), time,
                                      [](int64_t moment, const EpisodeSpan& span) { return moment < span.start; });
  return *std::prev(later);
}

const EpisodeSpan& ReplayIndex::draw_episode(Draws& draws) const {
  if (time_ < 2 && held(environments()) == std::ssize(recorded_))
    throw Error("The replay does not hold a transition yet.");
  while (true) {
    const auto [environment, time] = draw_start(1, draws);
    if (const EpisodeSpan& episode = episode_at(environment, time); episode.length >= 2) return episode;
  }
}

Array ReplayIndex::sample_episodes(int length, int batch, Draws draws) const {
  Array result(DType::i32, {length, batch});
  const std::span rows = result.as<int32_t>();
  for (int64_t sequence = 0; sequence < batch; ++sequence) {
    for (int64_t step = 0; step < length;) {
      const EpisodeSpan& episode = draw_episode(draws);
      int64_t offset = step == 0 ? draws.below(episode.length - 1) : 0;
      for (; offset < episode.length && step < length; ++offset, ++step) {
        rows[step * batch + sequence] = row(episode.environment, episode.start + offset);
      }
    }
  }
  return result;
}

Array ReplayIndex::sample_windows(int length, int batch, Draws draws) {
  // The environments step together, so the queue of fresh windows is a count: window k belongs to environment k mod N.
  auto next_start = [&]() -> std::pair<int64_t, int64_t> {
    while (fresh_windows_taken_ < time_ / length * environments()) {
      const int64_t window = fresh_windows_taken_++;
      const int64_t environment = window % environments(), start = window / environments() * length;
      if (start >= oldest(environment)) return {environment, start};
    }
    return draw_start(length, draws);
  };
  Array result(DType::i32, {length, batch});
  const std::span rows = result.as<int32_t>();
  for (int64_t sequence = 0; sequence < batch; ++sequence) {
    const auto [environment, start] = next_start();
    for (int64_t step = 0; step < length; ++step) rows[step * batch + sequence] = row(environment, start + step);
  }
  return result;
}

Array ReplayIndex::sample_slices(int64_t context, int length, int batch, Draws draws, int64_t alignment) const {
  const auto is_long_enough = [&](const EpisodeSpan& episode) { return episode.length >= length; };
  const auto has_one = [&](const auto& own) { return std::ranges::any_of(own, is_long_enough); };
  if (!has_one(recorded_) && std::ranges::none_of(episodes_, has_one)) {
    throw Error(fmt::format("No episode in the replay has {} rows; lower --length or raise --prefill.", length));
  }
  Array result(DType::i32, {context + length, batch});
  const std::span rows = result.as<int32_t>();
  for (int64_t sequence = 0; sequence < batch;) {
    const auto [environment, start] = draw_start(length, draws);
    const EpisodeSpan& episode = episode_at(environment, start);
    if (start + length > episode.start + episode.length || (start - episode.start) % alignment != 0) continue;
    for (int64_t step = 0; step < context + length; ++step) {
      rows[step * batch + sequence] = row(environment, std::max(start - context + step, episode.start));
    }
    ++sequence;
  }
  return result;
}

NamedArrays ReplayIndex::save() const {
  std::vector<int64_t> table;
  for (const EpisodeSpan& span : episodes()) {
    table.insert(table.end(), {span.number, span.environment, span.start, span.length});
  }
  return {{"episodes", Array(table, {std::ssize(table) / 4, 4})},
          {"counters", Array(std::vector{time_, episodes_started_, fresh_windows_taken_}, {3})}};
}

void ReplayIndex::restore(const NamedArrays& saved) {
  const std::span counters = saved_values<int64_t>(saved, "counters", 3);
  time_ = counters[0];
  episodes_started_ = counters[1];
  fresh_windows_taken_ = counters[2];

  for (auto& own : episodes_) own.clear();
  const std::span table = saved.at("episodes").as<int64_t>();
  for (size_t first = 0; first + 4 <= table.size(); first += 4) {
    const EpisodeSpan span{table[first], table[first + 1], table[first + 2], table[first + 3]};
    if (span.environment < 0 || span.environment >= environments() || span.start < time_ - depth_) {
      throw InputError("The saved replay does not fit; resume with the environments and capacity that it had.");
    }
    episodes_[span.environment].push_back(span);
  }
}

}  // namespace bricks
