// The format: the header's length in 8 bytes, a JSON header that gives each array's type, shape and byte range, then
// the arrays' bytes without gaps.
#include "tensor/io/safetensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "tensor/io/files.h"
#include "tensor/io/machine.h"
#include "tensor/io/npy.h"

namespace bricks {
namespace {

using Json = nlohmann::json;

constexpr const char* kMetadataKey = "__metadata__";
constexpr uint64_t kLongestHeader = 16 << 20;  // Enough for 100,000 arrays.
constexpr std::array<std::pair<DType, const char*>, 7> kTypeNames = {{
    {DType::f64, "F64"},  // Widest first: arrays are stored in this order, which keeps every one aligned.
    {DType::i64, "I64"},
    {DType::f32, "F32"},
    {DType::i32, "I32"},
    {DType::bf16, "BF16"},
    {DType::u8, "U8"},
    {DType::boolean, "BOOL"},
}};

DType parse_type(const std::string& text) {
  for (const auto& [dtype, name] : kTypeNames) {
    if (text == name) return dtype;
  }
  throw InputError(fmt::format("the type {} is not supported; convert such arrays to F32", text));
}

// What the header says of one array.
struct Entry {
  uint64_t begin, end;
  std::string name, type;
  Shape shape;

  auto operator<=>(const Entry&) const = default;
};

template <class Numbers>
Numbers whole_numbers(const Json& list) {
  if (!std::ranges::all_of(list, &Json::is_number_integer))
    throw InputError("its header has a size that is no whole number");
  return list.get<Numbers>();
}

// In the order of their bytes, which must be exactly the `length` that follow the header.
std::vector<Entry> checked_entries(const Json& header, uint64_t length) {
  std::vector<Entry> entries;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name == kMetadataKey) continue;
    const auto [begin, end] = whole_numbers<std::array<uint64_t, 2>>(entry.at("data_offsets"));
    if (begin > end || end > length) throw InputError(fmt::format("it ends before the end of '{}'", name));
    const Entry& added = entries.emplace_back(
        Entry{begin, end, name, entry.at("dtype").get<std::string>(), whole_numbers<Shape>(entry.at("shape"))});
    expect_length(end - begin, added.type == "F16" ? 2 : size_of(parse_type(added.type)), added.shape);
  }
  std::sort(entries.begin(), entries.end());
  uint64_t covered = 0;
  for (const Entry& entry : entries) {
    if (std::exchange(covered, entry.end) != entry.begin) throw InputError("its arrays overlap or leave bytes unused");
  }
  if (covered != length) throw InputError("it leaves bytes unused");
  return entries;
}

void fill(std::span<std::byte> bytes, std::istream& file) {
  if (!file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) throw InputError("it is cut short");
}

std::string next_bytes(std::istream& file, uint64_t count) {
  std::string bytes(count, '\0');
  fill(std::as_writable_bytes(std::span(bytes)), file);
  return bytes;
}

Array next_array(std::istream& file, const Entry& entry) {
  if (entry.type == "F16" || entry.type == "BOOL") {
    return parse_npy_elements(entry.type == "F16" ? "<f2" : "|b1", entry.shape,
                              next_bytes(file, entry.end - entry.begin));
  }
  Array array(parse_type(entry.type), entry.shape);
  fill(array.bytes(), file);
  return array;
}

// The whole header is checked before any array is made.
Safetensors parse(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (file.peek(); file.fail()) throw InputError(std::generic_category().message(errno));
  // The length of what was opened: a training run may replace the path at any moment.
  const auto length = static_cast<uint64_t>(std::streamoff(file.seekg(0, std::ios::end).tellg()));
  uint64_t header_size = 0;
  fill(std::as_writable_bytes(std::span(&header_size, 1)), file.seekg(0));
  const uint64_t rest = length - sizeof header_size;
  if (header_size > rest) throw InputError("it is cut short, or in another format");
  if (header_size > kLongestHeader) throw InputError("its header is over 16 MiB long, or it is in another format");
  const Json header = Json::parse(next_bytes(file, header_size), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) throw InputError("its header is not a JSON object");

  const std::vector<Entry> entries = checked_entries(header, rest - header_size);
  double bytes = 0;
  for (const Entry& entry : entries)
    bytes += static_cast<double>(entry.end - entry.begin) * (entry.type == "F16" ? 2 : 1);
  if (const auto room = static_cast<double>(available_memory()); bytes > room) {
    throw InputError(fmt::format("it needs {:.2f} GB of memory, and {:.2f} GB are free", bytes / 1e9, room / 1e9));
  }
  Safetensors result;
  if (const auto found = header.find(kMetadataKey); found != header.end() && !found->is_null())
    found->get_to(result.metadata);
  for (const Entry& entry : entries) result.arrays[entry.name] = next_array(file, entry);
  return result;
}

}  // namespace

void write_safetensors(const std::filesystem::path& path, const NamedArrays& arrays,
                       const std::map<std::string, std::string>& metadata) {
  if (arrays.contains(kMetadataKey)) throw Error(fmt::format("safetensors reserves the name {}", kMetadataKey));
  Json header = Json::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  std::vector<std::string_view> pieces(2);  // The header's length and the header come first.
  size_t offset = 0;
  for (const auto& [dtype, type_name] : kTypeNames) {
    for (const auto& [name, array] : arrays) {
      if (array.dtype() != dtype) continue;
      const size_t end = offset + array.bytes().size();
      header[name] = {{"dtype", type_name}, {"shape", array.shape()}, {"data_offsets", {offset, end}}};
      pieces.push_back(as_text(array.bytes()));
      offset = end;
    }
  }
  std::string text = header.dump();
  const uint64_t header_size = (text.size() + 7) / 8 * 8;
  text.resize(header_size, ' ');
  pieces[0] = as_text(std::as_bytes(std::span(&header_size, 1)));
  pieces[1] = text;
  write_atomically(path, pieces);
}

Safetensors read_safetensors(const std::filesystem::path& path) {
  const auto refusal = [&](const std::exception& cause) {
    return InputError(fmt::format("cannot read {} as safetensors: {}", path.string(), cause.what()));
  };
  try {
    return parse(path);
  } catch (const InputError& error) {
    throw refusal(error);
  } catch (const Json::exception& error) {
    throw refusal(error);
  }
}

}  // namespace bricks
