#pragma once

#include <filesystem>

#include "rl/agent.h"

namespace bricks {

// What a trained BRICKS-WM hands on to another body. docs/reuse.md describes it as a file.
struct Background {
  std::filesystem::path path;  // Where it was read from.
  std::string agent, task;     // Of the run that learned it,
  int64_t step = 0;            // and how far that run had come.
  SettingTexts settings;       // The preset, the architecture and the interface's scale.
  NamedArrays weights;         // By checkpoint key.
};

// What fixes the shapes of the weights, or their meaning: action_repeat is the time step of the frozen dynamics.
bool is_architecture(const std::string& setting);

// Reads a run folder or a background file, without writing or locking anything. Throws InputError.
Background read_background(const std::filesystem::path& source);
void write_background(const std::filesystem::path& path, const Background& background);

// The settings of a run on this background: those `given`, then those of their ablation, then the source's.
SettingTexts transfer_settings(const Background& background, SettingTexts given);

// Gives an agent that was made from such settings the weights that it inherits. Throws InputError, naming the tensor
// and both shapes, and changes nothing, if one is missing, of another shape or not finite.
void inherit(const Background& background, const Agent& agent);

// One row of the account of a transfer.
struct PartAccount {
  std::string name;
  bool inherited = false, frozen = false;
  int64_t parameters = 0;
};
std::vector<PartAccount> account_for_parts(const Agent& agent);

}  // namespace bricks
