#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/compare/statistics.h"

namespace bricks {

// Repeats of one experiment on one task.
struct Group {
  std::string task;
  std::string agent;         // Or the method of a published curve.
  std::string source = {};   // As in FoundRun; empty for training from scratch.
  std::string variant = {};  // What sets it apart from the agent's other runs: "ablation=rbg, batch=8".
  bool is_published = false;
  double budget = 0;  // In steps.

  // One entry for each run. Published curves have no folders and no hours.
  std::vector<Series> runs = {};
  std::vector<std::string> seeds = {}, folders = {};
  std::vector<double> hours = {}, source_hours = {};

  std::string name() const;  // "bricks-wm from walker_walk, ablation=rbg"
};

// Every run in or under the folders, grouped, with its history of `metric`. Adds a note for whatever a reader of the
// means should know: runs without the metric, unfinished runs and repeated seeds.
std::vector<Group> read_groups(const std::vector<std::filesystem::path>& folders, const std::string& metric,
                               std::vector<std::string>& notes);

std::string identifier(std::string text);  // "Walker Walk" and "walker-walk" are both walker_walk.

// A group for each method and task in a CSV file with the columns method, task, seed, env_step and return.
std::vector<Group> read_published(const std::filesystem::path& path);

}  // namespace bricks
