#pragma once

#include "pretrained/model.h"
#include "rl/language/grounding.h"
#include "tensor/device.h"

namespace bricks {

// One way to embed clips and text. Grounding adds what they share: centring, saving and the check of identity.
class ClipEncoder {
 public:
  virtual ~ClipEncoder() = default;

  virtual std::string identity() const = 0;  // Changes whenever a result would.
  virtual bool embeds_frames() const { return true; }
  virtual bool is_zero_shot() const { return false; }

  virtual void expect_fit(const std::vector<Footage>& /*episodes*/) const {}  // Throws InputError if fit() would.
  virtual void prepare(const std::vector<Footage>& episodes) = 0;             // The costly work, on all of them.
  // Learns from the prepared episodes. The result takes effect once it is given to restore().
  virtual NamedArrays fit(const std::vector<Footage>& /*episodes*/, int64_t /*seed*/) { return {}; }
  virtual void restore(const NamedArrays& /*fitted*/) {}

  // All f32 and not centred.
  virtual Array clips(size_t episode) = 0;                // [rows / 8, width]
  virtual Array embed_frames(const Array& frames) = 0;    // [rows / 8, width]
  virtual Array embed_text(const std::string& text) = 0;  // [width]

  virtual bool is_unfamiliar(const std::string& /*text*/) { return false; }
  virtual void release_models() = 0;
};

std::unique_ptr<ClipEncoder> xclip_encoder(const GroundingConfig& config, const PretrainedModel& model);
std::unique_ptr<ClipEncoder> paired_encoder(const GroundingConfig& config, const PretrainedModel& images,
                                            const PretrainedModel& text);
std::unique_ptr<ClipEncoder> stored_encoder(const GroundingConfig& config, const PretrainedModel& text);

}  // namespace bricks
