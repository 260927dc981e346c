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

// Where `text` stands in `texts`, at whose end it is put if it is new.
size_t place_of(const std::string& text, std::vector<std::string>& texts) {
  const size_t place = std::ranges::find(texts, text) - texts.begin();
  if (place == texts.size()) texts.push_back(text);
  return place;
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

const Array& saved_part(const NamedArrays& saved, const std::string& key) {
  if (!saved.contains(key))
    throw InputError(fmt::format("The checkpoint lacks 'language/{}'; use an intact run.", key));
  return saved.at(key);
}

std::vector<std::string> saved_lines(const NamedArrays& saved, const std::string& key) {
  std::istringstream text{std::string(as_text(saved_part(saved, key).bytes()))};
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line) && !line.empty();) lines.push_back(line);
  return lines;
}

}  // namespace

Lexicon::Lexicon(const GroundingConfig& config, const std::vector<Footage>& episodes, const std::string& task,
                 int64_t seed)
    : grounding_(config, with_frames(episodes), seed), text_mean_(DType::f32, {config.width}) {
  size_t embedded = 0;
  for (const Footage& episode : episodes) {
    Label& label = labels_.emplace_back(Label{episode.rows, {}, episode.is_late, {}});
    if (episode.frames) label.embedded = embedded++;
    for (const std::string& caption : episode.captions) label.captions.push_back(1 + place_of(caption, captions_));
    if (label.captions.empty()) {
      label.captions.push_back(0);
    } else {
      place_of(episode.captions.front(), prompts_);
    }
  }

  if (std::ssize(captions_) > kMostCaptions) {
    throw InputError(
        fmt::format("The data have {} different captions; give at most {}.", captions_.size(), kMostCaptions));
  }

  // The body's other tasks count towards the mean, so that the captions of a single folder keep what they share.
  std::vector<std::string> texts = captions_;
  for (const TaskPrompt& known : body_prompts(task)) {
    for (const std::string& caption : captions_of(known)) place_of(caption, texts);
  }
  Tensors raw;
  for (const std::string& text : texts) raw.emplace_back(grounding_.embed_caption(text));
  if (prompts_.size() > 1 || texts.size() > captions_.size()) text_mean_ = mean(stack(raw), 0).array();
  Tensors rows{zeros({config.width})};
  for (size_t index = 0; index < captions_.size(); ++index)
    rows.push_back(unit_length(raw[index] - Tensor(text_mean_)));
  table_ = stack(rows).array();
  grounding_.release_models();
}

Lexicon::Lexicon(const GroundingConfig& config, const NamedArrays& saved)
    : grounding_(config, part_under(kGrounding, saved)),
      prompts_(saved_lines(saved, "prompts")),
      captions_(saved_lines(saved, "captions")),
      text_mean_(saved_array(saved, "text_mean", DType::f32, {config.width})),
      table_(saved_array(saved, "table", DType::f32, {1 + std::ssize(captions_), config.width})) {}

NamedArrays Lexicon::save() const {
  NamedArrays saved{{"prompts", lines_array(prompts_)},
                    {"captions", lines_array(captions_)},
                    {"text_mean", text_mean_},
                    {"table", table_}};
  add_under(kGrounding, grounding_.save(), saved);
  return saved;
}

NamedArrays Lexicon::annotate(size_t episode) const {
  const Label& label = labels_.at(episode);
  const Array clips = label.embedded ? grounding_.clips(*label.embedded) : Array();
  const int64_t width = text_mean_.size();
  Array newest(DType::f32, {label.rows, width}), numbers(DType::f32, {label.rows, 1}), described = numbers;
  for (int64_t row = 0; row < label.rows; ++row) {
    if (const int64_t complete = (row + 1) / kClipFrames; complete > 0 && label.embedded) {
      std::ranges::copy(clips.as<float>().subspan((complete - 1) * width, width), &newest.as<float>()[row * width]);
    }
    numbers.as<float>()[row] =
        static_cast<float>(label.captions[(episode + row / kClipFrames) % label.captions.size()]);
    described.as<float>()[row] = label.is_described ? 1 : 0;
  }
  return {{kClipKey, newest}, {kCaptionNumberKey, numbers}, {kDescribedKey, described}};
}

Array Lexicon::embed_text(const std::string& text) const {
  return unit_length(Tensor(grounding_.embed_text(text)) - Tensor(text_mean_)).array();
}

EmbeddedPrompt Lexicon::embed(const std::string& prompt) const {
  const std::filesystem::path file(prompt);
  std::string kind = file.extension();
  std::ranges::transform(kind, kind.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (kind == ".npy") return {grounding_.embed_vector(read_prompt_vector(file, text_mean_.size())), true};
  // A video is a file too, though one that cannot be read: it must not pass for text.
  if (std::set<std::string>{".npz", ".gif", ".png", ".jpg", ".jpeg", ".mp4", ".mov", ".avi", ".webm"}.contains(kind)) {
    return {reshaped(grounding_.embed_frames(read_prompt_clip(file)), text_mean_.shape()), true};
  }
  if (prompt.find_first_not_of(" \t\r\n") == std::string::npos)
    throw InputError("The prompt is empty; say what to do.");
  return {embed_text(prompt), false};
}

Lexicon::Match Lexicon::nearest_caption(const Array& embedding) const {
  const std::vector<float> cosines = dot(Tensor(table_), Tensor(embedding)).floats();
  Match best;
  for (size_t index = 0; index < captions_.size(); ++index) {
    if (cosines[1 + index] > best.cosine) best = {captions_[index], cosines[1 + index]};
  }
  return best;
}

}  // namespace bricks
