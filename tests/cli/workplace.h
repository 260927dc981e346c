#pragma once

#include "tests/cli/command.h"
#include "tests/cli/self_contained_agents.h"
#include "tests/rl/run_contents.h"

namespace bricks {

inline const std::string kSizes = " --preset smoke --device cpu --action_repeat 40 ";

// For the prompted agents: four episodes of 26 rows in each of two folders, a tiny encoder, and a cache.
class Workplace {
 public:
  Workplace() {
    setenv("BRICKS_CACHE", (folder / "cache").c_str(), 1);
    run("collect --policy random --episodes 4 --task walker_stand --out data/walker_stand" + kSizes);
    run("collect --policy random --episodes 4 --task walker_stand --seed 1 --out data/floor" + kSizes);
    write_atomically(folder / "data/floor/prompts.txt", "lying down\n");
    std::filesystem::create_directory_symlink(test_data("pretrained/xclip"), folder / "tiny");
  }
  ~Workplace() { unsetenv("BRICKS_CACHE"); }

  nlohmann::json run(const std::string& line) const { return run_command(folder, line + " --json").json(); }
  static std::string stage_one(const std::string& agent) {
    return "train --task walker_stand --data data --encoder tiny --embedding.width 16 --agent " + agent + kSizes;
  }
  void pretrain(const std::string& agent, const std::string& out, const std::string& options = "") const {
    run(stage_one(agent) + options + " --out " + out);
  }
  NamedArrays arrays(const std::string& name) const {
    return read_checkpoint(RunFolder{folder / name}.checkpoint()).arrays;
  }

  // Of the keys that both runs have under these prefixes, the modules in which they differ.
  std::set<std::string> differences(const std::string& one, const std::string& other,
                                    const std::vector<std::string>& prefixes = {""}) const {
    const NamedArrays theirs = arrays(other);
    std::set<std::string> modules;
    for (const auto& [key, array] : arrays(one)) {
      for (const std::string& prefix : prefixes) {
        if (!key.starts_with(prefix) || !theirs.contains(key) || theirs.at(key) == array) continue;
        modules.insert(key.substr(0, key.find('/', prefix.size())));
      }
    }
    return modules;
  }

  TemporaryFolder folder;
};

}  // namespace bricks
