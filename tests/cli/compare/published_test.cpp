#include <cmath>

#include "cli/compare/csv.h"
#include "cli/compare/groups.h"
#include "tensor/io/files.h"
#include "tests/support.h"

namespace bricks {
namespace {

const std::string kHeader = "method,task,seed,env_step,return\n";

std::vector<Group> read_text(const std::string& text) {
  const TemporaryFolder folder;
  write_atomically(folder / "scores.csv", text);
  return read_published(folder / "scores.csv");
}

TEST_SUITE("cli") {
  TEST_CASE("published curves read the same however a spreadsheet saved them") {
    for (const std::string& text : std::vector<std::string>{
             kHeader + "A,walker_walk,0,10000,1.5\nA,walker_walk,0,20000,3\n",
             kHeader + "A\u00A0,walker\u00A0walk,0,10000,\u00A01.5\nA,walker_walk,0,20000,3\n",
             "\xEF\xBB\xBFmethod,task,seed,env_step,return\r\nA,walker_walk,0,1e4,1.5\r\nA,walker_walk,0,20000.0,3",
             std::string("Scores;;;;\n\nMethod;Task;Seed;Env Step;Return\nA;Walker ") +
                 "Walk;0;10000;1,5\n;;;;\nA;walker-walk;0;20000;3\n",
             std::string("return\tenv_step\tnote\tseed\ttask\tmethod\r3\t20000\t\t0\twalker_walk\tA\r1."
                         "5\t10000\tx\t0\twalker_") +
                 "walk\tA\r",
             kHeader + "\"A\", walker_walk , 0, \"10000\", 1.5\nA,walker_walk,0,15000,\nA,walker_walk,0,16000,NaN\n" +
                 "A,walker_walk,0,20000,3,\n"}) {
      CAPTURE(text);
      const std::vector<Group> groups = read_text(text);
      REQUIRE(groups.size() == 1);
      CHECK(groups[0].name() == "A (published)");
      CHECK(groups[0].task == "walker_walk");
      CHECK(groups[0].runs.at(0).steps() == std::vector<double>{10000, 20000});
      CHECK(groups[0].runs.at(0).values() == std::vector<double>{1.5, 3});
    }
  }

  TEST_CASE("a doubtful published row is refused by its number") {
    for (const char* row : {"A,t,0,30.000,1", "A,t,0,\"30,000\",1", "A,t,0,-5,1", "A,t,0,100,high", "A,t,0,100,1,5",
                            "A,t,0,100", ",t,0,100,1", "A,t,0,100,\"1,5\""}) {
      CAPTURE(row);
      CHECK(input_error_of([&] { read_text(kHeader + "\r\n" + row); }).starts_with("row 3 of "));
    }
    CHECK(input_error_of([] { read_text("step,score\n1,2\n"); }).find("has no header") != std::string::npos);
  }

  TEST_CASE("text in a CSV file never becomes a formula") {
    CHECK(csv_text({{"=1+1", " @x", "-a", "say \"a,b\"", -2.5, NAN, 500000.0}}) ==
          "\"'=1+1\",\"' @x\",\"'-a\",\"say \"\"a,b\"\"\",-2.5,,500000\n");
  }
}

}  // namespace
}  // namespace bricks
