#include "rl/feeder.h"

#include <numeric>

#include "tensor/io/files.h"

namespace bricks {
namespace {

constexpr double kMostBytesAhead = 256e6;  // Beyond the first file.

// One for each key of each row, so that it does not matter how the rows are divided among files.
std::vector<uint64_t> hashes_of(const Recording& recording) {
  const int64_t rows = recording.columns.at("reward").size();
  std::vector<uint64_t> hashes;
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto& [key, column] : recording.columns) {
      const size_t row_bytes = column.bytes().size() / rows;
      hashes.push_back(std::hash<std::string_view>()(as_text(column.bytes().subspan(row * row_bytes, row_bytes))));
    }
  }
  return hashes;
}

}  // namespace

Feeder::Feeder(Dataset& dataset, Replay& replay, Annotator annotate, const FeederConfig& config)
    : dataset_(dataset),
      replay_(replay),
      annotate_(std::move(annotate)),
      config_(config),
      most_file_rows_(dataset.rows_of(dataset.largest_file())) {
  keep_up(0);
  is_filled_ = true;
  if (!is_streaming()) return;
  for (size_t index = 0; index < dataset.files().size(); ++index) add_to_checksum(dataset.rows_of(index));
}

void Feeder::keep_up(int64_t updates) {
  const ReplayConfig& replay = replay_.config();
  const double replayed_rows = static_cast<double>(updates) * replay.batch * replay.length;
  const auto replaced_rows = static_cast<int64_t>(replayed_rows / config_.reuse);
  // After a leap, as on a resume, most files would be overwritten before anything had sampled them.
  while (has_upcoming(1) && rows_after_next() <= replaced_rows - most_file_rows_) skip_next();
  while (has_upcoming(1) && rows_after_next() <= replay.recorded + replaced_rows) take_next();
}

// Lists further rounds of the files as far as need be. A set that fits has only one, in its own order.
bool Feeder::has_upcoming(size_t count) {
  while (upcoming_.size() < count && (is_streaming() || rounds_ == 0)) {
    std::vector<size_t> order(dataset_.files().size());
    std::iota(order.begin(), order.end(), 0);
    Draws draws(config_.seed, Stream::streaming, rounds_++);
    for (int64_t last = std::ssize(order) - 1; is_streaming() && last > 0; --last) {
      std::swap(order[last], order[draws.below(last + 1)]);
    }
    upcoming_.insert(upcoming_.end(), order.begin(), order.end());
  }
  return upcoming_.size() >= count;
}

void Feeder::read_ahead() {
  const double file_bytes = replay_.config().row_bytes() * static_cast<double>(most_file_rows_);
  const auto most = static_cast<size_t>(std::min<double>(config_.threads, 1 + kMostBytesAhead / file_bytes));
  while (unpacking_.size() < most && has_upcoming(unpacking_.size() + 1)) {
    const auto unpack = [&dataset = dataset_, index = upcoming_[unpacking_.size()], hashes = !is_filled_] {
      Unpacked unpacked{.recording = dataset.read(index), .hashes = {}};
      if (hashes) unpacked.hashes = hashes_of(unpacked.recording);
      return unpacked;
    };
    unpacking_.push_back(std::async(std::launch::async, unpack));
  }
}

void Feeder::take_next() {
  read_ahead();
  const size_t index = upcoming_.front();
  const Unpacked unpacked = unpacking_.front().get();
  rows_passed_ = rows_after_next();
  upcoming_.pop_front();
  unpacking_.pop_front();
  read_ahead();

  replay_.add_recorded(unpacked.recording.columns, annotate_ ? annotate_(index) : NamedArrays());
  if (is_filled_) return;
  dataset_.tally(index, unpacked.recording);
  for (const uint64_t hash : unpacked.hashes) add_to_checksum(hash);
}

void Feeder::skip_next() {
  replay_.skip_recorded(dataset_.rows_of(upcoming_.front()));
  rows_passed_ = rows_after_next();
  upcoming_.pop_front();
  if (!unpacking_.empty()) unpacking_.pop_front();
}

void Feeder::add_to_checksum(uint64_t hash) { checksum_ = RandomStream{checksum_ ^ hash}.bits(); }

}  // namespace bricks
