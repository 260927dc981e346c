#include "pretrained/hub.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tensor/io/files.h"
#include "tensor/io/safetensors.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

constexpr int kNoCurl = -1;

using OpenFile = std::unique_ptr<FILE, int (*)(FILE*)>;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

fs::path cache_folder() {
  for (const auto& [name, below] : {std::pair{"HF_HUB_CACHE", ""},
                                    {"HF_HOME", "hub"},
                                    {"XDG_CACHE_HOME", "huggingface/hub"},
                                    {"HOME", ".cache/huggingface/hub"}}) {
    if (const fs::path folder = variable(name); !folder.empty()) return folder / below;
  }
  throw InputError("there is no folder for downloaded models. Set HF_HOME.");
}

// "name" or "owner/name". Such text is safe in a path and in an address.
bool is_model_name(const std::string& text) {
  const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) || std::strchr("-_./", letter); };
  return !text.empty() && text.size() <= 200 && std::ranges::all_of(text, is_allowed) &&
         std::ranges::count(text, '/') <= 1 && std::isalnum(text.front()) && text.back() != '/' &&
         text.find("..") == std::string::npos;
}

bool is_commit(const std::string& text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// What follows `name` on the last line that starts with it, in any case.
std::string field(const std::string& lines, const std::string& name) {
  std::istringstream stream(lines);
  std::string value;
  for (std::string line; std::getline(stream, line);) {
    if (lower_case(line).starts_with(name)) value = line.substr(name.size(), line.find('\r') - name.size());
  }
  return value;
}

// Runs curl, whose standard error is ours. Gives its exit status and its output.
std::pair<int, std::string> run_curl(std::vector<std::string> words) {
  words.insert(words.begin(), "curl");
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const OpenFile output(std::tmpfile(), std::fclose);
  if (!output) fail_to_write(fs::temp_directory_path());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, "curl", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return {kNoCurl, ""};
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return {status, read_file(fmt::format("/proc/self/fd/{}", fileno(output.get())))};
}

// A server that names no length can stop early, and a proxy can answer with a page of its own, with no error from curl.
void expect_whole(const fs::path& download, const std::string& file, const std::string& model) {
  try {
    if (file.ends_with(".safetensors")) read_safetensors(download);
    if (file.ends_with(".json") && !nlohmann::json::accept(read_file(download))) throw InputError("it is not JSON");
  } catch (const InputError& error) {
    throw Error(
        fmt::format("{} of {} arrived cut off or unreadable ({}). Check the network and HF_ENDPOINT, and run again.",
                    file, model, error.what()));
  }
}

// One model's folder in the cache: refs/main names a commit, and snapshots/COMMIT holds its files.
class CachedModel {
 public:
  explicit CachedModel(std::string name) : name_(std::move(name)) {
    std::string flat = name_;
    if (const size_t slash = flat.find('/'); slash != std::string::npos) flat.replace(slash, 1, "--");
    folder_ = cache_folder() / ("models--" + flat);
  }

  fs::path path(const std::string& file) const { return folder_ / "snapshots" / revision() / file; }

  void download(const std::string& file) const {
    if (const std::string offline = lower_case(variable("HF_HUB_OFFLINE"));
        offline == "1" || offline == "true" || offline == "yes" || offline == "on") {
      throw InputError(fmt::format("{} is missing and HF_HUB_OFFLINE is set. Unset it, or give the model's folder.",
                                   path(file).string()));
    }
    // Processes that start together, as in a sweep, wait for the first. curl inherits the lock, in case it outlives us.
    const fs::path locks = folder_.parent_path() / ".locks";
    std::error_code error;
    fs::create_directories(locks, error);
    const fs::path partial = locks / (folder_.filename().string() + ".partial");
    const OpenFile lock(std::fopen((partial.string() + ".lock").c_str(), "w"), std::fclose);
    if (!lock)
      throw Error(fmt::format("cannot write in {}. Set HF_HOME to a folder that you can write in.", locks.string()));
    flock(fileno(lock.get()), LOCK_EX);
    if (fs::exists(path(file))) return;

    try {
      const std::string commit = fetch(file, partial);
      expect_whole(partial, file, name_);
      if (revision() == "main" && is_commit(commit)) {
        fs::create_directories(folder_ / "refs");
        write_atomically(folder_ / "refs/main", commit);
      }
      force_to_disk(partial);
      fs::create_directories(path(file).parent_path());
      fs::rename(partial, path(file));
    } catch (...) {
      fs::remove(partial, error);
      throw;
    }
  }

 private:
  // The first download fixes the commit, so that all files belong together. Plain file servers name none.
  std::string revision() const {
    const std::string commit = fs::exists(folder_ / "refs/main") ? read_file(folder_ / "refs/main").substr(0, 40) : "";
    return is_commit(commit) ? commit : "main";
  }

  // Gives the commit that the server names.
  std::string fetch(const std::string& file, const fs::path& destination) const {
    std::string endpoint = variable("HF_ENDPOINT");
    while (endpoint.ends_with('/')) endpoint.pop_back();
    const std::string address = fmt::format(
        "{}/{}/resolve/{}/{}", endpoint.empty() ? "https://huggingface.co" : endpoint, name_, revision(), file);
    fmt::print(stderr, "Downloading {} of {}\n", file, name_);
    const bool shows_bar = isatty(STDERR_FILENO) && file.ends_with(".safetensors");
    const auto [status, output] =
        run_curl({shows_bar ? "--progress-bar" : "--silent", "--fail", "--location", "--globoff", "--connect-timeout",
                  "30", "--speed-time", "300", "--dump-header", "-", "--write-out",
                  "\nstatus: %{http_code}\nreason: %{errormsg}\n", "--output", destination.string(), "--url", address});
    if (status == 0) return field(output, "x-repo-commit: ");
    if (status == kNoCurl)
      throw Error(fmt::format("cannot download {}. Install curl, or give the model's folder.", address));

    // The hub answers 401 for a model that does not exist, as for a private one.
    if (const std::string code = field(output, "status: "); code == "401" || code == "403" || code == "404") {
      throw InputError(fmt::format(
          "{} is not a folder here, and {} does not exist or is private (HTTP {}). Check the name, or give a folder "
          "that holds the model with its {}.",
          name_, address, code, file));
    }
    throw Error(
        fmt::format("cannot download {}: {}. Check the network and HF_ENDPOINT and run again, or fetch the model "
                    "elsewhere and give "
                    "its folder.",
                    address, field(output, "reason: ")));
  }

  std::string name_;
  fs::path folder_;
};

}  // namespace

fs::path model_file(const std::string& model, const std::string& file) {
  if (std::error_code error; fs::is_directory(model, error)) {
    if (fs::path path = fs::path(model) / file; fs::exists(path)) return path;
    throw InputError(fmt::format("the model folder {} has no {}. Copy that file from the model's page.", model, file));
  }
  if (!is_model_name(model)) {
    throw InputError(fmt::format(
        "\"{}\" is neither a folder nor a model's name, such as microsoft/xclip-base-patch32. Check the path.", model));
  }
  const CachedModel cached(model);
  if (!fs::exists(cached.path(file))) cached.download(file);
  return cached.path(file);
}

}  // namespace bricks
