// `make gym-check` runs these, with the real Gymnasium and gym_samples.py.

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <thread>

#include "envs/runner.h"
#include "envs/tasks.h"
#include "tests/support.h"

namespace bricks {
namespace {

using doctest::Approx;
using doctest::Contains;
using Values = std::vector<float>;

constexpr const char* kSample = "gym:gym_samples:Sample-v0";
const Values kStill = {0, 0};

EnvironmentOptions with(const std::string& arguments, bool renders = false) {
  return {.frame_size = 4, .action_repeat = 1, .renders = renders, .gym = {.arguments = arguments}};
}

TimeStep third_step(Environment& sample) {
  sample.reset();
  sample.step(kStill);
  sample.step(kStill);
  return sample.step(kStill);
}

bool ends_soon(pid_t id) {
  for (int attempt = 0; attempt < 500; ++attempt) {
    std::string number, name, state;
    if (!(std::ifstream(fmt::format("/proc/{}/stat", id)) >> number >> name >> state) || state == "Z") return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace

TEST_SUITE("gym" * doctest::skip()) {
  TEST_CASE("CartPole-v1 takes choices, is seeded, and falls") {
    const auto pole = make_environment("gym:CartPole-v1", with(""));
    CHECK(pole->spec() == EnvironmentSpec{0, 2, 4, 500, 1, true, true, false});
    const TimeStep first = pole->reset();
    TimeStep step = pole->step(Values{0, 1});
    CHECK(step.state.floats()[1] - first.state.floats()[1] == Approx(0.195).epsilon(0.002));  // 10 N for 20 ms.
    CHECK(step.reward == 1);
    while (!step.is_last) step = pole->step(Values{0, 1});
    CHECK(step.is_terminal);
    CHECK(pole->reset().state != first.state);

    EnvironmentOptions other = with("");
    CHECK(make_environment("gym:CartPole-v1", other)->reset() == first);
    other.seed = 1;
    CHECK(make_environment("gym:CartPole-v1", other)->reset() != first);
  }

  TEST_CASE("Pendulum-v1 takes arguments and scaled torques, is rendered on request, and runs out of time") {
    EnvironmentOptions options = with("g=0", true);
    options.frame_size = 32;
    options.action_repeat = 150;
    const auto pendulum = make_environment("gym:Pendulum-v1", options);
    CHECK(pendulum->spec() == EnvironmentSpec{32, 1, 3, 2, 150, false, true, false});
    const TimeStep first = pendulum->reset();
    const Values frame = first.frame.floats();
    CHECK(frame[0] == 255);
    CHECK(std::ranges::min(frame) < 100);
    const TimeStep step = pendulum->step(Values{0.1});  // 0.2 N m turns it faster by 0.6 rad/s^2, for 7.5 s.
    CHECK(step.state.floats()[2] - first.state.floats()[2] == Approx(4.5).epsilon(1e-4));
    const TimeStep last = pendulum->step(Values{0});
    CHECK((!step.is_last && last.is_last && !last.is_terminal));
  }

  TEST_CASE("images are averaged to the frame size, and all else is flattened") {
    auto expected = [](const Values& left) {
      Values frame;
      for (int pixel = 0; pixel < 16; ++pixel) {
        for (const float level : left) frame.push_back(pixel % 4 < 2 ? level : 50);
      }
      return frame;
    };
    auto first = [](const char* sees) {
      return make_environment(kSample, with(fmt::format("sees='{}'", sees), true))->reset();
    };
    CHECK(first("image").frame.floats() == expected({200, 100, 0}));
    CHECK(first("channels_first").frame.floats() == expected({200, 100, 0}));
    CHECK(first("grey").frame.floats() == expected({200, 200, 200}));
    const TimeStep mixed = first("mixed");
    CHECK(mixed.frame.floats() == expected({200, 100, 0}));
    CHECK(mixed.state.floats() == Values{0, 1, 0, 1, 2, 3, 4, 1, 0});

    const Senses both = default_senses(kSample, with("sees='mixed'")), vector = default_senses(kSample);
    CHECK((both.pixels && both.state && !vector.pixels && vector.state));
  }

  TEST_CASE("actions reach their space") {
    const auto box = make_environment(kSample, with(""));
    box->reset();
    CHECK(box->step(Values{0.5, -0.25}).reward == 3 + 5);
    CHECK(box->step(Values{9, -9}).reward == 4 - 10);
    CHECK_THROWS_WITH_AS(box->step(Values{0, NAN}), Contains("not finite"), Error);
    const auto discrete = make_environment(kSample, with("takes='discrete'"));
    discrete->reset();
    CHECK(discrete->step(Values{0, 0, 1}).reward == 9);
  }

  TEST_CASE("termination, truncation and time limits are kept apart") {
    EnvironmentOptions options = with("fate='terminate'");
    options.action_repeat = 4;
    const auto falls = make_environment(kSample, options);
    falls->reset();
    const TimeStep fallen = falls->step(kStill);
    CHECK((fallen.is_last && fallen.is_terminal && fallen.reward == 3 * 12));
    const TimeStep cut = third_step(*make_environment(kSample, with("fate='truncate'")));
    CHECK((cut.is_last && !cut.is_terminal));

    options = with("");
    CHECK(make_environment("gym:gym_samples:Endless-v0", options)->spec().episode_length == 1000);
    options.time_limit = 7;  // Longer than its own.
    const auto longer = make_environment(kSample, options);
    longer->reset();
    for (int count = 1; count <= 7; ++count) CHECK(longer->step(kStill).is_last == (count == 7));
  }

  TEST_CASE("a restored runner starts an episode that it has not seen") {
    auto make = [] {
      std::vector<std::unique_ptr<Environment>> one;
      one.push_back(make_environment("gym:CartPole-v1", with("")));
      return Runner(std::move(one), 0);
    };
    Runner original = make(), copy = make();
    original.start(kStill);
    const TimeStep first = original.wait()[0];
    copy.restore(original.save());
    copy.start(kStill);
    const TimeStep again = copy.wait()[0];
    CHECK((again.is_first && again.state != first.state));
  }

  TEST_CASE("what cannot be trained on is refused at the start, with a remedy") {
    auto refuses = [](const char* task, const EnvironmentOptions& options, const char* cause) {
      CHECK_THROWS_WITH_AS(make_environment(task, options)->spec(), Contains(cause), InputError);
    };
    refuses("gym:CartPol-v1", with(""), "Did you mean: `CartPole`");
    refuses("gym:absent:Sample-v0", with(""), "No module named 'absent'");
    refuses(kSample, with("sees='text'"), "observation['mission'] is a Text");
    refuses(kSample, with("sees='two_images'"), "observation['left'] and observation['right']");
    refuses(kSample, with("sees='stack'"), "28224 values");
    refuses(kSample, with("takes='unbounded'"), "need finite bounds");
    refuses(kSample, with("takes='several'"), "Discrete or a Box");
    refuses(kSample, with("", true), "give --observation state");
    refuses(kSample, with("sees=image"), "Python literals");
    CHECK_THROWS_WITH_AS(make_environment("gym:gym_samples:Painter-v0", with("", true))->reset(),
                         Contains("gave float64[32, 48, 3]"), InputError);
  }

  TEST_CASE("prints do no harm, and a failure, a death or a hang is reported in Python's words") {
    auto meet = [](const char* fate) {
      return third_step(*make_environment(kSample, with(fmt::format("fate='{}'", fate))));
    };
    CHECK(meet("print").reward == 12);
    CHECK_THROWS_WITH_AS(meet("raise"), Contains("RuntimeError: the wheel came off"), Error);
    CHECK_THROWS_WITH_AS(meet("exit"), Contains("exited with status 7"), Error);
    CHECK_THROWS_WITH_AS(meet("crash"), Contains("Fatal Python error: Segmentation fault"), Error);
    EnvironmentOptions options = with("fate='hang'");
    options.gym.timeout = 5;
    CHECK_THROWS_WITH_AS(third_step(*make_environment(kSample, options)), Contains("in sleep_for_ever"), Error);
  }

  TEST_CASE("Python outlives an interrupt, but neither it nor its children outlive a killed trainer") {
    const TemporaryFolder folder;
    const std::string mark = folder / "ids";
    const pid_t trainer = fork();
    if (trainer == 0) {
      try {
        setpgid(0, 0);
        const auto sample = make_environment(kSample, with(fmt::format("fate='hang',mark='{}'", mark)));
        sample->reset();
        std::signal(SIGINT, SIG_IGN);
        kill(0, SIGINT);  // As a terminal does.
        sample->step(kStill);
        sample->step(kStill);
        alarm(1);
        sample->step(kStill);
      } catch (...) {
        _exit(1);
      }
      _exit(2);
    }
    int status = 0;
    waitpid(trainer, &status, 0);
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM));
    pid_t python = 0, helper = 0;
    std::ifstream(mark) >> python >> helper;
    REQUIRE(helper > 0);
    CHECK(ends_soon(python));
    CHECK(ends_soon(helper));
  }
}

TEST_SUITE("envs") {
  TEST_CASE("a missing or useless interpreter is reported") {
    const char* before = std::getenv("BRICKS_PYTHON");
    const std::string kept = before != nullptr ? before : "";
    setenv("BRICKS_PYTHON", "no-such-python", 1);
    CHECK_THROWS_WITH_AS(make_environment("gym:CartPole-v1"), Contains("Set BRICKS_PYTHON"), InputError);
    setenv("BRICKS_PYTHON", "false", 1);
    CHECK_THROWS_WITH_AS(make_environment("gym:CartPole-v1")->spec(), Contains("exited with status 1"), Error);
    setenv("BRICKS_PYTHON", kept.c_str(), 1);
  }
}

}  // namespace bricks
