#include "cli/sweep/slurm.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/session.h"
#include "tensor/io/embedded.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestArray = 1000;  // Slurm's default MaxArraySize allows this.
constexpr int kWarningSeconds = 120;    // Before the time limit, to write a checkpoint in.
constexpr int kDefaultCores = 4;

fs::path slurm_folder(const fs::path& sweep) { return sweep / "slurm"; }
fs::path record_path(const fs::path& sweep) { return slurm_folder(sweep) / "jobs.json"; }
fs::path result_path(const Plan& plan, size_t job) { return plan.run_folder(job).path / "result.json"; }

std::string shell_words(Words words) {
  for (std::string& word : words) word = shell_word(word);
  return fmt::to_string(fmt::join(words, " "));
}

// What jobs must have in common to share an array.
struct ArrayNeeds {
  std::vector<size_t> awaited;  // Latest first, so that an array sorts after those that hold these jobs.
  bool gpu;
  int threads;

  bool operator<(const ArrayNeeds& other) const {
    return std::tie(awaited, gpu, threads) < std::tie(other.awaited, other.gpu, other.threads);
  }
};

Words sbatch_command(const Plan& plan, size_t tasks, const ArrayNeeds& needs, const SlurmOptions& options) {
  // Slurm reads % and \ anywhere in its log's path as patterns. That log has only Slurm's own messages.
  const std::string folder = slurm_folder(plan.folder());
  const bool can_log = folder.find_first_of("%\\") == std::string::npos;
  Words words{"sbatch",
              "--job-name=bricks",
              "--chdir=" + folder,
              can_log ? "--output=%A_%a.log" : "--output=/dev/null",
              "--open-mode=append",
              "--requeue",
              fmt::format("--signal=B:USR1@{}", kWarningSeconds),
              fmt::format("--cpus-per-task={}", needs.threads > 0 ? needs.threads : kDefaultCores)};
  const auto asks_for_gpus = [](const std::string& word) {
    return word.starts_with("--gpus") || word.starts_with("-G");
  };
  if (needs.gpu && std::ranges::none_of(options.sbatch, asks_for_gpus)) words.emplace_back("--gres=gpu:1");
  if (options.seconds) words.push_back(fmt::format("--time={:.0f}", std::max(1., std::ceil(*options.seconds / 60))));
  words.insert(words.end(), options.sbatch.begin(), options.sbatch.end());
  words.emplace_back("--parsable");
  words.push_back(
      fmt::format("--array=0-{}{}", tasks - 1, options.at_once ? fmt::format("%{}", *options.at_once) : ""));
  return words;
}

void submit_array(Plan& plan, const std::vector<size_t>& jobs, const ArrayNeeds& needs, SlurmIds& queued,
                  const SlurmOptions& options) {
  Words words = sbatch_command(plan, jobs.size(), needs, options);
  std::string ids;
  for (const size_t job : needs.awaited) ids += ":" + queued.at(plan.jobs()[job].name);
  if (!ids.empty()) words.insert(words.end(), {"--dependency=afterok" + ids, "--kill-on-invalid-dep=yes"});
  const fs::path folder = slurm_folder(plan.folder()), script = folder / "unsubmitted.sh";
  fs::create_directories(folder);
  write_atomically(script, array_script(plan, jobs));
  words.push_back(script);

  const std::vector<std::string> answer = output_lines(words);  // "1234", or "1234;cluster".
  if (answer.empty())
    throw Error("sbatch gave no job number; remove any --sbatch option that keeps it from submitting");
  const std::string array = answer.back().substr(0, answer.back().find(';'));
  for (size_t task = 0; task < jobs.size(); ++task) {
    queued[plan.jobs()[jobs[task]].name] = fmt::format("{}_{}", array, task);
    plan.states[jobs[task]] = JobState::queued;
  }
  write_atomically(record_path(plan.folder()), nlohmann::json(queued).dump(2) + "\n");
  fs::rename(script, folder / (array + ".sh"));
  fmt::print(stderr, "Submitted array {} of {} job{}\n", array, jobs.size(), jobs.size() == 1 ? "" : "s");
}

}  // namespace

SlurmIds queued_jobs(const fs::path& folder) {
  const fs::path record = record_path(folder);
  if (!fs::exists(record)) return {};
  SlurmIds jobs = settings_from_json(read_file(record), record.string());
  std::vector<std::string> lines;
  try {
    lines = output_lines({"squeue", "--me", "--all", "--array", "--noheader", "--format=%i"});
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}, or delete {} if the sweep has left its cluster", error.what(), record.string()));
  }
  const std::set<std::string> alive(lines.begin(), lines.end());
  std::erase_if(jobs, [&](const auto& job) { return !alive.contains(job.second); });
  return jobs;
}

std::string array_script(const Plan& plan, const std::vector<size_t>& jobs) {
  // Relative paths in the settings mean what they did where the sweep was typed.
  std::string script = fmt::format("#!/usr/bin/env bash\ncd {} || exit 1\ncase $SLURM_ARRAY_TASK_ID in\n",
                                   shell_word(fs::current_path()));
  for (size_t task = 0; task < jobs.size(); ++task) {
    const size_t job = jobs[task];
    script += fmt::format("  {})\n    folder={}\n    start=({})\n    resume=({})\n", task,
                          shell_word(plan.run_folder(job).path), shell_words(plan.start_command(job)),
                          shell_words(plan.resume_command(job)));
    Words results;
    for (const size_t earlier : plan.awaited(job)) results.push_back(result_path(plan, earlier));
    script += fmt::format("    awaited=({})\n    ;;\n", shell_words(results));
  }
  return script.append("esac\n\n").append(embedded_file("cli/sweep/job.sh"));
}

void submit(Plan& plan, SlurmIds& queued, const SlurmOptions& options) {
  std::map<ArrayNeeds, std::vector<size_t>> arrays;
  for (size_t job = 0; job < plan.jobs().size(); ++job) {
    if (!plan.is_missing(job)) continue;
    fs::remove(result_path(plan, job));  // It may say "finished" of a smaller budget.
    const int threads = std::stoi(plan.jobs()[job].resolved.at("threads"));
    const std::vector<size_t> awaited = plan.awaited(job);
    arrays[{{awaited.rbegin(), awaited.rend()}, plan.wants_gpu(job), threads}].push_back(job);
  }
  for (const auto& [needs, jobs] : arrays) {
    for (size_t first = 0; first < jobs.size(); first += kLongestArray) {
      const std::span part = std::span(jobs).subspan(first, std::min(kLongestArray, jobs.size() - first));
      submit_array(plan, {part.begin(), part.end()}, needs, queued, options);
    }
  }
}

}  // namespace bricks
