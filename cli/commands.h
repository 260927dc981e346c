#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "rl/settings.h"
#include "rl/stopwatch.h"

namespace bricks {

using Json = nlohmann::ordered_json;

struct ReportOptions {
  std::vector<std::filesystem::path> folders, published;
  std::filesystem::path page = "comparison.html";
  std::string metric = "eval/score";
  std::vector<double> steps;
};

struct SweepOptions {
  std::optional<std::filesystem::path> grid;
  std::vector<std::string> axes;  // As typed: --seed 0 1 2
  std::vector<std::string> transfer_to, only, sbatch;
  std::optional<int> jobs;
  bool dry_run = false, slurm = false;
};

struct AnalysisOptions {
  std::optional<int> horizon, clips;
  std::optional<double> amplitude, period;
  std::optional<std::filesystem::path> lpips;
  std::vector<std::string> prompts;
};

// What was typed. Each command reads the fields that it has options for.
struct Request {
  SettingTexts settings;  // Options, on top of the --config file.
  std::filesystem::path folder;
  std::filesystem::path source;  // A run folder or a background file.
  std::optional<std::filesystem::path> output, policy_file;
  std::optional<double> time_limit;  // Seconds.
  std::optional<int> episodes;
  std::optional<std::filesystem::path> video;
  std::optional<int> updates;
  bool profile = false;
  std::string topic;
  std::string policy;  // A script's name or a run folder.
  std::optional<double> noise;
  AnalysisOptions analysis;
  ReportOptions report;
  SweepOptions sweep;
  bool is_restart = false;  // From `resume`, which holds the lock: the folder has this run's config.json and no more.
  Stopwatch since_start;
};

// What goes to standard output: `json` under --json, and `text` otherwise. Commands print progress to standard error.
struct Reply {
  Json json = Json::object();
  std::string text;
  int status = 0;
};

// One file each. They throw InputError for bad usage or input.
Reply train_command(const Request& request);
Reply resume_command(const Request& request);
Reply transfer_command(const Request& request);
Reply collect_command(const Request& request);
Reply export_command(const Request& request);
Reply eval_command(const Request& request);
Reply analyze_command(const Request& request);
Reply report_command(const Request& request);
Reply sweep_command(const Request& request);
Reply bench_command(const Request& request);
Reply doctor_command(const Request& request);
Reply list_command(const Request& request);

}  // namespace bricks
