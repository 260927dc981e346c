#include "rl/settings.h"

#include "tensor/error.h"
#include "tests/support.h"

namespace bricks {
namespace {

struct Example {
  explicit Example(Settings given) : settings(std::move(given)) { settings.reject_unknown(); }

  Settings settings;
  int64_t steps = settings.integer("steps", {500, 50, 5}, Range::at_least(1), "");
  double rate = settings.number("actor.rate", {1e-4, 1e-3}, Range::above(0), "");
  bool learned = settings.flag("learned", true, "");
  std::string device = settings.choice("device", "cpu", {"cpu", "cuda"}, "");
  std::string task = settings.text("task", "walk", "");
  std::vector<int64_t> channels = settings.integers("channels", {"32,64", "8"}, Range::between(1, 99), "");
};

std::string complaint(const std::string& name, const std::string& text) {
  return input_error_of([&] { Example(Settings(Preset::full, {{name, text}})); });
}

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("a preset that a default leaves out repeats the one before") {
    CHECK(Example(Settings(Preset::full)).steps == 500);
    const Example smoke{Settings(parse_preset("smoke"))};
    CHECK(smoke.steps == 5);
    CHECK(smoke.rate == 1e-3);
    CHECK(smoke.learned);
    CHECK(smoke.channels == std::vector<int64_t>{8});
  }

  TEST_CASE("given text beats a replaced default, which beats the declared one") {
    Settings settings(Preset::small, {{"steps", "1e5"}, {"channels", "1,2,3"}});
    settings.replace_default("steps", 7);
    settings.replace_default("actor.rate", {0.5, 0.25});
    settings.replace_default("learned", 0);
    const Example example(settings);
    CHECK(example.steps == 100'000);
    CHECK(example.rate == 0.25);
    CHECK_FALSE(example.learned);
    CHECK(to_string(example.settings.declared().front().default_value) == "7");
    CHECK(to_string(example.settings.declared().back().value) == "1,2,3");
  }

  TEST_CASE("a bad value gets one line that says what is accepted") {
    CHECK(complaint("steps", "1.5") == R"(steps cannot be "1.5"; give a whole number of at least 1)");
    CHECK(complaint("actor.rate", "0") == R"(actor.rate cannot be "0"; give a number above 0)");
    CHECK(complaint("learned", "a\nb") == R"(learned cannot be "a\nb"; give true or false)");
    CHECK(complaint("device", "tpu") == R"(device cannot be "tpu"; give one of cpu, cuda)");
    CHECK(complaint("channels", "8,100") ==
          R"(channels cannot be "8,100"; give comma-separated whole numbers from 1 to 99)");
    for (const char* text : {"", "0", "1e30", "5x", "nan", "inf"}) CHECK(complaint("steps", text) != "");
    for (const char* text : {"", "8,", ",8"}) CHECK(complaint("channels", text) != "");
  }

  TEST_CASE("an unknown name suggests the nearest") {
    CHECK(complaint("step", "1") == R"(unknown setting "step"; did you mean "steps"?)");
    CHECK(complaint("rate", "1") == R"(unknown setting "rate"; did you mean "actor.rate"?)");
    CHECK(input_error_of([] { parse_preset("smal"); }) == R"(unknown preset "smal"; did you mean "small"?)");
    CHECK(nearest_name("anything", {}) == "");
  }

  TEST_CASE("a settings file may have a byte-order mark, CRLF and comments, but may not be ambiguous or endless") {
    const auto read = [](const std::string& json) { return settings_from_json(json, "a.json"); };
    CHECK(read("\xEF\xBB\xBF// Mine.\r\n{\"a\": {\"rate\": 1e-3}, /* b: 2 */\r\n\"b\": {\"rate\": \"//x\"}} // End") ==
          SettingTexts{{"a.rate", "0.001"}, {"b.rate", "//x"}});
    const auto refusal = [&](const std::string& json) { return input_error_of([&] { read(json); }); };
    CHECK(refusal(R"({"seed": 1, "a": {"b": 1}, "seed": 2})") == R"(a.json gives "seed" twice; keep one)");
    CHECK(refusal(R"({"a.b": 1, "a": {"b": 2}})") == R"(a.json gives "a.b" twice; keep one)");
    CHECK(refusal(R"({"data": null})").starts_with(R"(a.json gives "data" as null)"));
    CHECK(refusal("{\"a\": " + std::string(100'000, '[') + std::string(100'000, ']') + "}") ==
          "a.json nests deeper than 32 levels");
    CHECK(refusal("{\n# Mine.\n}").starts_with("a.json is not valid JSON: parse error at line 2"));
    CHECK(input_error_of([] { settings_from_file("/dev/zero"); }).find("at most 16777216 bytes") != std::string::npos);
  }

  TEST_CASE("settings survive JSON exactly") {
    const Example written(Settings(Preset::small, {{"actor.rate", "0.12345678901234566"}, {"task", "a \"b\""}}));
    const Example read(Settings(Preset::full, settings_from_json(written.settings.to_json(), "file")));
    for (size_t index = 0; index < written.settings.declared().size(); ++index) {
      CHECK(read.settings.declared()[index].value == written.settings.declared()[index].value);
    }
    CHECK(settings_from_json(R"({"actor": {"rate": 2}})", "file") == SettingTexts{{"actor.rate", "2"}});
    CHECK(input_error_of([] { settings_from_json("{", "a.json"); }).starts_with("a.json is not valid JSON"));
    CHECK(input_error_of([] { settings_from_json("[]", "a.json"); }).starts_with("a.json must hold one JSON object"));
  }
}

}  // namespace bricks
