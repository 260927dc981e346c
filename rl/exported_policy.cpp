// A policy file is a SavedGraph from "image", "state", "is_first", "seed" and "memory/..." to "action" and the next
// "memory/...". Its arrays are the graph's, and the memory to start from.
#include "rl/exported_policy.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "rl/agent.h"
#include "tensor/io/files.h"
#include "tensor/node.h"
#include "tensor/ops.h"
#include "tensor/saved_graph.h"

namespace bricks {
namespace {

const std::string kFormatKey = "policy_format", kFormat = "1", kChecksumKey = "checksum", kMemory = "memory/";

// Of every name, text and number but the checksum itself.
std::string checksum(const Safetensors& content) {
  uint64_t sum = 0;
  const auto add = [&](std::string_view bytes) {
    sum = RandomStream{sum ^ bytes.size()}.bits();
    for (size_t start = 0; start < bytes.size(); start += sizeof sum) {
      uint64_t word = 0;
      std::memcpy(&word, &bytes[start], std::min(sizeof word, bytes.size() - start));
      sum = RandomStream{sum ^ word}.bits();
    }
  };
  for (const auto& [key, text] : content.metadata) {
    if (key != kChecksumKey) add(key + "=" + text);
  }
  for (const auto& [name, array] : content.arrays) {
    add(name);
    add(as_text(array.bytes()));
  }
  return fmt::format("{:016x}", sum);
}

void expect_policy(Safetensors& content) {
  if (!content.metadata.contains(kFormatKey)) throw InputError("it holds something else");
  if (content.metadata[kFormatKey] != kFormat) {
    throw InputError(fmt::format("it has format {}, and this build reads {}", content.metadata[kFormatKey], kFormat));
  }
  if (content.metadata[kChecksumKey] != checksum(content)) throw InputError("it is damaged, for its checksum is wrong");
}

// Adds the next value of each part of the memory that `results` read, until they read no more.
void add_needed_memory(const NamedTensors& memory, const NamedTensors& next, NamedTensors& results) {
  for (size_t known = 0; known != results.size();) {
    known = results.size();
    Tensors roots;
    for (const auto& [name, result] : results) roots.push_back(result);
    for (const Tensor& node : topological_order(roots)) {
      for (const auto& [name, part] : memory) {
        if (part.node() == node.node()) results.try_emplace(kMemory + name, cast(next.at(name), DType::f32));
      }
    }
  }
}

bool is_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace

Safetensors export_policy(const Agent& agent, const EnvironmentSpec& spec, int64_t seed,
                          const std::map<std::string, std::string>& notes) {
  NamedTensors sources{{"image", placeholder(DType::u8, {1, spec.frame_size, spec.frame_size, 3})},
                       {"state", placeholder(DType::f32, {1, spec.state_size})},
                       {"is_first", placeholder(DType::f32, {1})},
                       {"seed", placeholder(DType::i32, {})}};
  const NamedArrays first_memory = agent.initial_state(1);
  NamedTensors memory;
  for (const auto& [name, first] : first_memory) {
    sources[kMemory + name] = memory[name] = placeholder(DType::f32, first.shape());
  }
  for (const auto& [key, variable] : agent.variables()) sources.try_emplace(key, variable.value());

  const Observed observed = agent.replay_layout().observed;
  const Percept seen{.image = has_frames(observed) ? sources["image"] : Tensor(),
                     .state = has_state(observed) ? sources["state"] : Tensor()};
  const Decision decision = agent.act(memory, seen, sources["is_first"], RandomKey(sources["seed"]), Mode::evaluate);
  NamedTensors results{{"action", cast(decision.action, DType::f32)}};
  add_needed_memory(memory, decision.state, results);

  SavedGraph graph = save_graph(sources, results);
  Safetensors content{std::move(graph.arrays), notes};
  for (const auto& [name, first] : first_memory) {
    if (results.contains(kMemory + name)) content.arrays[kMemory + name] = first;
  }
  content.metadata[kFormatKey] = kFormat;
  content.metadata["graph"] = graph.nodes;
  content.metadata["seed"] = std::to_string(seed);
  content.metadata["spec"] = nlohmann::json{
      {"action_size", spec.action_size},
      {"discrete", spec.discrete},
      {"action_repeat", spec.action_repeat},
      {"episode_length",
       spec.episode_length}}.dump();
  content.metadata[kChecksumKey] = checksum(content);
  return content;
}

ExportedPolicy::ExportedPolicy(const std::filesystem::path& path, int threads) {
  Safetensors content = read_safetensors(path);
  try {
    load(std::move(content), threads);
  } catch (const std::exception& cause) {
    throw InputError(fmt::format("cannot use {} as a policy: {}. Write one with `bricks export DIR --policy FILE`.",
                                 path.string(), cause.what()));
  }
}

ExportedPolicy::ExportedPolicy(Safetensors content, int threads) { load(std::move(content), threads); }

void ExportedPolicy::load(Safetensors content, int threads) {
  expect_policy(content);
  const DeviceScope device(cpu_device(threads));
  const SavedGraph graph{content.metadata["graph"], std::move(content.arrays)};
  arguments_ = graph.examples();
  for (const auto& [name, array] : graph.arrays) {
    if (name.starts_with(kMemory)) arguments_[name] = first_memory_[name] = array;
  }
  arguments_.try_emplace("is_first", DType::f32, Shape{1});  // Not every agent reads these two.
  arguments_.try_emplace("seed", DType::i32, Shape{});
  act_ = compile(std::cref(graph), arguments_);

  const nlohmann::json spec = nlohmann::json::parse(content.metadata["spec"]);
  const auto width = [&](const char* key) { return arguments_.contains(key) ? arguments_[key].shape().at(1) : 0; };
  spec_ = {.frame_size = static_cast<int>(width("image")),
           .action_size = spec.at("action_size"),
           .state_size = static_cast<int>(width("state")),
           .episode_length = spec.at("episode_length"),
           .action_repeat = spec.at("action_repeat"),
           .discrete = spec.at("discrete")};
  seed_ = std::stoll(content.metadata["seed"]);
  reset();
}

void ExportedPolicy::reset() {
  for (const auto& [name, first] : first_memory_) arguments_.at(name) = first;
  arguments_.at("is_first").as<float>()[0] = 1;
  noise_ = Draws(seed_, Stream::evaluation, 1);  // As in Evaluator::run.
}

std::vector<float> ExportedPolicy::act(const Sight& sight) {
  const auto give = [&](const char* key, auto values) {
    const auto argument = arguments_.find(key);
    if (argument == arguments_.end()) return;
    if (std::ssize(values) != argument->second.size()) {
      const Shape& shape = argument->second.shape();
      throw InputError(fmt::format("the policy needs {} numbers as its {} {}, and was given {}", element_count(shape),
                                   key, to_string(Shape(shape.begin() + 1, shape.end())), values.size()));
    }
    argument->second.assign(std::as_bytes(values));
  };
  give("image", sight.frame);
  give("state", sight.state);
  if (spec_.state_size > 0 && !is_finite(sight.state)) throw InputError("the state holds a NaN or an infinity");

  arguments_.at("seed").as<int32_t>()[0] = noise_.seed();
  const std::scoped_lock lock(*act_mutex_);
  act_.run(arguments_);
  for (const auto& [name, first] : first_memory_) arguments_.at(name) = act_.result(name);
  arguments_.at("is_first").as<float>()[0] = 0;
  std::vector<float> action = act_.result("action").floats();
  if (!is_finite(action)) throw Error("the policy's action is not finite; its weights or its input are out of range");
  return action;
}

}  // namespace bricks
