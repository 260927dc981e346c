#include "rl/language/sentence_encoder.h"

#include <fmt/core.h>

#include "pretrained/bert.h"
#include "pretrained/xclip.h"

namespace bricks {
namespace {

using Architecture = PretrainedModel::Architecture;

template <class Model>
std::function<Array(const std::string&)> load_text_side(const PretrainedModel& model) {
  return [loaded = Model(model, Weights(model))](const std::string& text) { return loaded.embed(text); };
}

}  // namespace

SentenceEncoder::SentenceEncoder(PretrainedModel model) : model_(std::move(model)) {
  if (model_.architecture() == Architecture::dinov2) {
    throw InputError(fmt::format("{} reads no text. Give --encoder.text a BERT or X-CLIP model.", model_.name()));
  }
}

int64_t SentenceEncoder::width() const {
  return model_.architecture() == Architecture::bert ? Bert::width(model_) : XclipConfig(model_.config()).width;
}

Tensor SentenceEncoder::operator()(const std::string& text) {
  if (!embed_)
    embed_ =
        model_.architecture() == Architecture::bert ? load_text_side<Bert>(model_) : load_text_side<XclipText>(model_);
  return Tensor(embed_(text));
}

}  // namespace bricks
