#pragma once

#include "cli/commands.h"
#include "cli/report/page.h"
#include "cli/saved_run.h"
#include "rl/analysis/interface_probe.h"

namespace bricks {

// What an analysis found. The page's tables are also printed, and a first animation becomes a GIF and a PNG.
struct AnalysisResult {
  Json json;
  Page page;
  std::string note = {};  // What is missing from the result, if anything.
};

// One file each.
AnalysisResult analyze_prediction(const SavedRun& run, const Request& request);
AnalysisResult analyze_drift(const SavedRun& run, const Request& request);
AnalysisResult analyze_modulation(const SavedRun& run, const Request& request);
AnalysisResult analyze_perturbation(const SavedRun& run, const Request& request);
AnalysisResult analyze_open_loop(const SavedRun& run, const Request& request);
AnalysisResult analyze_routing(const SavedRun& run, const Request& request);
AnalysisResult analyze_prompt(const SavedRun& run, const Request& request);

inline constexpr int64_t kShownClips = 3;

RandomKey prediction_key(const SavedRun& run);
std::string number_text(double value, int decimals);  // "-" unless it is finite.

// Clips of held-out episodes, and the run's model ready to imagine them. While it lives, tensors are evaluated on the
// CPU, which measures and draws in less time than a GPU would take to compile the kernels.
class InterfaceStudy {
 public:
  struct Plan {
    int episodes, clips_each;  // The request may change `episodes` and `horizon`.
    int horizon;               // Imagined steps.
  };
  InterfaceStudy(const SavedRun& run, const Request& request, const Plan& defaults);

  const InterfaceProbe& probe() const { return probe_; }
  Tensor frames() const;  // [T, B, H, W, 3] in 0..1.
  Tensor body() const;    // [T, B, H, W, 1]
  Sinusoid wave(int64_t dimension) const;
  Json plan() const;  // What was done, for the result.

  static Tensor imagined(const Tensor& sequence);  // Without the rows that the model saw.
  static Panel panel(const std::string& label, const Tensor& pictures, int64_t clip);
  static Animation animation(const std::string& title, const std::string& caption);  // With no rows yet.

 private:
  AnalysisOptions options_;
  int episodes_;
  NamedArrays clips_;
  InterfaceProbe probe_;
  DeviceScope host_;
};

}  // namespace bricks
