#include "rl/language/captions.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "pretrained/tokenizer.h"
#include "rl/run_config.h"
#include "rl/run_folder.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> read_captions(const fs::path& file) {
  std::string text = read_file(file);
  if (text.find('\0') != std::string::npos) {
    throw InputError(
        fmt::format("{} is not UTF-8 text; save it as that, with one prompt on each line.", file.string()));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::ranges::replace(text, '\r', '\n');
  std::vector<std::string> captions;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    captions.push_back(line.substr(0, line.find_last_not_of(" \t") + 1));
    try {
      Tokenizer::expect_readable(captions.back());
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}, prompt {}: {}", file.string(), captions.size(), error.what()));
    }
  }
  if (captions.empty() || std::ssize(captions) > kMostCaptions) {
    throw InputError(fmt::format("{} has {} prompts; give 1 to {}, one on each line.", file.string(), captions.size(),
                                 kMostCaptions));
  }
  return captions;
}

Topic topic_of_task(const TaskPrompt* known) { return known ? Topic{captions_of(*known)} : Topic{}; }

Topic exploration_topic(const std::string& task) {
  const std::string prompt = exploration_prompt(task);
  return {prompt.empty() ? std::vector<std::string>() : std::vector{prompt}, true};
}

std::optional<Topic> own_topic(const fs::path& folder, const std::string& task) {
  if (fs::exists(folder / kPromptsFile)) return Topic{read_captions(folder / kPromptsFile)};
  if (const RunFolder run{folder}; fs::exists(run.config()) && fs::exists(run.episodes())) {
    SettingTexts settings = read_settings(run.config());
    return settings["agent"] == "plan2explore" ? exploration_topic(task) : topic_of_task(find_prompt(settings["task"]));
  }
  const std::string name = folder.filename();
  if (name.ends_with("p2e") || name.find("explor") != std::string::npos) return exploration_topic(task);
  for (const TaskPrompt& known : body_prompts(task)) {
    if (name.find(known.task) != std::string::npos) return topic_of_task(&known);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> captions_of(const TaskPrompt& task) {
  std::vector<std::string> captions{task.prompt};
  captions.insert(captions.end(), task.paraphrases.begin(), task.paraphrases.end());
  return captions;
}

Topic topic_of(const fs::path& file, const fs::path& root, const std::string& task) {
  for (fs::path folder = file.parent_path();; folder = folder.parent_path()) {
    if (const std::optional<Topic> topic = own_topic(folder, task)) return *topic;
    if (folder.native().size() <= root.native().size()) return {};
  }
}

std::vector<Footage> footage_of(const Dataset& dataset, const std::string& task, size_t embedded) {
  std::map<fs::path, std::vector<size_t>> folders;
  for (size_t index = 0; index < dataset.files().size(); ++index) {
    folders[dataset.files()[index].parent_path()].push_back(index);
  }
  std::vector<Footage> episodes(dataset.files().size());
  for (const auto& [folder, members] : folders) {
    const Topic topic = topic_of(dataset.files()[members.front()], dataset.path(), task);
    for (size_t place = 0; place < members.size(); ++place) {
      const size_t index = members[place];
      episodes[index] = {.file = dataset.files()[index],
                         .rows = dataset.rows_of(index),
                         .captions = topic.captions,
                         .is_late = !topic.captions.empty() && !topic.is_exploration && place >= 3 * members.size() / 4,
                         .frames = [&dataset, index] { return std::move(dataset.read(index).columns.at("image")); }};
      if (embedded > 0 && place + embedded < members.size()) episodes[index].frames = nullptr;
    }
  }
  return episodes;
}

}  // namespace bricks
