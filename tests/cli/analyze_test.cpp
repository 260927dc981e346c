// `analyze prediction` and `analyze drift`, as a user meets them, and the drawings of particles.
#include "cli/analysis/episodes.h"
#include "cli/report/clip_panels.h"
#include "tests/cli/command.h"

namespace bricks {
namespace {

const std::string kBriefTraining =
    "train --json --preset smoke --device cpu --action_repeat 4 --steps 8 --eval.final_episodes 1 ";

TEST_SUITE("cli") {
  TEST_CASE("clips are averaged within episodes, and the interval is over episodes") {
    Tally tally;
    tally.add(0, {9, 1, NAN});
    tally.add(0, {9, 2, 3});
    tally.add(1, {9, 4, 4});
    CHECK(tally.over(1, 3).mean == 3);
    CHECK(tally.over(1, 3).margin == doctest::Approx(12.7062));  // Student's t for one degree of freedom.
    CHECK(tally.curve("", 1, 0).y == std::vector<double>{2.75, 3.5});
  }

  TEST_CASE("a visible particle's centre, box and mask are drawn where it is") {
    Array masks(DType::f32, {1, 2, 101, 101});
    masks.as<float>()[25 * 101 + 75] = 1;
    const std::vector<Panel> panels =
        clip_panels({{"truth", Array(DType::u8, {1, 101, 101, 3})},
                     {"particles/position", Array(std::vector<float>{-0.5, 0.5, 0, 0}, {1, 2, 2})},
                     {"particles/scale", Array(std::vector<float>{0.1, 0.2, 0.1, 0.1}, {1, 2, 2})},
                     {"particles/transparency", Array(std::vector<float>{1, 0.1}, {1, 2})},
                     {"particles/masks", masks}});
    const auto is_drawn = [&](size_t panel, size_t row, size_t column) {
      return panels.at(panel).frames.as<uint8_t>()[3 * (row * 101 + column)] > 0;
    };
    CHECK((is_drawn(1, 25, 75) && is_drawn(1, 20, 65) && is_drawn(1, 30, 85) && is_drawn(2, 25, 75)));
    CHECK(!(is_drawn(1, 25, 70) || is_drawn(1, 15, 75) || is_drawn(1, 50, 50) || is_drawn(2, 75, 25)));
  }

  TEST_CASE("a particle run on the arena is scored on seen and held-out pairs, and around contacts") {
    const TemporaryFolder here;
    run_command(here, kBriefTraining + "--agent dlpwm --task arena --out run").json();
    CHECK(read_file(here / "run/report.html").find("Particle masks") != std::string::npos);

    std::filesystem::copy(test_data("particles/similarity.safetensors"), here / "tiny");
    const nlohmann::json tasks =
        run_command(here, "analyze run prediction --device cpu --episodes 2 --clips 4 --lpips tiny --json")
            .json()["tasks"];
    for (const char* task : {"arena", "arena_held_out"}) {
      CHECK(tasks[task]["repeat"]["ssim"]["mean"] > tasks[task]["prediction"]["ssim"]["mean"]);  // It is untrained.
      CHECK(tasks[task]["reconstruction"]["lpips"]["margin"] > 0);
      CHECK(tasks[task]["prediction"]["error"]["by_step"]["mean"].size() == 15);
      CHECK(tasks[task]["followed"].size() == 1);
    }
    CHECK(tasks["arena"] != tasks["arena_held_out"]);

    const nlohmann::json drift =
        run_command(here, "analyze run drift --device cpu --episodes 4 --policy demonstrator --json").json();
    CHECK(drift["contacts"] > 0);
    CHECK(drift["series"]["step/object"]["after"]["mean"] > drift["series"]["step/object"]["before"]["mean"]);
    CHECK(read_file(here / "run/analysis/drift.html").find("<canvas") != std::string::npos);

    check_refusal(here, "analyze run drift --clips 3", "no use for --clips");
    check_refusal(here, "analyze run drift --policy mixtur", "did you mean \"mixture\"");
    check_refusal(here, "analyze run prediction --lpips run/checkpoint.safetensors", "weights of LPIPS");
    check_refusal(here, "analyze run prediction --episodes 1 --horizon 400", "lower --horizon");
  }

  TEST_CASE("any agent with a decoder is scored, on any task") {
    const TemporaryFolder here;
    run_command(here, kQuickTraining + "--json --agent dreamer --steps 40 --frame_size 16 --out dreamer").json();
    std::filesystem::copy(test_data("particles/similarity.safetensors"), here / "tiny");
    const nlohmann::json result =
        run_command(here, "analyze dreamer prediction --device cpu --clips 2 --lpips tiny --json").json();
    CHECK(result["policy"] == "agent");
    CHECK(result["tasks"]["cartpole_balance"]["prediction"]["error"]["mean"] > 0);
    CHECK(result["tasks"]["cartpole_balance"]["prediction"]["object_error"].is_null());
    check_refusal(here, "analyze dreamer drift", "no particles");
    check_refusal(here, "analyze dreamer drift --out tiny", "Cannot write");  // Before any work.
  }
}

}  // namespace
}  // namespace bricks
