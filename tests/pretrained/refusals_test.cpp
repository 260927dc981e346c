#include <array>

#include "pretrained/bert.h"
#include "tensor/io/files.h"
#include "tensor/io/safetensors.h"
#include "tests/support.h"

namespace bricks {
namespace {

using doctest::Contains;

// A copy of the tiny BERT, to be changed.
struct CopiedModel {
  TemporaryFolder folder;

  CopiedModel() { std::filesystem::copy(test_data("pretrained/bert"), folder.path()); }

  void replace(const std::string& file, const std::string& old_text, const std::string& new_text) const {
    std::string content = read_file(folder / file);
    write_atomically(folder / file, content.replace(content.find(old_text), old_text.size(), new_text));
  }
  Array embed(const std::string& text = "standing") const {
    const PretrainedModel model(folder.path());
    return Bert(model, Weights(model)).embed(text);
  }
};

TEST_CASE("an unsupported or damaged model is refused by its file's name") {
  const std::vector<std::array<const char*, 4>> changes = {
      {"config.json", "\"bert\"", "\"gpt2\"", "config.json: the architecture \"gpt2\" is not supported. Choose"},
      {"config.json", "\"gelu\"", "\"relu\"", "config.json: the activation \"relu\" is not supported"},
      {"config.json", "{", "", "config.json: it is not a JSON object"},
      {"config.json", "\"hidden_size\": 12", "\"hidden_size\": -12", "config.json: hidden_size is not a whole"},
      {"config.json", "\"hidden_size\": 12", "\"hidden_size\": \"12\"", "config.json: hidden_size has the wrong type"},
      {"config.json", "\"intermediate_size\": 24", "\"intermediate_size\": 999999", "config.json implies [999999, 12]"},
      {"config.json", "\"num_hidden_layers\": 2", "\"num_hidden_layers\": 999999", "model.safetensors: it lacks"},
      {"tokenizer.json", "\"vocab\"", "\"words\"", "tokenizer.json: "},
      {"tokenizer.json", "max_input_chars_per_word", "other", "tokenizer.json: it is neither CLIP's"},
      {"tokenizer.json", "\"[UNK]\":1", "\"[UNK]\":5000", "tokenizer.json: it has more tokens than the model"},
      {"model.safetensors", "F32", "F", "delete it and download it again"},
      {"model.safetensors", "0.output.dense.bias", "0.output.dense.lost",
       "it lacks encoder.layer.0.output.dense.bias"}};
  for (const auto& change : changes) {
    const CopiedModel model;
    model.replace(change[0], change[1], change[2]);
    CHECK_THROWS_WITH_AS(model.embed(), Contains(change[3]), InputError);
  }
}

TEST_CASE_FIXTURE(CopiedModel,
                  "a model that was saved with a task's head, early names or byte-order marks is the same") {
  const Array expected = embed();
  NamedArrays renamed;
  for (const auto& [name, values] : read_safetensors(folder / "model.safetensors").arrays) {
    const size_t norm = name.find("LayerNorm.");
    renamed["bert." + (norm == std::string::npos
                           ? name
                           : name.substr(0, norm + 10) + (name.ends_with("bias") ? "beta" : "gamma"))] = values;
  }
  write_safetensors(folder / "model.safetensors", renamed);
  for (const char* file : {"config.json", "tokenizer.json"}) replace(file, "{", "\xEF\xBB\xBF{\r\n");
  CHECK(embed() == expected);
}

TEST_CASE_FIXTURE(CopiedModel, "text that is not UTF-8, or is past the limit, is refused") {
  CHECK_THROWS_WITH_AS(embed("caf\xE9"), Contains("not UTF-8 at byte 4"), InputError);
  CHECK_THROWS_WITH_AS(embed(std::string(Tokenizer::kLongestText + 1, 'a')), Contains("the limit is 20000"),
                       InputError);
}

}  // namespace
}  // namespace bricks
