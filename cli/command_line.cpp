// The command line's grammar. CLI11 is slow to compile, so no other file includes it.
#include "cli/command_line.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/commands.h"
#include "cli/run_identity.h"
#include "tensor/io/embedded.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

constexpr int kFailure = 1, kBadInput = 2;

// "--rssm.deter 256", "--rssm.deter=256", or a flag by itself. Hyphens in a name stand for underscores.
void add_settings(const std::string& command, const std::vector<std::string>& words, SettingTexts& settings) {
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (!word.starts_with("--")) {
      throw InputError(fmt::format("unexpected \"{}\"; settings are written --name value", word));
    }
    const size_t equals = word.find('=');
    std::string name = word.substr(0, equals).substr(2);
    std::ranges::replace(name, '-', '_');
    if (command == "collect" && !is_task_option(name)) {
      throw InputError(fmt::format("collect does not take {}; see `bricks collect --help`", word));
    }
    const bool value_follows = index + 1 < words.size() && !words[index + 1].starts_with("--");
    settings[name] = equals != std::string::npos ? word.substr(equals + 1) : (value_follows ? words[++index] : "true");
  }
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", fmt::format("bricks {}", build_commit()));
    app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    app_.require_subcommand(0, 1);
    app_.footer("Start with:\n  bricks train --preset small --task walker_walk --out runs/first");

    CLI::App& train = add_command("train", "Train an agent and write a run folder", train_command);
    train.add_option("--out", request_.folder, "The run folder to create")->required()->type_name("DIR");
    add_run_options(train);
    add_setting(train, "seed", "N", "Fixes every random number");
    add_budget_options(train);
    add_setting(train, "from", "DIR", "A pretrained run to start from");
    add_setting(train, "prompt", "TEXT", "What to do, as text or a clip file, for an agent that takes a prompt");

    CLI::App& resume = add_command("resume", "Go on from a run's last checkpoint", resume_command);
    add_folder(resume);
    add_budget_options(resume);
    add_device_options(resume);

    CLI::App& transfer = add_command("transfer", "Train a new body on a frozen background", transfer_command);
    transfer.add_option("SOURCE", request_.source, "A bricks-wm run folder, or a background file")
        ->required()
        ->type_name("");
    transfer.add_option("--out", request_.folder, "The run folder to create")->required()->type_name("DIR");
    add_setting(transfer, "task", "NAME", "The new task (required); see `bricks list tasks`");
    add_setting(transfer, "ablation", "NAME",
                "rbg, random-core, frozen-decoders, no-interface, no-mask or literal-mask");
    add_setting(transfer, "seed", "N", "Fixes every random number");
    add_any_setting(transfer);
    add_budget_options(transfer);

    add_collect_options(add_command("collect", "Record episodes for train --data", collect_command));

    CLI::App& exported =
        add_command("export", "Write a run's policy, or its reusable background, as one file", export_command);
    add_folder(exported);
    auto* policy = exported.add_option("--policy", request_.policy_file, "All that acting needs, for your own program");
    exported.add_option("--background", request_.output, "What `transfer` reuses")
        ->type_name("FILE")
        ->excludes(policy->type_name("FILE"));

    CLI::App& eval = add_command("eval", "Score a run's checkpoint without changing the run", eval_command);
    add_folder(eval);
    eval.add_option("--episodes", request_.episodes, "How many; by default as in the run's final evaluation")
        ->type_name("N")
        ->check(CLI::Range(1, kMostEpisodes).description(""));
    eval.add_option("--video", request_.video, "Write the first episode as a GIF")->type_name("FILE");
    add_setting(eval, "seed", "N", "Play other episodes than the run's own evaluations did");
    add_device_options(eval);

    add_analysis_options(add_command("analyze", "Measure what a run's world model has learnt", analyze_command));
    add_report_options(add_command("report", "Compare runs on one page, with tables as CSV", report_command));
    add_sweep_options(add_command("sweep", "Run a grid of jobs, here or on a Slurm cluster", sweep_command));

    CLI::App& bench = add_command("bench", "Time an agent's update and its acting", bench_command);
    bench.add_flag("--profile", request_.profile, "Also time each kernel and module against its floor");
    bench.add_option("--updates", request_.updates, "How many to time; by default, a few seconds' worth")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000).description(""));
    add_run_options(bench);

    add_device_options(add_command("doctor", "Check this machine, and its GPU against its CPU", doctor_command));

    CLI::App& list = add_command("list", "Show the agents, the tasks, or an agent's settings", list_command);
    list.add_option("topic", request_.topic, "agents, tasks or settings; by default all three");
    add_agent_options(list);
  }

  int run(int count, char** words) {
    if (count > 1 && words[1][0] != '-' && !commands_.contains(words[1])) {
      std::vector<std::string> names;
      for (const auto& entry : commands_) names.push_back(entry.first);
      throw_unknown_name("command", words[1], names);
    }
    try {
      app_.parse(count, words);
    } catch (const CLI::Success& help_or_version) {
      return app_.exit(help_or_version);
    } catch (const CLI::ParseError& error) {
      const std::string command = app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name() + " ";
      throw InputError(fmt::format("{}; see `bricks {}--help`", error.what(), command));
    }
    if (app_.get_subcommands().empty()) {
      fmt::print(stderr, "{}", app_.help());
      return kBadInput;
    }

    const CLI::App& chosen = *app_.get_subcommands()[0];
    if (chosen.get_name() == "sweep") {
      request_.sweep.axes = chosen.remaining();
    } else {
      add_settings(chosen.get_name(), chosen.remaining(), request_.settings);
    }
    if (config_file_) request_.settings = read_settings(*config_file_, request_.settings);
    const Reply reply = commands_.at(chosen.get_name())(request_);
    fmt::print("{}", wants_json_ ? reply.json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n" : reply.text);
    if (std::fflush(stdout) != 0) fail_to_write("the result");
    return reply.status;
  }

 private:
  using Command = Reply (*)(const Request&);

  CLI::App& add_command(const std::string& name, const std::string& description, Command command) {
    commands_[name] = command;
    CLI::App& added = *app_.add_subcommand(name, description)->group("Commands")->footer("");
    added.add_flag("--json", wants_json_, "Print the result as one JSON object");
    return added;
  }

  // The most used settings are listed in --help; their values are checked with all the others. Other
  // spellings follow the name after commas.
  void add_setting(CLI::App& command, const std::string& name, const char* type, const char* description) {
    auto keep = [this, name](const std::string& text) { request_.settings[name.substr(0, name.find(','))] = text; };
    command.add_option_function<std::string>("--" + name, keep, description)->type_name(type);
  }

  void add_folder(CLI::App& command) {
    command.add_option("DIR", request_.folder, "The run folder")->required()->type_name("");
  }

  void add_agent_options(CLI::App& command) {
    add_setting(command, "agent", "NAME", "bricks-wm by default; see `bricks list agents`");
    add_setting(command, "preset", "NAME", "full (the default), small (minutes) or smoke (seconds)");
  }

  void add_device_options(CLI::App& command) {
    add_setting(command, "device", "NAME", "auto, cpu or cuda");
    add_setting(command, "precision", "NAME", "auto, f32 or bf16; auto is bf16 on a GPU");
    add_setting(command, "threads", "N", "CPU threads; 0 for all cores");
  }

  void add_run_options(CLI::App& command) {
    add_agent_options(command);
    add_setting(command, "task", "NAME", "walker_walk by default; see `bricks list tasks`");
    add_any_setting(command);
  }

  void add_any_setting(CLI::App& command) {
    command.add_option("--config", config_file_, "Settings as JSON; options override them")->type_name("FILE");
    add_device_options(command);
    command.allow_extras()->footer("Any setting is an option too, such as --batch 8; see `bricks list settings`.");
  }

  void add_analysis_options(CLI::App& command) {
    const auto add_number = [&](const char* name, auto& value, const CLI::Range& range, const char* description) {
      command.add_option(name, value, description)->type_name("N")->check(range.description(""));
    };
    add_folder(command);
    command
        .add_option("NAME", request_.topic, "prediction, drift, modulation, perturbation, open-loop, routing or prompt")
        ->required()
        ->type_name("");
    command.add_option("--out", request_.output, "The folder to write in; by default DIR/analysis")->type_name("DIR");
    add_number("--episodes", request_.episodes, {1, 100}, "Held-out episodes to play");
    add_number("--horizon", request_.analysis.horizon, {1, 500}, "Imagined steps, after the observed frames");
    add_number("--amplitude", request_.analysis.amplitude, {0.0, 1e3}, "Of the sinusoid; 2 by default");
    add_number("--period", request_.analysis.period, {2.0, 1e6}, "Of the sinusoid, in agent steps; 20 by default");
    add_number("--clips", request_.analysis.clips, {1, 10'000}, "For prediction, in each task; 100 by default");
    command
        .add_option("--lpips", request_.analysis.lpips,
                    "For prediction: the weights, if `make lpips` put them elsewhere")
        ->type_name("FILE");
    command.add_option("--policy", request_.policy, "For prediction and drift: demonstrator, mixture, random or agent")
        ->type_name("NAME");
    add_list(command, "--prompt", request_.analysis.prompts, "TEXT", "For routing and prompt; may be repeated")
        ->allow_extra_args(false);
    add_setting(command, "data", "DIR", "For prompt: held-out episodes to rank, in place of played ones");
    add_setting(command, "seed", "N", "Play other episodes");
    add_device_options(command);
  }

  void add_collect_options(CLI::App& command) {
    command.add_option("--out", request_.folder, "The folder for the episode files")->required()->type_name("DIR");
    command.add_option("--policy", request_.policy, "demonstrator, mixture (of its styles), random, or a run folder")
        ->required()
        ->type_name("NAME");
    add_setting(command, "task", "NAME", "See `bricks list tasks`; a run's own by default");
    command.add_option("--episodes", request_.episodes, "How many; 100 by default")
        ->type_name("N")
        ->check(CLI::Range(1, 10'000'000).description(""));
    command
        .add_option("--noise", request_.noise, "For a run: the share of random actions, falling from this towards 0")
        ->type_name("P")
        ->check(CLI::Range(0.0, 1.0).description(""));
    add_setting(command, "seed", "N", "Play other episodes");
    add_setting(command, "frame_size,--frame-size", "N",
                "In pixels; by default that of the agent and preset, or the run");
    add_setting(command, "action_repeat,--action-repeat", "N", "Simulator steps for which an action is held; likewise");
    add_agent_options(command);
    add_device_options(command);
    command.allow_extras()->footer("A task's own settings are options too: --time_limit, --gym.* and --model.*.");
  }

  void add_budget_options(CLI::App& command) {
    add_setting(command, "steps", "N", "The budget in simulator steps, such as 1e5");
    add_setting(command, "data", "DIR", "Recorded episodes to learn from too; see `bricks collect`");
    add_setting(command, "offline.updates", "N", "Updates on those alone, before the first step");
    add_time_limit(command);
  }

  void add_time_limit(CLI::App& command) {
    const std::map<std::string, double> seconds_in{{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    command.add_option("--time-limit", request_.time_limit, "Checkpoint and stop after this long: 90s, 30m, 2h")
        ->type_name("TIME")
        ->transform(CLI::AsNumberWithUnit(seconds_in).description(""))
        ->check(CLI::Range(0.0, 1e9).description(""));
  }

  template <class Values>
  static CLI::Option* add_list(CLI::App& command, const char* name, Values& values, const char* type,
                               const char* description) {
    return command.add_option(name, values, description)->type_name(type)->take_all();
  }

  void add_report_options(CLI::App& command) {
    ReportOptions& options = request_.report;
    add_list(command, "DIR", options.folders, "", "Run folders, or folders that contain some")->required();
    command.add_option("--out", options.page, "The page; comparison.html by default")->type_name("FILE");
    command.add_option("--metric", options.metric, "A key of metrics.jsonl; eval/score by default")->type_name("KEY");
    const std::map<std::string, double> steps_in{{"k", 1e3}, {"m", 1e6}};
    add_list(command, "--at", options.steps, "STEP",
             "Where to compare, such as 200K; by default 100K, 200K and the end")
        ->transform(CLI::AsNumberWithUnit(steps_in).description(""))
        ->check(CLI::Range(0.0, 1e15).description(""));
    add_list(command, "--compare", options.published, "CSV", "Published curves: method, task, seed, env_step, return");
  }

  void add_sweep_options(CLI::App& command) {
    SweepOptions& options = request_.sweep;
    command.add_option("--out", request_.folder, "The folder for all of the runs")->required()->type_name("DIR");
    auto* grid = command.add_option("--grid", options.grid,
                                    "Experiments as JSON, or the name of a built-in grid; options override them");
    grid->type_name("FILE");
    add_list(command, "--only", options.only, "NAME", "Just these experiments of the file, and their sources");
    add_list(command, "--transfer-to", options.transfer_to, "TASK", "Also transfer each run to these")->excludes(grid);
    command.add_flag("--dry-run", options.dry_run, "List the jobs and their states, and change nothing");
    command.add_option("--jobs", options.jobs, "How many at once; by default one for each free GPU, or one")
        ->type_name("N")
        ->check(CLI::Range(1, 10'000).description(""));
    add_time_limit(command);
    auto* slurm = command.add_flag("--slurm", options.slurm, "Submit job arrays; a job requeues at its time limit");
    add_list(command, "--sbatch", options.sbatch, "OPTION", "For sbatch, as in --sbatch=--partition=gpu")->needs(slurm);
    command.allow_extras()->footer("Any setting is an option with one or more values: --agent dreamer --seed 0 1 2.");
  }

  CLI::App app_{"Trains world-model agents from pixels.", "bricks"};
  std::map<std::string, Command> commands_;
  Request request_;
  std::optional<std::filesystem::path> config_file_;
  bool wants_json_ = false;
};

int report(std::string message, int status) {
  std::ranges::replace_if(
      message, [](unsigned char letter) { return letter < ' '; }, ' ');  // One line, as text.
  std::fprintf(stderr, "bricks: %s\n", message.c_str());  // It must not throw, even if the log's disk is full.
  return status;
}

}  // namespace

int run_command(int count, char** words) {
  try {
    return CommandLine().run(count, words);
  } catch (const InputError& error) {
    return report(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return report("out of memory; lower --batch, --length or --replay.capacity", kFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}

}  // namespace bricks
