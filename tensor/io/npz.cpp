#include "tensor/io/npz.h"

#include <fmt/core.h>
#include <zip.h>

#include <array>
#include <cmath>
#include <deque>
#include <memory>

#include "tensor/io/files.h"
#include "tensor/io/machine.h"
#include "tensor/io/npy.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuffix = ".npy";
constexpr int kQuickestLevel = 1;
constexpr size_t kHeaderBytes = 10'000;     // NumPy itself reads no longer header.
constexpr time_t kFixedDate = 946'728'000;  // Noon on 1 January 2000: equal arrays give equal files.
constexpr double kFewBytes = 1e6;           // Unpacking fewer is hardly slower than asking how much memory is free.
constexpr size_t kCopies = 4;               // Room for unpacking, converting and reordering an array.

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// Null on failure, with the reason in `problem`.
Archive open_archive(const fs::path& path, int flags, std::string& problem) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  problem = zip_error_strerror(&error);
  zip_error_fini(&error);
  return archive;
}

// The library reads `content` when the archive is closed.
bool add_member(zip_t* archive, const std::string& name, const std::string& content) {
  zip_source_t* source = zip_source_buffer(archive, content.data(), content.size(), /*freep=*/0);
  const int64_t index = zip_file_add(archive, (name + std::string(kSuffix)).c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_DEFLATE, kQuickestLevel) == 0 &&
         zip_file_set_mtime(archive, index, kFixedDate, 0) == 0;
}

// Stops once it has `enough` bytes, for which there must be room.
std::string member_content(zip_t* archive, int64_t index, size_t enough) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!file) throw InputError(zip_strerror(archive));
  std::string content;
  content.reserve(enough);  // Takes no pages until the data arrive, so a size that is only claimed costs nothing.
  std::array<char, 1 << 16> block{};
  int64_t count = 0;
  while (content.size() < enough && (count = zip_fread(file.get(), block.data(), block.size())) > 0) {
    content.append(block.data(), count);
  }
  if (count < 0) throw InputError(fmt::format("its data is damaged ({})", zip_file_strerror(file.get())));
  return content;
}

// The arrays of an archive, of which only the headers are read at first.
class Reader {
 public:
  Reader(fs::path path, const std::set<std::string>& only) : path_(std::move(path)) {
    std::string problem;
    archive_ = open_archive(path_, ZIP_RDONLY, problem);
    if (!archive_) refuse(problem);
    const int64_t count = zip_get_num_entries(archive_.get(), 0);
    if (count <= 0) refuse("it holds no arrays");
    for (int64_t index = 0; index < count; ++index) {
      zip_stat_t entry;
      if (zip_stat_index(archive_.get(), index, 0, &entry) != 0) refuse(zip_strerror(archive_.get()));
      std::string name = entry.name;
      if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
      if (only.empty() || only.contains(name)) members_[name] = {index, entry.size};
    }
  }

  std::map<std::string, Shape> shapes() const {
    return each<Shape>([&](const Member& member) {
      return parse_npy_shape(member_content(archive_.get(), member.index, kHeaderBytes), member.bytes);
    });
  }

  NamedArrays arrays() const {
    shapes();  // So that nothing is unpacked whose length contradicts its header.
    double bytes = 0;
    for (const auto& [name, member] : members_) bytes += static_cast<double>(member.bytes);
    const double room = bytes > kFewBytes ? static_cast<double>(available_memory()) : INFINITY;
    if (kCopies * bytes > room) {
      refuse(fmt::format("it unpacks to {:.2f} GB, more than a quarter of the {:.2f} GB of free memory; split it",
                         bytes / 1e9, room / 1e9));
    }
    // Asking for a byte too many reaches the end, where the library compares the checksum.
    return each<Array>([&](const Member& member) {
      return parse_npy(member_content(archive_.get(), member.index, member.bytes + 1));
    });
  }

 private:
  struct Member {
    int64_t index;
    size_t bytes;  // Unpacked, as the archive claims.
  };

  template <class Value, class Read>
  std::map<std::string, Value> each(const Read& read) const {
    std::map<std::string, Value> values;
    for (const auto& [name, member] : members_) {
      try {
        values[name] = read(member);
      } catch (const InputError& error) {
        refuse(fmt::format("array '{}': {}", name, error.what()));
      }
    }
    return values;
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    throw InputError(fmt::format("cannot read {} as npz: {}", path_.string(), reason));
  }

  fs::path path_;
  Archive archive_{nullptr, zip_discard};
  std::map<std::string, Member> members_;
};

}  // namespace

void write_npz(const fs::path& path, const NamedArrays& arrays) {
  const auto failure = [&](const std::string& reason) {
    return Error(fmt::format("cannot write {}: {}", path.string(), reason));
  };
  if (arrays.empty()) throw failure("an npz needs at least one array");
  replace_atomically(path, [&](const fs::path& temporary) {
    std::deque<std::string> members;
    std::string problem;
    Archive archive = open_archive(temporary, ZIP_CREATE | ZIP_TRUNCATE, problem);
    if (!archive) throw failure(problem);
    for (const auto& [name, array] : arrays) {
      if (!add_member(archive.get(), name, members.emplace_back(encode_npy(array))))
        throw failure(zip_strerror(archive.get()));
    }
    if (zip_close(archive.get()) != 0) throw failure(zip_strerror(archive.get()));
    std::ignore = archive.release();  // Closing has freed it.
  });
}

NamedArrays read_npz(const fs::path& path, const std::set<std::string>& only) { return Reader(path, only).arrays(); }

std::map<std::string, Shape> read_npz_shapes(const fs::path& path, const std::set<std::string>& only) {
  return Reader(path, only).shapes();
}

}  // namespace bricks
