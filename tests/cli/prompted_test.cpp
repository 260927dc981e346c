// ModularAgent, GenRL and WM-CLIP from the command line, on a tiny encoder with random weights.
#include "rl/analysis/ranks.h"
#include "rl/language/captions.h"
#include "rl/language/lexicon.h"
#include "rl/rows.h"
#include "rl/trainer.h"
#include "tests/cli/workplace.h"
#include "wm/language/model.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

using Modules = std::set<std::string>;

// In both stages, such updates are counted and change no weight, and repeats end the run with the module named.
void check_survives_overflow(const std::string& agent) {
  const Workplace place;
  place.pretrain(agent, "model", "--offline.updates 2 --not_finite_limit 3");
  place.run("train --from model --out behaviour --offline.updates 2");
  for (const std::string name : {"model", "behaviour"}) {
    CAPTURE(name);
    const RunFolder run{place.folder / name};
    Checkpoint spoilt = read_checkpoint(run.checkpoint());
    std::ranges::fill(spoilt.arrays.at("world/rssm/core/input/weight").as<float>(), 3e38f);
    write_checkpoint(run.checkpoint(), spoilt);

    Trainer trainer(RunConfig(read_settings(run.config())), spoilt.arrays);
    trainer.restore(spoilt.arrays, {});
    for (int update = 0; update < 2; ++update) trainer.update_offline();
    CHECK(trainer.learner().take_metrics().at("train/not_finite") == 2);
    std::string changed;
    for (const auto& [key, variable] : trainer.agent().variables()) {
      // The slow critic still follows the sound one.
      const bool may_change = key == "updates" || key.ends_with("/skipped") || key.starts_with("slow_critic/");
      changed += may_change || variable.read() == spoilt.arrays.at(key) ? "" : key + " ";
    }
    CHECK(changed == "");

    const Outcome outcome = run_command(place.folder, "resume " + name + " --offline.updates 20");
    INFO(outcome.err);
    CHECK(outcome.status == 1);
    CHECK(outcome.err.find(" in world/rssm/core/input") != std::string::npos);
    CHECK((place.arrays(name) == spoilt.arrays));
  }
}

}  // namespace

TEST_SUITE("cli") {
  TEST_CASE("stage 2 changes only the actor and the critic, and no true reward reaches either stage") {
    const Workplace place;
    fs::copy(place.folder / "data", place.folder / "scrambled", fs::copy_options::recursive);
    for (const fs::path& file : episode_files(place.folder / "scrambled")) {
      NamedArrays episode = read_npz(file);
      for (float& reward : episode.at("reward").as<float>()) reward = 100 - 7 * reward;
      write_npz(file, episode);
    }
    for (const std::string& agent : kPromptedAgents) {
      INFO(agent);
      place.pretrain(agent, agent);
      place.run("train --from " + agent + " --out " + agent + "-short --offline.updates 1");
      place.run("train --from " + agent + " --out " + agent + "-long");
      CHECK(place.differences(agent, agent + "-long", {"world/"}) == Modules{"world/prompt"});
      CHECK(place.differences(agent + "-short", agent + "-long") ==
            Modules{"actor", "critic", "slow_critic", "return_range", "optimizer", "updates", "run"});

      place.pretrain(agent, agent + "-blind", "--data scrambled");
      place.run("train --from " + agent + "-blind --out " + agent + "-blind-long");
      CHECK(place.differences(agent + "-long", agent + "-blind-long") == Modules{"run"});  // The data's checksum.
    }
  }

  TEST_CASE("both stages resume bit for bit, the second without its source") {
    const Workplace place;
    place.pretrain("modular", "whole");
    place.pretrain("modular", "broken", "--offline.updates 4 --threads 1");
    place.run("resume broken --offline.updates 10");
    CHECK(place.differences("whole", "broken", {"world/", "optimizer/", "language/"}).empty());

    place.run("train --from whole --out first");
    place.run("train --from broken --out second --offline.updates 4 --threads 1");
    fs::remove_all(place.folder / "broken");
    place.run("resume second --offline.updates 10");
    CHECK(place.differences("first", "second", {"world/", "optimizer/", "actor/", "critic/"}).empty());
  }

  TEST_CASE("modular survives updates that are not finite") { check_survives_overflow("modular"); }
  TEST_CASE("genrl survives updates that are not finite") { check_survives_overflow("genrl"); }
  TEST_CASE("wm-clip survives updates that are not finite") { check_survives_overflow("wm-clip"); }

  TEST_CASE("a resumed stage 1 fits nothing again, and refuses other captions") {
    const Workplace place;
    const std::string heads = " --encoder " + test_data("pretrained/dinov2").string() + " --encoder.text " +
                              test_data("pretrained/bert").string();
    place.pretrain("genrl", "whole", heads);
    place.pretrain("genrl", "broken", heads + " --offline.updates 4");
    write_atomically(place.folder / "data/floor/prompts.txt", "lying flat\n");
    check_refusal(place.folder, "resume broken --offline.updates 10", "captions are not those");
    write_atomically(place.folder / "data/floor/prompts.txt", "lying down\n");
    const Outcome resumed = run_command(place.folder, "resume broken --offline.updates 10 --json");
    CHECK(resumed.json()["finished"] == true);
    CHECK(resumed.err.find("Training the heads") == std::string::npos);
    CHECK(place.differences("whole", "broken", {"world/", "optimizer/", "language/"}).empty());
  }

  TEST_CASE("episodes that are not embedded still teach the world model") {
    const Workplace place;
    place.pretrain("modular", "model", "--encoder.episodes 1");
    place.pretrain("modular", "all");
    CHECK(place.differences("model", "all", {"language/"}).contains("language/encoder"));
    fs::remove(episode_files(place.folder / "data").front());
    place.pretrain("modular", "fewer", "--encoder.episodes 1");
    CHECK(place.differences("model", "fewer", {"language/"}).empty());
    CHECK(place.differences("model", "fewer", {"world/"}).contains("world/rssm"));
  }

  TEST_CASE("one model serves texts, clips and vectors, with data or without") {
    const Workplace place;
    place.pretrain("genrl", "model");
    CHECK(place.run("train --from model --out text --prompt jumping")["zero_shot"] == true);
    place.run("train --from model --out clip --reward.similarity kl --prompt " +
              episode_files(place.folder / "data").front().string());
    CHECK(place.differences("text", "clip", {"world/"}) == Modules{"world/prompt"});
    CHECK(place.differences("text", "clip", {"actor/"}).contains("actor/mean"));

    fs::remove_all(place.folder / "data");
    CHECK(place.run("train --from model --out free --starts invented")["offline_updates"] == 10);
    CHECK(place.differences("model", "free", {"actor/"}).contains("actor/mean"));
    CHECK(place.run("eval free --episodes 1")["returns"].size() == 1);
  }

  TEST_CASE("another body takes an adapter, in either form") {
    const Workplace place;
    place.pretrain("modular", "walker");
    place.run("collect --policy random --episodes 4 --task stickman_walk --out stickman/stickman_walk" + kSizes);
    const std::string other = "train --from walker --task stickman_walk --data stickman ";
    check_refusal(place.folder, other + "--out refused", "--adapter retrain");

    place.run(other + "--adapter literal --out short --offline.updates 1");
    place.run(other + "--adapter literal --out long");
    CHECK(place.differences("walker", "long", {"world/"}) == Modules{"world/prompt"});
    CHECK(place.differences("short", "long", {"world/"}) == Modules{"world/adapter"});

    place.run(other + "--adapter retrain --out still --world_model.rate 0");
    CHECK(place.differences("walker", "still", {"world/"}) == Modules{"world/rssm"});
    const std::string key = "world/rssm/core/input/weight";
    CHECK(place.arrays("still").at(key).shape() == Shape{16 + 10, 16});
    CHECK(array_rows(place.arrays("still").at(key), 0, 16) == array_rows(place.arrays("walker").at(key), 0, 16));
    CHECK(place.run("train --from still --out prompted")["prompt"] == "robot walk fast clean like a human");
  }

  TEST_CASE("routing and prompt analyse each prompt") {
    const Workplace place;
    place.pretrain("modular", "model");
    const nlohmann::json routing = place.run("analyze model routing")["prompts"];
    REQUIRE(routing.size() == 2);
    CHECK(routing[0]["prompt"] == "lying down");
    CHECK(routing[1]["dynamic"].size() == 2);
    CHECK(routing[0]["dynamic"] != routing[1]["dynamic"]);

    const nlohmann::json ranked = place.run("analyze model prompt --data data --prompt <b>")["prompts"][0];
    CHECK(ranked["task_rewards"].size() == 8);
    CHECK(ranked["mean_reward"].contains("data/floor"));
    CHECK(ranked["rank_correlation"] == rank_correlation(ranked["prompt_rewards"], ranked["task_rewards"]));
    CHECK(fs::exists(place.folder / "model/analysis/prompt.gif"));
    CHECK(read_file(place.folder / "model/analysis/prompt.html").find("&lt;b&gt;") != std::string::npos);

    const nlohmann::json taught = place.run("train --from model --out behaviour");
    CHECK(taught["zero_shot"] == false);
    CHECK(taught["nearest_caption"] == taught["prompt"]);
    CHECK(place.run("analyze behaviour prompt --episodes 2")["episodes"] == 4);
    check_refusal(place.folder, "analyze behaviour prompt --prompt other", "analyse its source");
    check_refusal(place.folder, "train --from behaviour --out refused", "use its source");
  }

  TEST_CASE("prompted runs refuse what cannot work, and write nothing") {
    const Workplace place;
    place.pretrain("genrl", "model");
    const std::string first = "train --agent modular --task walker_stand --encoder tiny --embedding.width 16" + kSizes;
    fs::rename(place.folder / "data/floor/prompts.txt", place.folder / "words.txt");
    for (const auto& [line, cause] :
         std::map<std::string, std::string>{{first, "--data"},
                                            {first + "--data data/floor", "prompts.txt"},
                                            {first + "--data data --length 12", "multiple of 8"},
                                            {first + "--data data --steps 1000", "--steps"},
                                            {first + "--data data --prompt jumping", "--from"},
                                            {"train --from nowhere", "nowhere"},
                                            {"train --from model --agent modular", "agent genrl"},
                                            {"train --from model --action_repeat 20", "action_repeat 40"},
                                            {"train --from model --rssm.deter 8", "world/"},
                                            {"train --from model --prompt missing.gif", "missing.gif"},
                                            {"train --from model --prompt words.txt", "cannot use words.txt"}}) {
      check_refusal(place.folder, line + " --out refused", cause);
    }
    CHECK_FALSE(fs::exists(place.folder / "refused"));
    check_refusal(place.folder, "analyze model routing", "no experts");
    check_refusal(place.folder, "export model --policy policy", "no policy yet");
    CHECK_FALSE(fs::exists(place.folder / "policy"));
  }
}

TEST_SUITE("rl") {
  TEST_CASE("a row holds the newest clip that is complete, so no embedding sees a future frame") {
    const TemporaryFolder folder;
    const GroundingConfig config{.encoder = test_data("pretrained/xclip"), .width = 16, .cache = folder.path()};
    Array frames(DType::u8, {20, 8, 8, 3});
    RandomStream random{1};
    for (uint8_t& value : frames.as<uint8_t>()) value = random.bits();
    Array changed = frames;  // From row 15 on, the last of the second clip.
    std::ranges::fill(changed.as<uint8_t>().subspan(size_t{15} * 8 * 8 * 3), 0);
    const Lexicon lexicon(
        config,
        {{"a", 20, {"one", "two"}, true, [&] { return frames; }}, {"b", 20, {}, false, [&] { return changed; }}}, "",
        0);
    const NamedArrays ours = lexicon.annotate(0), theirs = lexicon.annotate(1);
    const auto row = [](const NamedArrays& arrays, int64_t time) {
      return array_rows(arrays.at(kClipKey), time, time + 1);
    };
    for (int64_t time = 0; time < 20; ++time) {
      CHECK((row(ours, time) == row(theirs, time)) == (time < 15));
      CHECK((row(ours, time) == Array(DType::f32, {1, 16})) == (time < 7));
      if (time > 0) CHECK((row(ours, time) == row(ours, time - 1)) == (time % 8 != 7));
    }
    CHECK(ours.at(kCaptionNumberKey).floats()[7] == 1);
    CHECK(ours.at(kCaptionNumberKey).floats()[8] == 2);
    CHECK(theirs.at(kCaptionNumberKey) == Array(DType::f32, {20, 1}));
  }

  TEST_CASE("too many captions are refused before a frame is read") {
    const auto episode = [](int first, int end) {
      Footage footage{"a", 8, {}, true, []() -> Array { throw Error("a frame was read"); }};
      for (int number = first; number < end; ++number) footage.captions.push_back(std::to_string(number));
      return footage;
    };
    const TemporaryFolder folder;
    const GroundingConfig config{.encoder = test_data("pretrained/xclip"), .width = 16, .cache = folder.path()};
    CHECK_THROWS_WITH_AS(Lexicon(config, {episode(0, 1500), episode(1000, 2001)}, "", 0),
                         doctest::Contains("2001 different captions"), InputError);
    CHECK_THROWS_WITH(Lexicon(config, {episode(0, 1500), episode(1000, 2000)}, "", 0), "a frame was read");
  }

  TEST_CASE("the nearest caption is one that describes episodes, not one that only steers the routers") {
    const TemporaryFolder folder;
    const GroundingConfig config{.encoder = test_data("pretrained/xclip"), .width = 16, .cache = folder.path()};
    const auto frames = [] { return Array(DType::u8, {8, 8, 8, 3}); };
    const Lexicon made(config, {{"a", 8, {"doing flips"}, false, frames}, {"b", 8, {"one", "two"}, true, frames}}, "",
                       0);
    for (const Lexicon& lexicon : {made, Lexicon(config, made.save())}) {
      const auto nearest = [&](const char* text) { return lexicon.nearest_caption(lexicon.embed(text).embedding); };
      CHECK(nearest("two").caption == "two");
      CHECK(nearest("two").cosine == doctest::Approx(1));
      CHECK(std::set<std::string>{"one", "two"}.contains(nearest("doing flips").caption));
    }
  }

  TEST_CASE("a folder's captions come from its prompts file, or else from its name") {
    const TemporaryFolder folder;
    const auto topic = [&](const std::string& name) {
      return topic_of(folder / name / "0.npz", folder.path(), "walker_run");
    };
    CHECK(topic("walker_walk/buffer").captions.front() == "walk fast clean like a human");
    CHECK(topic("walker_p2e").captions == std::vector<std::string>{"doing backflips"});
    CHECK(topic("walker_p2e").is_exploration);
    CHECK(topic("other").captions.empty());

    fs::create_directory(folder / "walker_walk");
    for (const char* text : {"on its back\ntête en bas", "\xEF\xBB\xBF on its back \r\n\r\ntête en bas\r\n"}) {
      write_atomically(folder / "walker_walk/prompts.txt", text);
      CHECK(topic("walker_walk").captions == std::vector<std::string>{"on its back", "tête en bas"});
    }
    for (const auto& [text, cause] : std::map<std::string, const char*>{
             {std::string("\xFF\xFEo\0n\0", 6), "prompts.txt is not UTF-8"},
             {"upright\nt\xEAte en bas", "prompts.txt, prompt 2: the text is not UTF-8"},
             {std::string(20'001, 'a'), "prompts.txt, prompt 1: the text has 20001 bytes"}}) {
      write_atomically(folder / "walker_walk/prompts.txt", text);
      CHECK_THROWS_WITH_AS(topic("walker_walk"), doctest::Contains(cause), InputError);
    }
  }

  TEST_CASE("the rank correlation shares the ranks of ties") {
    CHECK(rank_correlation({1, 2, 3, 4}, {1, 10, 100, 1000}) == doctest::Approx(1));
    CHECK(rank_correlation({1, 2, 3, 4, 5}, {2, 1, 4, 3, 5}) == doctest::Approx(0.8));  // 1 - 6 x 4 / (5 x 24)
    CHECK(rank_correlation({1, 2, 3}, {5, 5, 0}) == doctest::Approx(-std::sqrt(0.75)));
  }
}

}  // namespace bricks
