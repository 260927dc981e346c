#include "envs/gym/gym.h"

#include <fmt/core.h>

#include <mutex>
#include <utility>

#include "envs/actions.h"
#include "envs/gym/python.h"
#include "envs/random.h"
#include "envs/saved.h"
#include "tensor/io/embedded.h"

namespace bricks {
namespace {

// These four are the messages of envs/gym/bridge.py.
enum class Kind : uint32_t { reset, step, answer, refused, failed };  // NOLINT(performance-enum-size)

struct Header {
  Kind kind;
  uint32_t length;
};

struct Description {
  int32_t action_size, state_size, episode_length, is_discrete, has_image, has_time_limit;
};

struct Outcome {  // The state and the frame follow it.
  double reward;
  int32_t is_last, is_terminal;
};

constexpr uint32_t kLongestMessage = 1 << 26;

class GymEnvironment final : public Environment {
 public:
  GymEnvironment(const std::string& id, const EnvironmentOptions& options)
      : name_("gym:" + id),
        frame_size_(options.renders ? options.frame_size : 0),
        action_repeat_(options.action_repeat),
        seeds_{options.seed},
        python_(name_, embedded_file("envs/gym/bridge.py"),
                {id, options.gym.arguments, std::to_string(frame_size_), std::to_string(action_repeat_),
                 std::to_string(options.time_limit), std::to_string(kDefaultTimeLimit)},
                options.gym.timeout) {}

  // Read on first use, so that the interpreters of many environments start side by side.
  const Description& description() const {
    if (description_) return *description_;
    expect_answer(sizeof(Description));
    description_ = read<Description>();
    if (description_->has_time_limit == 0) {
      static std::once_flag said;
      std::call_once(said, [&] {
        fmt::print(stderr, "{} has no time limit, so episodes are cut at {} steps; --time_limit changes that.\n", name_,
                   kDefaultTimeLimit);
      });
    }
    return *description_;
  }

  EnvironmentSpec spec() const override {
    return {.frame_size = frame_size_,
            .action_size = description().action_size,
            .state_size = description().state_size,
            .episode_length = description().episode_length,
            .action_repeat = action_repeat_,
            .discrete = description().is_discrete != 0,
            .resumable = false};
  }

  // As Gymnasium advises, only the first episode is seeded; the environment's own generator goes on from there.
  TimeStep reset() override {
    std::vector<uint32_t> seed;
    if (!std::exchange(is_seeded_, true)) seed.push_back(seeds_.bits() >> 33);
    TimeStep first = ask(Kind::reset, std::as_bytes(std::span(seed)));
    first.is_first = true;
    return first;
  }

  TimeStep step(std::span<const float> action) override {
    expect_action(name_, action, description().action_size);
    if (!is_playing_) throw Error(fmt::format("{} has no episode in progress; call reset first.", name_));
    return ask(Kind::step, std::as_bytes(action));
  }

  // A resumed run gets a new seed, or it would see its first start states again.
  NamedArrays save() const override { return {{"seeds", Array(std::vector{static_cast<int64_t>(seeds_.state)}, {1})}}; }

  void restore(const NamedArrays& saved) override {
    seeds_.state = saved_values<int64_t>(saved, "seeds", 1)[0];
    is_seeded_ = is_playing_ = false;
  }

 private:
  template <class T>
  T read() const {
    T value{};
    python_.read(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  void expect_answer(size_t length) const {
    const auto header = read<Header>();
    if (header.kind == Kind::answer && header.length == length) return;
    if ((header.kind != Kind::refused && header.kind != Kind::failed) || header.length > kLongestMessage) {
      throw Error(fmt::format("The Python process of {} sent a garbled message.", name_));
    }
    std::string text(header.length, ' ');
    python_.read(std::as_writable_bytes(std::span(text)));
    if (header.kind == Kind::refused) throw InputError(fmt::format("Cannot use {}. {}", name_, text));
    throw Error(fmt::format("{} failed. {}", name_, text));
  }

  TimeStep ask(Kind kind, std::span<const std::byte> content) {
    TimeStep step{.frame = Array(DType::u8, {frame_size_, frame_size_, 3}),
                  .state = Array(DType::f32, {description().state_size})};
    const Header header{kind, static_cast<uint32_t>(content.size())};
    python_.write(std::as_bytes(std::span(&header, 1)));
    python_.write(content);
    expect_answer(sizeof(Outcome) + step.state.bytes().size() + step.frame.bytes().size());
    const auto outcome = read<Outcome>();
    python_.read(step.state.bytes());
    python_.read(step.frame.bytes());
    step.reward = static_cast<float>(outcome.reward);
    step.is_last = outcome.is_last != 0;
    step.is_terminal = outcome.is_terminal != 0;
    is_playing_ = !step.is_last;
    return step;
  }

  std::string name_;
  int frame_size_, action_repeat_;
  RandomStream seeds_;
  bool is_seeded_ = false, is_playing_ = false;
  mutable PythonProcess python_;
  mutable std::optional<Description> description_;
};

}  // namespace

std::unique_ptr<Environment> gym_environment(const std::string& id, const EnvironmentOptions& options) {
  return std::make_unique<GymEnvironment>(id, options);
}

Senses gym_senses(const std::string& id, EnvironmentOptions options) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::string>, Senses> known;  // A sweep asks for each of its runs.
  const std::lock_guard lock(mutex);
  const std::pair key(id, options.gym.arguments);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  options.renders = false;
  const Description description = GymEnvironment(id, options).description();
  return known[key] = {.pixels = description.has_image != 0, .state = description.state_size > 0};
}

}  // namespace bricks
