#include <fmt/core.h>

#include <cmath>
#include <cstddef>
#include <cstdlib>

#include "envs/model/plugin.h"
#include "envs/scripts.h"
#include "envs/tasks.h"
#include "tensor/io/files.h"
#include "tests/support.h"

namespace bricks {
namespace {

using doctest::Approx;
using doctest::Contains;

// A 2 kg puck on a frictionless rail along x, pushed by -2 to 6 N. The state is x, its rate and the sensors.
constexpr const char* kPuck = R"(
  <option gravity="0 0 0" timestep=".01"/>
  <worldbody><body name="puck" pos="0 0 .5"><joint name="x" type="slide" axis="1 0 0"/><geom size=".1" mass="2"/></body></worldbody>
  <actuator><motor joint="x" ctrlrange="-2 6"/></actuator>
  <sensor><jointvel name="reward" joint="x"/><framepos name="place" objtype="body" objname="puck"/></sensor>)";

// A mesh on two links, in files of its own, beside a loose ball.
constexpr const char* kArm = R"(
  <asset><mesh name="tip" file="meshes/tip.obj"/></asset>
  <include file="parts/links.xml"/>
  <worldbody><geom type="plane" size="2 2 .1"/><body pos=".3 0 .2"><freejoint/><geom size=".05"/></body></worldbody>
  <actuator><motor joint="shoulder" gear="20"/><position joint="elbow" kp="5" ctrlrange="-2 2"/></actuator>
  <sensor><touch name="reward" site="tip"/></sensor>)";

struct Workshop {
  std::string write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder / name).parent_path());
    write_atomically(folder / name, text);
    return folder / name;
  }

  std::string model(const std::string& content) const { return write("robot.xml", "<mujoco>" + content + "</mujoco>"); }

  std::string arm(double tip_height = 0.1) const {
    write("meshes/tip.obj",
          fmt::format("v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 {}\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 1 4 3\n", tip_height));
    write("parts/links.xml", R"(<mujoco><worldbody>
      <body pos="0 0 .6"><joint name="shoulder" axis="0 1 0" damping="1"/><geom type="capsule" size=".04" fromto="0 0 0 .4 0 0"/>
        <body pos=".4 0 0"><joint name="elbow" axis="0 1 0" damping=".1"/><geom type="capsule" size=".04" fromto="0 0 0 -.3 0 .1"/>
          <geom type="mesh" mesh="tip" pos="-.3 0 .1"/><site name="tip" size=".2" pos="-.3 0 .1" group="4"/>
      </body></body></worldbody></mujoco>)");
    return model(kArm);
  }

  TemporaryFolder folder;
};

EnvironmentOptions exact(ModelOptions model = {}) {
  model.reset_noise = 0;
  return {.action_repeat = 1, .model = model};
}

std::vector<TimeStep> play(Environment& environment, int count) {
  const Script script = find_script("random", "")(environment.spec(), {7});
  std::vector<TimeStep> steps(count);
  for (TimeStep& step : steps) step = environment.step(script({}));
  return steps;
}

// The pixels of the body, and those of them on the picture's edge.
std::pair<int, int> body_pixels(Environment& environment) {
  const Array mask = environment.body_mask();
  std::pair counts{0, 0};
  for (int pixel = 0; pixel < 64 * 64; ++pixel) {
    const int is_body = mask.as<uint8_t>()[pixel];
    counts.first += is_body;
    counts.second += pixel / 64 % 63 == 0 || pixel % 64 % 63 == 0 ? is_body : 0;
  }
  return counts;
}

const std::vector<float> kFull = {1};

}  // namespace

TEST_SUITE("envs") {
  TEST_CASE("a user's model moves by Newton's law, and pays what its sensor reads") {
    const Workshop workshop;
    EnvironmentOptions options = exact();
    options.action_repeat = 2;
    options.time_limit = 3;
    const auto puck = make_environment(workshop.model(kPuck), options);
    CHECK(puck->spec() == EnvironmentSpec{64, 1, 6, 2, 2, false, false});
    CHECK(puck->reset().state.floats() == std::vector<float>{0, 0, 0, 0, 0, 0.5});
    TimeStep step = puck->step(kFull);  // 3 m/s^2 for two steps of 20 ms.
    CHECK(step.reward == Approx(0.06 + 0.12));
    CHECK(step.state.floats()[1] == Approx(0.12));
    step = puck->step(std::vector<float>{-1});  // -1 m/s^2, for the one step that is left.
    CHECK(step.reward == Approx(0.10));
    CHECK((step.is_last && !step.is_terminal));
  }

  TEST_CASE("a sensor's later values can pay, and a sensor can end the episode") {
    const Workshop workshop;
    const auto puck = make_environment(workshop.model(kPuck), exact({.reward = "place[2]", .terminal = "reward"}));
    CHECK(puck->spec().can_terminate);
    puck->reset();
    const TimeStep backwards = puck->step(std::vector<float>{-1}), forwards = puck->step(kFull);
    CHECK((backwards.reward == 0.5 && !backwards.is_last));
    CHECK((forwards.is_last && forwards.is_terminal));
  }

  TEST_CASE("episodes start at the first keyframe, within the noise") {
    const Workshop workshop;
    const auto puck =
        make_environment(workshop.model(kPuck + std::string(R"(<keyframe><key qpos="3" qvel="-1"/></keyframe>)")));
    const std::vector<float> first = puck->reset().state.floats();
    CHECK(std::abs(first[0] - 3) <= 0.01);
    CHECK(std::abs(first[1] + 1) <= 0.01);
    CHECK(puck->reset().state.floats() != first);
  }

  TEST_CASE("a plug-in gives the reward and ends the episode, and must stay the same for a resume") {
    const Workshop workshop;
    auto build = [&](const std::string& name, const char* function, int scale = 100) {
      const std::string source = workshop.write(
          name + ".c",
          fmt::format("double {}(void* model, char* data, int* is_terminal) {{ double time = *(double*)(data + {}); "
                      "*is_terminal = time > 0.05; return {} * time; }}",
                      function, offsetof(mjData, time), scale));
      REQUIRE(std::system(fmt::format("cc -shared -fPIC '{0}' -o '{0}.so'", source).c_str()) == 0);
      return source + ".so";
    };
    const std::string file = workshop.model(kPuck);
    const auto puck = make_environment(file, exact({.plugin = build("good", "bricks_reward")}));
    puck->reset();
    for (int count = 1; count <= 3; ++count) {
      const TimeStep step = puck->step(kFull);
      CHECK(step.reward == Approx(2 * count));
      CHECK(step.is_terminal == (count == 3));
    }
    NamedArrays saved = puck->save();
    const std::string moved = workshop.write("moved.so", read_file(workshop.folder / "good.c.so"));
    CHECK_NOTHROW(make_environment(file, exact({.plugin = moved}))->restore(saved));
    const auto changed = make_environment(file, exact({.plugin = build("changed", "bricks_reward", 50)}));
    CHECK_THROWS_WITH_AS(changed->restore(saved), Contains("model.plugin has changed"), InputError);
    saved.erase("plugin");  // As in older checkpoints.
    CHECK_NOTHROW(changed->restore(saved));

    CHECK_THROWS_WITH_AS(make_environment(file, exact({.plugin = build("bad", "reward")})),
                         Contains("no function bricks_reward"), InputError);
    CHECK_THROWS_WITH_AS(make_environment(file, exact({.plugin = file})), Contains("Cannot load the plug-in"),
                         InputError);
  }

  TEST_CASE("a model with includes and meshes resumes bit for bit from another folder, unless it has changed") {
    const Workshop here, there, changed;
    const auto original = make_environment(here.arm(), {.seed = 1});
    original->reset();
    play(*original, 20);
    const NamedArrays saved = original->save();
    {
      const std::string file = there.arm();
      there.write("robot.xml", "\xEF\xBB\xBF<!-- Only a comment. -->\r\n" + read_file(file));
      const auto copy = make_environment(file, {.seed = 2});
      copy->restore(saved);
      CHECK(play(*copy, 30) == play(*original, 30));
      CHECK(copy->reset() == original->reset());
    }
    CHECK_THROWS_WITH_AS(make_environment(changed.arm(0.11))->restore(saved), Contains("has changed since"),
                         InputError);
  }

  TEST_CASE("the automatic camera keeps in view an arm that unfolds and a body that travels") {
    const Workshop workshop;
    {
      const auto arm = make_environment(workshop.arm());
      arm->reset();
      for (int count = 0; count < 20; ++count) {
        arm->step(std::vector<float>{-1, 1});
        CHECK(body_pixels(*arm).first > 30);
        CHECK(body_pixels(*arm).second == 0);
      }
    }
    const auto puck = make_environment(workshop.model(kPuck), {.action_repeat = 500});
    puck->reset();
    CHECK(puck->step(kFull).state.floats()[0] > 100);
    CHECK(body_pixels(*puck).first > 500);
    CHECK(body_pixels(*puck).second == 0);
  }

  TEST_CASE("the model's own camera comes first, unless it misses the robot or the robot can leave it behind") {
    auto picture = [](const char* joint, const std::string& world, const char* camera) {
      const Workshop workshop;
      const std::string file =
          workshop.model(fmt::format("<default><joint {}/></default>{}<worldbody>{}</worldbody>", joint, kPuck, world));
      return make_environment(file, exact({.camera = camera}))->reset().frame;
    };
    auto chosen = [&](const char* joint, const std::string& world) {
      const bool is_own = picture(joint, world, "") == picture(joint, world, "own");
      CHECK(is_own != (picture(joint, world, "") == picture(joint, world, "auto")));
      return std::string(is_own ? "own" : "auto");
    };
    const std::string above = R"(<camera name="own" pos="0 0 3"/>)";
    CHECK(chosen("range='-1 1'", above) == "own");
    CHECK(chosen("range='-1 1'", R"(<camera projection="orthographic"/>)" + above) == "own");
    CHECK(chosen("", above) == "auto");
    CHECK(chosen("range='-1 1'", R"(<camera name="own" pos="0 0 -1"/>)") == "auto");
    CHECK(chosen("range='-1 1'", above + R"(<geom type="box" size=".3 .3 .01" pos="0 0 2.5"/>)") == "auto");
  }

  TEST_CASE("a small robot on a wide terrain is in view") {
    const Workshop workshop;
    const auto puck = make_environment(workshop.model(kPuck + std::string(R"(
      <asset><hfield name="land" nrow="2" ncol="2" size="100 100 .1 1"/></asset>
      <worldbody><geom type="hfield" hfield="land"/></worldbody>)")));
    puck->reset();
    CHECK(body_pixels(*puck).first > 500);
  }

  TEST_CASE("a joint that damping locks starts at rest") {
    const Workshop workshop;
    const auto puck =
        make_environment(workshop.model(R"(<default><joint damping="1e14"/></default>)" + std::string(kPuck)));
    CHECK(puck->reset().state.floats()[1] == 0);
    CHECK(std::abs(puck->step(kFull).reward) < 1e-9);
  }

  TEST_CASE("an unstable simulation is reported") {
    const Workshop workshop;
    const auto spring =
        make_environment(workshop.model(R"(<default><joint stiffness="1e7"/></default>)" + std::string(kPuck)));
    spring->reset();
    CHECK_THROWS_WITH_AS(play(*spring, 100), Contains("A smaller timestep"), Error);
  }

  TEST_CASE("a model that makes no task is refused with the cause") {
    const Workshop workshop;
    auto refuses = [&](const std::string& content, const ModelOptions& options, const char* cause) {
      CHECK_THROWS_WITH_AS(make_environment(workshop.model(content), exact(options)), Contains(cause), InputError);
    };
    const std::string puck = kPuck;
    CHECK_THROWS_WITH_AS(make_environment("absent.xml"), Contains("absent.xml"), InputError);
    refuses("<worldbody>", {}, "cannot read");
    refuses(kArm, {}, "links.xml");
    refuses(puck + R"(<asset><mesh file="absent.stl"/></asset>)", {}, "absent.stl");
    refuses("", {}, "nothing to move");
    refuses(puck + R"(<actuator><position name="servo" joint="x"/></actuator>)", {},
            "\"servo\" of the model has no ctrlrange");
    refuses(puck, {.reward = "speed"}, R"(no sensor named "speed" (it has "reward", "place"))");
    for (const char* name : {"place[3]", "place[-1]", "place[]", "place[x]", "place[99999999999]"})
      refuses(puck, {.reward = name}, "place[0] to place[2]");
    refuses(puck + R"(<sensor><user name="mine" dim="1"/></sensor>)", {.reward = "mine"}, "Nothing computes");
    refuses(puck, {.terminal = "reward", .plugin = "a.so"}, "leave out");
    refuses(puck, {.camera = "side"}, "no camera named \"side\"");
    refuses(puck + R"(<worldbody><camera name="flat" projection="orthographic"/></worldbody>)", {.camera = "flat"},
            "orthographic");
    refuses(puck, {.control_step = 1e4}, "lower it");
  }
}

}  // namespace bricks
