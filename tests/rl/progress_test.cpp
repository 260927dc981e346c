#include "rl/progress.h"

#include "tests/support.h"

namespace bricks {

TEST_SUITE("cli") {
  TEST_CASE("the progress line shows the return, the speed and the time left") {
    CHECK(progress_text({.step = 24'000, .budget = 96'000, .score = 211.6, .steps_per_second = 125}, 8) ==
          "[==      ] 25% 24K/96K steps, return 212, 125 steps/s, 9m36s left");
    CHECK(progress_text({.step = 104, .budget = 100, .score = {}, .steps_per_second = {}}, 0) == "100% 100/100 steps");
    CHECK(duration_text(59.4) == "59s");
    CHECK(duration_text(7830) == "2h10m");
    CHECK(bytes_text(3.072e9) == "3.07 GB");
    CHECK(bytes_text(999'700) == "1 MB");
  }
}

}  // namespace bricks
