#include "tensor/io/cache.h"

#include <future>

#include "tensor/io/files.h"
#include "tests/support.h"

namespace bricks {

TEST_SUITE_BEGIN("tensor");

TEST_CASE("the kernel cache keeps the first value of a key, whoever else writes") {
  const TemporaryFolder folder;
  const Cache cache(folder / "new/folder");
  CHECK(!cache.find("key"));
  std::vector<std::future<std::optional<std::string>>> writers(8);
  for (size_t i = 0; i < writers.size(); ++i)
    writers[i] = std::async(std::launch::async, [&, i] { return cache.insert("key", std::to_string(i)); });
  const std::string first = cache.insert("key", "mine").value();
  for (auto& writer : writers) CHECK(writer.get().value() == first);
  CHECK(!cache.find("another key"));
  CHECK(std::distance(std::filesystem::directory_iterator(folder / "new/folder"), {}) == 1);
}

TEST_CASE("a damaged entry of the kernel cache is missing, and is replaced") {
  const TemporaryFolder folder;
  const Cache cache(folder.path());
  cache.insert("key", std::string(100, 'x'));
  std::filesystem::resize_file(folder / digest("key"), 60);
  CHECK(!cache.find("key"));
  CHECK(cache.insert("key", "fresh").value() == "fresh");
}

TEST_CASE("a kernel cache that cannot be written holds nothing") {
  const TemporaryFolder folder;
  append_to_file(folder / "file", "in the way");
  CHECK(!Cache(folder / "file/cache").insert("key", "value"));
}

TEST_SUITE_END();

}  // namespace bricks
