#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tensor/io/files.h"
#include "tensor/io/machine.h"
#include "tensor/io/npy.h"
#include "tensor/io/npz.h"
#include "tensor/io/safetensors.h"
#include "tests/support.h"

namespace bricks {
namespace {

using namespace std::string_literals;

NamedArrays every_type() {
  const Array values(std::vector<float>{0, 1, 2, 100, 0, 5}, {2, 3});
  NamedArrays arrays = {{"world/scalar", Array(std::vector<double>{0.1}, {})}, {"empty", Array(DType::i32, {0, 4})}};
  for (const DType dtype : {DType::f32, DType::bf16, DType::u8, DType::i32, DType::f64, DType::i64, DType::boolean}) {
    arrays[to_string(dtype)] = values.converted(dtype);
  }
  return arrays;
}

std::string safetensors_file(const std::string& header, const std::string& data) {
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + data;
}

std::string npy_file(const char* type, const char* fortran, const char* shape, const std::string& data) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type, fortran, shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

}  // namespace

TEST_SUITE("tensor") {
  TEST_CASE("safetensors keeps every type and the metadata") {
    const TemporaryFolder folder;
    const std::map<std::string, std::string> metadata = {{"note", "a \"quoted\"\nline"}};
    write_safetensors(folder / "file", every_type(), metadata);
    const Safetensors read = read_safetensors(folder / "file");
    CHECK(read.arrays == every_type());
    CHECK(read.metadata == metadata);
  }

  TEST_CASE("safetensors has the published layout") {
    const TemporaryFolder folder;
    write_safetensors(folder / "file", {{"a", Array(std::vector<float>{1}, {1})}});
    CHECK(read_file(folder / "file") ==
          safetensors_file(R"({"a":{"data_offsets":[0,4],"dtype":"F32","shape":[1]}}  )", "\0\0\x80\x3f"s));
  }

  TEST_CASE("safetensors refuses a header that does not describe its data") {
    const TemporaryFolder folder;
    for (
        const auto& [header, reason] : std::map<std::string, std::string>{
            {"[1]", "not a JSON object"},
            {R"({"a":{"dtype":"U8","shape":[4]}})", "data_offsets"},
            {R"({"a":{"dtype":"F8_E5M2","shape":[4],"data_offsets":[0,4]}})", "F8_E5M2 is not supported"},
            {R"({"a":{"dtype":"U8","shape":[4.5],"data_offsets":[0,4]}})", "no whole number"},
            {R"({"a":{"dtype":"U8","shape":[4],"data_offsets":[0,4]},"b":{"dtype":"U8","shape":[4],"data_offsets":[0,4]}})",
             "overlap"},
            {R"({"a":{"dtype":"U8","shape":[8],"data_offsets":[0,8]}})", "ends before"},
            {R"({"a":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}})", "unused"},
            {R"({"a":{"dtype":"U8","shape":[-4],"data_offsets":[0,4]}})", "not a possible shape"},
            {R"({"a":{"dtype":"F32","shape":[4611686018427387905],"data_offsets":[0,4]}})", "4 bytes cannot be"}}) {
      write_atomically(folder / "bad", safetensors_file(header, "1234"));
      const std::string message = input_error_of([&] { read_safetensors(folder / "bad"); });
      INFO(message);
      CHECK(message.find(reason) != std::string::npos);
    }
  }

  TEST_CASE("npz keeps every type, widens bf16 and compresses") {
    const TemporaryFolder folder;
    NamedArrays arrays = every_type();
    arrays["image"] = Array(DType::u8, {100, 64, 64, 3});
    arrays["image"].as<uint8_t>().back() = 7;
    write_npz(folder / "file.npz", arrays);
    arrays["bf16"] = arrays["f32"];
    CHECK(read_npz(folder / "file.npz") == arrays);
    CHECK(std::filesystem::file_size(folder / "file.npz") < 20'000);
  }

  TEST_CASE("npz reads the 64-bit sizes that NumPy writes for large arrays") {
    // numpy.savez_compressed(a=numpy.uint8([1, 2, 3])) with zipfile.ZIP64_LIMIT lowered to 0.
    const TemporaryFolder folder;
    write_atomically(folder / "file.npz",
                     "PK\3\4\55\0\0\0\10\0\0\0\41\0\52\343\216\261\377\377\377\377\377\377\377\377\5\0\24\0"
                     "a\56npy\1\0\20\0\203\0\0\0\0\0\0\0G\0\0\0\0\0\0\0\233\354\27\352\33"
                     "\20\311\310P\306P\255\236\222Z\234\134\244n\245\240\136Sj\250\256\243\240\236\226\137TR\224\230"
                     "\27\237\137\224\222\12\22wK\314\51N\5\212\27g\44\26\244\2\371\32\306\72\232\72\12\265\12\24"
                     "\0\56F\46f\0PK\1\2\55\3\55\0\0\0\10\0\0\0\41\0\52\343\216\261\377\377\377\377"
                     "\377\377\377\377\5\0\24\0\0\0\0\0\0\0\0\0\200\1\0\0\0\0a\56npy\1\0\20"
                     "\0\203\0\0\0\0\0\0\0G\0\0\0\0\0\0\0PK\6\6\54\0\0\0\0\0\0\0\55"
                     "\0\55\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0G\0\0"
                     "\0\0\0\0\0\176\0\0\0\0\0\0\0PK\6\7\0\0\0\0\305\0\0\0\0\0\0\0\1"
                     "\0\0\0PK\5\6\0\0\0\0\1\0\1\0G\0\0\0\176\0\0\0\0\0"s);
    CHECK(read_npz(folder / "file.npz") == NamedArrays{{"a", Array(std::vector<uint8_t>{1, 2, 3}, {3})}});
  }

  TEST_CASE("npy headers are aligned, and Fortran order is undone") {
    CHECK(encode_npy(Array(DType::f32, {3})).size() == 128 + 12);
    // The element at [i, j, k] is stored at i + 2 j + 6 k.
    CHECK(parse_npy(npy_file("|u1", "True", "(2, 3, 2)", "\0\1\2\3\4\5\6\7\10\11\12\13"s)) ==
          Array(std::vector<uint8_t>{0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}, {2, 3, 2}));
    CHECK(parse_npy(npy_file("<i4", "False", "(1,)", "\2\1\0\0"s)) == Array(std::vector<int32_t>{258}, {1}));
  }

  TEST_CASE("big-endian numbers, half precision and any true byte are converted") {
    CHECK(parse_npy(npy_file(">f4", "False", "(2,)", "\x3f\x80\0\0\xc0\x20\0\0"s)).floats() == std::vector{1.f, -2.5f});
    CHECK(parse_npy(npy_file(">i2", "True", "(2, 2)", "\1\2\0\3\xff\xfe\0\4"s)) ==
          Array(std::vector<int32_t>{258, -2, 3, 4}, {2, 2}));
    CHECK(as_text(parse_npy(npy_file("|b1", "False", "(2,)", "\xff\0"s)).bytes()) == "\1\0"s);
    const TemporaryFolder folder;
    write_atomically(folder / "half",
                     safetensors_file(R"({"a":{"dtype":"F16","shape":[2],"data_offsets":[0,4]}})", "\0\x3c\0\xc1"s));
    CHECK(read_safetensors(folder / "half").arrays.at("a") == Array(std::vector{1.f, -2.5f}, {2}));
  }

  TEST_CASE("a file that is too large for the memory is refused before it is read") {
    const TemporaryFolder folder;
    const auto refusal_of_sparse = [&](const std::string& start, uint64_t more) {
      write_atomically(folder / "large", start);
      std::filesystem::resize_file(folder / "large", start.size() + more);
      return input_error_of([&] { read_safetensors(folder / "large"); });
    };
    const uint64_t bytes = 2 * available_memory();
    const std::string header = fmt::format(R"({{"a":{{"dtype":"U8","shape":[{0}],"data_offsets":[0,{0}]}}}})", bytes);
    CHECK(refusal_of_sparse(safetensors_file(header, ""), bytes).ends_with("GB are free"));
    CHECK(refusal_of_sparse("\0\0\0\0\1\0\0\0"s, 5'000'000'000).find("over 16 MiB") != std::string::npos);
    CHECK(input_error_of([&] { read_file(folder / "large", 1000); }).find("at most 1000 bytes") != std::string::npos);
    CHECK(input_error_of([&] { read_safetensors(folder.path()); }).ends_with("Is a directory"));
    CHECK(input_error_of([&] { read_safetensors(folder / "absent"); }).ends_with("No such file or directory"));

    // 20 MB of zeros pack to almost nothing. A quarter of the memory that is left to the process is 15 MB.
    write_npz(folder / "zeros.npz", {{"a", Array(DType::u8, {20'000'000})}});
    rlimit before{};
    REQUIRE(getrlimit(RLIMIT_AS, &before) == 0);
    const rlimit capped{std::stoul(read_file("/proc/self/statm")) * getpagesize() + 60'000'000, before.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &capped) == 0);
    const std::string message = input_error_of([&] { read_npz(folder / "zeros.npz"); });
    REQUIRE(setrlimit(RLIMIT_AS, &before) == 0);
    CHECK(message.find("unpacks to 0.02 GB") != std::string::npos);
  }

  TEST_CASE("npy refuses other types and wrong shapes") {
    CHECK(
        input_error_of([] { parse_npy(npy_file("<c8", "False", "(1,)", "12345678")); }).starts_with("the type \"<c8"));
    CHECK(input_error_of([] { parse_npy(npy_file("|O", "False", "(1,)", "1234")); }).starts_with("the type \"|O"));
    CHECK(input_error_of([] { parse_npy(npy_file("<f4", "False", "(2,)", "1234")); }) ==
          "4 bytes cannot be [2] elements of 4 bytes");
    CHECK_THROWS_AS(parse_npy(npy_file("<f4", "False", "(x,)", "1234")), InputError);
    CHECK_THROWS_AS(parse_npy("\x93NUMPY\1"), InputError);
  }

  TEST_CASE("a file cut at any length is refused by name") {
    const TemporaryFolder folder;
    const NamedArrays arrays = {{"a", every_type()["f32"]}};
    write_npz(folder / "cut.npz", arrays);
    write_safetensors(folder / "cut.safetensors", arrays);
    const auto check_cuts = [](const std::filesystem::path& path, auto read) {
      for (size_t size = std::filesystem::file_size(path); size-- > 0;) {
        std::filesystem::resize_file(path, size);
        const std::string message = input_error_of([&] { read(path); });
        INFO(size, ": ", message);
        CHECK(message.starts_with("cannot read " + path.string()));
      }
    };
    check_cuts(folder / "cut.npz", [](const auto& path) { read_npz(path); });
    check_cuts(folder / "cut.safetensors", read_safetensors);
  }

  TEST_CASE("a changed byte in an npz never gives other numbers") {
    const TemporaryFolder folder;
    const Array array = every_type()["f32"];
    write_npz(folder / "good.npz", {{"a", array}});
    const std::string good = read_file(folder / "good.npz");
    for (size_t index = 0; index < good.size(); ++index) {
      std::string changed = good;
      changed[index] ^= 0x10;
      std::filesystem::remove(folder / "changed.npz");
      append_to_file(folder / "changed.npz", changed);
      NamedArrays read;
      const bool refused = !input_error_of([&] { read = read_npz(folder / "changed.npz"); }).empty();
      INFO(index);
      CHECK((refused || (read.size() == 1 && read.begin()->second == array)));
    }
  }
}

}  // namespace bricks
