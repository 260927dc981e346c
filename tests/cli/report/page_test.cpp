#include "cli/report/page.h"

#include <cmath>

#include "cli/report/html.h"
#include "tests/support.h"

namespace bricks {
namespace {

int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Array black_frames(int64_t count) { return {DType::u8, {count, 64, 2, 3}}; }

}  // namespace

TEST_SUITE("cli") {
  TEST_CASE("every text on a page stays text, and the page needs no other file") {
    const std::string text = "<b x='&\">";
    const std::string html = page_html({
        .title = text,
        .subtitle = text,
        .figures = {{text, text, text}},
        .charts = {{text, {{text, {0, 1}, {2, 3}}}, text, text}},
        .animations = {{text, {{{text, black_frames(2)}}}, text}},
        .settings = {{text, text}},
    });
    CHECK(occurrences(html, "<b x") == 0);
    CHECK(occurrences(html, "&lt;b x=&#39;&amp;&quot;&gt;") == 16);  // Page and chart titles appear twice.
    CHECK(occurrences(html, "src=") == occurrences(html, "src='data:"));
    for (const char* reference : {"href", "url(", "@import"}) CHECK(occurrences(html, reference) == 0);
    CHECK(occurrences(page_html({.title = "Empty"}), "<h2>") == 0);
  }

  TEST_CASE("a table cannot steer a terminal, and one long name does not widen all of its rows") {
    CHECK(table_text({"T\a", {"Name", "N"}, {{"a\x1b[0m\n", "10"}}}) == "T \n  Name     N\n  a [0m   10\n\n");
    const std::string name(500, 'x'), gap(60, ' ');
    CHECK(table_text({"T", {"", "N"}, {{name, "1"}}}) == "T\n  " + gap + "  N\n  " + name + "\n  " + gap + "  1\n\n");
  }

  TEST_CASE("long labels move the plot aside, and a few steps past a budget add no tick") {
    const std::string html = chart_html({"", {{"", {0, 30'002}, {-0.002455, -0.00243}}}});
    CHECK(occurrences(html, "<polyline points='76.5,208.0 400.0,10.0 '/>") == 1);  // Nine letters of 8.5.
    CHECK(occurrences(html, "35K") == 0);
  }

  TEST_CASE("bars rise from zero side by side, and dots are neither joined nor averaged") {
    // The plot is 348 wide from 52, and 198 high from 10.
    const std::string bars =
        chart_html({.title = "", .curves = {{"a", {1}, {1}}, {"b", {1}, {0.5}}}, .marks = Marks::bars});
    CHECK(occurrences(bars, "<rect x='86.8' y='10.0' width='139.2' height='198.0'>") == 1);
    CHECK(occurrences(bars, "<rect x='226.0' y='109.0' width='139.2' height='99.0'>") == 1);
    const std::vector<double> many(500, 1);
    const std::string dots = chart_html({.title = "", .curves = {{"", many, many}}, .marks = Marks::dots});
    CHECK(occurrences(dots, "<circle") == 500);
    CHECK(occurrences(dots, "<polyline") == 0);
  }

  TEST_CASE("base64 gives the examples of RFC 4648") {
    CHECK(base64("").empty());
    CHECK(base64("f") == "Zg==");
    CHECK(base64("fooba") == "Zm9vYmE=");
    CHECK(base64("foobar") == "Zm9vYmFy");
  }

  TEST_CASE("ticks are round, distinct and cover the data") {
    CHECK(axis_ticks(32, 312) == std::vector<double>{0, 50, 100, 150, 200, 250, 300, 350});
    CHECK(axis_ticks(-3, 7) == std::vector<double>{-4, -2, 0, 2, 4, 6, 8});
    for (const auto& [low, high] :
         {std::pair{0., 0.}, {5, 5}, {1, 1 + 1e-12}, {-1e38, 1e38}, {1e-9, 3e-9}, {1001, 1002}}) {
      const std::vector<double> ticks = axis_ticks(low, high);
      REQUIRE(ticks.size() >= 3);
      CHECK(ticks.size() <= 10);
      CHECK(ticks.front() <= low + 1e-9 * std::abs(low));
      CHECK(ticks.back() >= high - 1e-9 * std::abs(high));
      for (size_t index = 1; index < ticks.size(); ++index)
        CHECK(short_number(ticks[index]) != short_number(ticks[index - 1]));
    }
  }

  TEST_CASE("numbers are short") {
    CHECK(short_number(0.1 + 0.2) == "0.3");
    CHECK(short_number(312.44) == "312.4");
    CHECK(short_number(-70'000) == "-70K");
    CHECK(short_number(999'999) == "1M");
    CHECK(short_number(3e20) == "3e+20");
  }

  TEST_CASE("a chart places finite points and skips the rest") {
    // Both axes span 0 to 10, over x from 52 to 400 and y from 208 up to 10.
    const std::string html = chart_html({"", {{"", {0, 2, 5, 10}, {0, NAN, 5, 10}}}});
    CHECK(occurrences(html, "<polyline points='52.0,208.0 226.0,109.0 400.0,10.0 '/>") == 1);
    CHECK(occurrences(html, "<polygon") == 0);
    CHECK(occurrences(chart_html({"", {{"", {0, 10}, {1, 9}, {0, 5}, {5, 10}}}}),
                      "<polygon points='400.0,109.0 52.0,208.0 52.0,109.0 400.0,10.0 '/>") == 1);
    CHECK(occurrences(chart_html({"", {{"", {0}, {INFINITY}}}}), "No data") == 1);
    CHECK_THROWS_AS(chart_html({"", {{"", {0, 1}, {0}}}}), Error);
  }

  TEST_CASE("a long curve is thinned to its local means") {
    Curve curve;
    for (int index = 0; index < 80'000; ++index) {
      curve.x.push_back(index);
      curve.y.push_back((index < 40'000 ? 0 : 10) + (index % 2 ? 100 : -100));
    }
    const std::string html = chart_html({"", {curve}});
    CHECK(occurrences(html, ",208.0 ") == 200);
    CHECK(occurrences(html, ",10.0 ") == 200);
  }

  TEST_CASE("an animation splits long panels into sheets and checks their shapes") {
    CHECK(occurrences(animation_html({"", {{{"", black_frames(256)}}}}), "<img") == 1);
    CHECK(occurrences(animation_html({"", {{{"", black_frames(257)}}}}), "<img") == 2);
    CHECK_THROWS_WITH(animation_html({"", {{{"truth", black_frames(2)}}, {{"mask", black_frames(3)}}}}),
                      "the panel 'mask' has 3 frames, but those before it have 2");
    CHECK_THROWS_AS(animation_html({"", {{{"", Array(DType::f32, {1, 2, 2, 3})}}}}), Error);
  }
}

}  // namespace bricks
