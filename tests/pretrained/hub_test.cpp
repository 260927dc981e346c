#include "pretrained/hub.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <future>
#include <optional>

#include "tensor/io/files.h"
#include "tests/support.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;
using doctest::Contains;

constexpr const char* kCommit = "0123456789abcdef0123456789abcdef01234567";

std::string reply(const std::string& status, const std::string& body, const std::string& headers = "") {
  return fmt::format("HTTP/1.1 {}\r\nConnection: close\r\n{}Content-Length: {}\r\n\r\n{}", status, headers, body.size(),
                     body);
}

// A hub on a loopback port of its own, with an empty cache. It refuses connections until it is told to answer.
class MockHub {
 public:
  MockHub() {
    sockaddr_in address = {.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t length = sizeof address;
    REQUIRE(bind(socket_, reinterpret_cast<sockaddr*>(&address), length) == 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &length);
    set("HF_ENDPOINT", fmt::format("http://127.0.0.1:{}/", ntohs(address.sin_port)));
    set("HF_HOME", home.path());
    set("HF_HUB_CACHE", "");
    set("HF_HUB_OFFLINE", "");
    set("no_proxy", "*");
  }
  MockHub(const MockHub&) = delete;
  MockHub& operator=(const MockHub&) = delete;
  ~MockHub() {
    shutdown(socket_, SHUT_RDWR);
    if (served_.valid()) served_.wait();
    close(socket_);
    for (const auto& [name, value] : outer_) value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  void set(const std::string& name, const std::string& value) {
    const char* outer = std::getenv(name.c_str());
    outer_.emplace(name, outer ? std::optional<std::string>(outer) : std::nullopt);
    setenv(name.c_str(), value.c_str(), 1);
  }

  void answer(const std::vector<std::string>& replies) {
    listen(socket_, 4);
    served_ = std::async(std::launch::async, [this, replies] {
      std::vector<std::string> asked;
      for (const std::string& text : replies) {
        const int connection = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
        std::array<char, 4096> request{};
        if (read(connection, request.data(), request.size() - 1) > 0)
          send(connection, text.data(), text.size(), MSG_NOSIGNAL);
        asked.emplace_back(request.data(), std::strcspn(request.data(), "\r"));
        close(connection);
      }
      return asked;
    });
  }
  std::vector<std::string> requests() { return served_.get(); }

  // Locks are empty.
  int64_t cached_bytes() const {
    uintmax_t bytes = 0;
    for (const auto& entry : fs::recursive_directory_iterator(home.path()))
      bytes += entry.is_regular_file() ? entry.file_size() : 0;
    return static_cast<int64_t>(bytes);
  }

  TemporaryFolder home;

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::map<std::string, std::optional<std::string>> outer_;
  std::future<std::vector<std::string>> served_;
};

TEST_CASE_FIXTURE(MockHub, "a model's files are downloaded once, from one commit, into Hugging Face's layout") {
  const std::string weights = read_file(test_data("pretrained/bert/model.safetensors"));
  answer({reply("302 Found", "", fmt::format("X-Repo-Commit: {}\r\nLocation: /elsewhere\r\n", kCommit)),
          reply("200 OK", "{}"), reply("200 OK", weights)});
  const fs::path folder = home / "hub/models--owner--model";
  CHECK(model_file("owner/model", "config.json") == folder / "snapshots" / kCommit / "config.json");
  CHECK(read_file(model_file("owner/model", "model.safetensors")) == weights);
  CHECK(read_file(folder / "refs/main") == kCommit);
  CHECK(requests() ==
        std::vector<std::string>{"GET /owner/model/resolve/main/config.json HTTP/1.1", "GET /elsewhere HTTP/1.1",
                                 fmt::format("GET /owner/model/resolve/{}/model.safetensors HTTP/1.1", kCommit)});

  set("HF_HUB_OFFLINE", "1");
  CHECK(read_file(model_file("owner/model", "config.json")) == "{}");
  CHECK_THROWS_WITH_AS(model_file("owner/model", "tokenizer.json"),
                       Contains("tokenizer.json is missing and HF_HUB_OFFLINE"), InputError);
}

TEST_CASE_FIXTURE(MockHub, "a download that fails names the file, keeps nothing, and can be tried again") {
  const std::string weights = read_file(test_data("pretrained/bert/model.safetensors")),
                    whole = reply("200 OK", weights);
  const auto download = [] { return model_file("owner/model", "model.safetensors"); };
  CHECK_THROWS_WITH_AS(download(), Contains("model.safetensors: Failed to connect"), Error);

  const std::vector<std::pair<std::string, std::string>> failures = {
      {reply("404 Not Found", "no"), "model.safetensors does not exist or is private (HTTP 404). Check the name"},
      {reply("401 Unauthorized", "no"), "model.safetensors does not exist or is private (HTTP 401)"},
      {reply("503 Unavailable", "no"), "503. Check the network"},
      {whole.substr(0, whole.size() / 2), "Check the network and HF_ENDPOINT and run again"},
      {"HTTP/1.0 200 OK\r\n\r\n" + weights.substr(0, weights.size() - 1),
       "model.safetensors of owner/model arrived cut off"},
      {reply("200 OK", "<html>Please sign in</html>"), "model.safetensors of owner/model arrived cut off"}};
  for (const auto& failure : failures) {
    answer({failure.first});
    CHECK_THROWS_WITH_AS(download(), Contains(failure.second.c_str()), Error);
    CHECK(cached_bytes() == 0);
  }
  answer({whole});
  CHECK(read_file(download()) == weights);
}

TEST_CASE_FIXTURE(MockHub, "callers that start together download once") {
  answer({reply("200 OK", "{}")});
  auto other = std::async(std::launch::async, [] { return model_file("model", "config.json"); });
  const fs::path ours = model_file("model", "config.json");
  CHECK(other.get() == ours);
  CHECK(cached_bytes() == 2);
}

TEST_CASE_FIXTURE(MockHub, "a missing folder, file or curl is named") {
  for (const char* name : {"", "./models/gone", "../up", "a/b/c", "a/..", "two words", "-o"}) {
    CHECK_THROWS_WITH_AS(model_file(name, "config.json"), Contains("is neither a folder nor a model's name"),
                         InputError);
  }
  CHECK_THROWS_WITH_AS(model_file(home.path(), "config.json"), Contains("has no config.json"), InputError);
  set("PATH", home.path());
  CHECK_THROWS_WITH_AS(model_file("owner/model", "config.json"), Contains("Install curl"), Error);
}

}  // namespace
}  // namespace bricks
