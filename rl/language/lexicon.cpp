#include "rl/language/lexicon.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "envs/prompts.h"
#include "rl/checkpoint.h"
#include "rl/language/captions.h"
#include "rl/language/prompt_files.h"
#include "rl/rows.h"
#include "tensor/io/files.h"
#include "wm/language/embeddings.h"
#include "wm/language/model.h"

namespace bricks {
namespace {

const std::string kGrounding = "encoder/";

void add_if_new(const std::string& text, std::vector<std::string>& texts) {
  if (std::ranges::find(texts, text) == texts.end()) texts.push_back(text);
}

std::vector<Footage> with_frames(std::vector<Footage> episodes) {
  std::erase_if(episodes, [](const Footage& episode) { return !episode.frames; });
  return episodes;
}

// Never empty, as a variable cannot be.
Array lines_array(const std::vector<std::string>& lines) {
  const std::string text = fmt::format("{}\n", fmt::join(lines, "\n"));
  return array_from_bytes(DType::u8, {std::ssize(text)}, text);
}

std::vector<std::string> saved_lines(const NamedArrays& saved, const std::string& key) {
  std::istringstream text{std::string(saved_text(saved, key))};
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line) && !line.empty();) lines.push_back(line);
  return lines;
}

}  // namespace

Lexicon::Labels::Labels(const std::vector<Footage>& footage) {
  std::map<std::string, size_t> rows;
  std::set<size_t> learned;
  size_t embedded = 0;
  for (const Footage& episode : footage) {
    Label& label = episodes.emplace_back(Label{episode.rows, {}, episode.is_late, {}});
    if (episode.frames) label.embedded = embedded++;
    for (const std::string& caption : episode.captions) {
      if (rows.try_emplace(caption, 1 + captions.size()).second) captions.push_back(caption);
      label.captions.push_back(rows.at(caption));
    }
    if (label.is_described && label.embedded) learned.insert(label.captions.begin(), label.captions.end());
    if (episode.captions.empty()) {
      label.captions.push_back(0);
    } else {
      add_if_new(episode.captions.front(), prompts);
    }
  }
  if (std::ssize(captions) > kMostCaptions) {
    throw InputError(
        fmt::format("The data have {} different captions; give at most {}.", captions.size(), kMostCaptions));
  }
  std::ranges::copy_if(captions, std::back_inserter(unlearned),
                       [&](const std::string& caption) { return !learned.contains(rows.at(caption)); });
}

Lexicon::Labels Lexicon::saved_labels(const NamedArrays& saved, const std::vector<Footage>& episodes) {
  Labels labels(episodes);
  if (!episodes.empty() && labels.captions != saved_lines(saved, "captions")) {
    throw InputError(fmt::format(
        "The data's captions are not those that this run began with; put back the folders' names and each {}.",
        kPromptsFile));
  }
  labels.prompts = saved_lines(saved, "prompts");
  labels.captions = saved_lines(saved, "captions");
  if (saved.contains("unlearned")) labels.unlearned = saved_lines(saved, "unlearned");
  return labels;
}

Lexicon::Lexicon(const GroundingConfig& config, const std::vector<Footage>& episodes, const std::string& task,
                 int64_t seed)
    : labels_(episodes),
      grounding_(config, with_frames(episodes), seed),
      saved_{{"prompts", lines_array(labels_.prompts)},
             {"captions", lines_array(labels_.captions)},
             {"unlearned", lines_array(labels_.unlearned)}} {
  add_under(kGrounding, grounding_.save(), saved_);
  // The body's other tasks count towards the mean, so that the captions of a single folder keep what they share.
  std::vector<std::string> texts = labels_.captions;
  for (const TaskPrompt& known : body_prompts(task)) {
    for (const std::string& caption : captions_of(known)) add_if_new(caption, texts);
  }
  Tensors raw;
  for (const std::string& text : texts) raw.emplace_back(grounding_.embed_text(text));
  const bool are_varied = labels_.prompts.size() > 1 || texts.size() > labels_.captions.size();
  saved_["text_mean"] = (are_varied ? mean(stack(raw), 0) : zeros({config.width})).array();
  Tensors rows{zeros({config.width})};
  for (size_t index = 0; index < labels_.captions.size(); ++index) rows.push_back(centred(raw[index]));
  saved_["table"] = stack(rows).array();
  grounding_.release_models();
}

Lexicon::Lexicon(const GroundingConfig& config, const NamedArrays& saved, const std::vector<Footage>& episodes)
    : labels_(saved_labels(saved, episodes)),
      grounding_(config, part_under(kGrounding, saved), with_frames(episodes)),
      saved_(saved) {
  saved_array(saved, "text_mean", DType::f32, {config.width});
  saved_array(saved, "table", DType::f32, {1 + std::ssize(labels_.captions), config.width});
  grounding_.release_models();
}

NamedArrays Lexicon::annotate(size_t episode) const {
  const Label& label = labels_.episodes.at(episode);
  const Array clips = label.embedded ? grounding_.clips(*label.embedded) : Array();
  Array newest(DType::f32, {label.rows, width()}), numbers(DType::f32, {label.rows, 1}), described = numbers;
  for (int64_t row = 0; row < label.rows; ++row) {
    if (const int64_t complete = (row + 1) / kClipFrames; complete > 0 && label.embedded) {
      std::copy_n(&clips.as<float>()[(complete - 1) * width()], width(), &newest.as<float>()[row * width()]);
    }
    numbers.as<float>()[row] =
        static_cast<float>(label.captions[(episode + row / kClipFrames) % label.captions.size()]);
    described.as<float>()[row] = label.is_described ? 1 : 0;
  }
  return {{kClipKey, newest}, {kCaptionNumberKey, numbers}, {kDescribedKey, described}};
}

// Texts share a large component, as clips do, and it is another one. Taking away each side's mean closes that gap.
Tensor Lexicon::centred(const Tensor& text) const { return unit_length(text - Tensor(saved_.at("text_mean"))); }

EmbeddedPrompt Lexicon::embed(const std::string& prompt) const {
  const std::filesystem::path file(prompt);
  std::string kind = file.extension();
  std::ranges::transform(kind, kind.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (kind == ".npy") return {grounding_.embed_vector(read_prompt_vector(file, width())), true};
  // A file that is missing, or of a kind that cannot be read, must not pass for text.
  const std::set<std::string> kinds{".npz", ".gif", ".png", ".jpg", ".jpeg", ".mp4", ".mov", ".avi", ".webm"};
  if (std::error_code too_long; kinds.contains(kind) || (!kind.empty() && is_regular_file(file, too_long))) {
    return {reshaped(grounding_.embed_frames(read_prompt_clip(file)), {width()}), true};
  }
  if (prompt.find_first_not_of(" \t\r\n") == std::string::npos)
    throw InputError("The prompt is empty; say what to do.");
  if (grounding_.is_unfamiliar(prompt)) {
    fmt::print(stderr,
               "Warning    {:?} is far from every caption, and the encoder's heads know only the behaviours that those "
               "name. For others, use --encoder xclip.\n",
               prompt);
  }
  return {centred(Tensor(grounding_.embed_text(prompt))).array(), false};
}

Lexicon::Match Lexicon::nearest_caption(const Array& embedding) const {
  const std::vector<float> cosines = dot(Tensor(table()), Tensor(embedding)).floats();
  Match best;
  for (size_t index = 0; index < labels_.captions.size(); ++index) {
    const Match match{labels_.captions[index], cosines[1 + index]};
    if (match.cosine > best.cosine && std::ranges::count(labels_.unlearned, match.caption) == 0) best = match;
  }
  return best;
}

}  // namespace bricks
