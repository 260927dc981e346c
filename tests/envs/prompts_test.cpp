#include "envs/prompts.h"

#include <set>

#include "envs/tasks.h"
#include "tests/support.h"

namespace bricks {

TEST_SUITE("envs") {
  TEST_CASE("prompts belong to built-in tasks, and no wording serves two tasks of a body") {
    CHECK(task_prompts().size() == 10);
    for (const TaskPrompt& task : task_prompts()) {
      CAPTURE(task.task);
      CHECK(expect_task(task.task) == TaskKind::built_in);
      CHECK(task.paraphrases.size() >= 8);
      CHECK(task.measured_random > 0);
      CHECK_FALSE(exploration_prompt(task.task).empty());
      std::multiset<std::string> wordings;
      for (const TaskPrompt& sibling : body_prompts(task.task)) {
        wordings.insert(sibling.prompt);
        wordings.insert(sibling.paraphrases.begin(), sibling.paraphrases.end());
      }
      for (const std::string& wording : task.paraphrases) CHECK(wordings.count(wording) == 1);
    }
    CHECK(body_prompts("stickman_run").size() == 3);
    CHECK(find_prompt("hopper_hop") == nullptr);
    CHECK(body_prompts("walker_of_mine.xml").empty());
    CHECK(exploration_prompt("hopper_hop").empty());
  }

  TEST_CASE("a score is normalised by the paper's random return and by ours") {
    CHECK(normalised_score(*find_prompt("walker_stand"), 560).paper == 0.5);
    const TaskPrompt task{
        .task = "", .prompt = "", .paraphrases = {}, .expert = 900, .random = 100, .measured_random = 500};
    CHECK(normalised_score(task, 300).paper == 0.25);
    CHECK(normalised_score(task, 300).measured == -0.5);
  }
}

}  // namespace bricks
