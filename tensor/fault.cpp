#include "tensor/fault.h"

#include <cmath>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "tensor/compile.h"
#include "tensor/ops.h"
#include "tensor/scan.h"
#include "tensor/trace.h"

namespace bricks {
namespace {

constexpr int64_t kNever = INT64_MAX;

// A table, which may fill the device, is judged by the rows that are taken from it.
bool reads_table(const Node& node) { return node.op == Op::take && node.inputs[0]->op == Op::buffer; }

// The operands that a NaN can come from.
Tensors operands_of(const Node& node) {
  if (reads_table(node)) return {};
  if (node.op == Op::stack) return {node.inputs[1]};
  if (node.op == Op::last) {
    const Tensors& loop = node.inputs[0]->inputs;
    return {loop[loop.size() / 2 + node.attribute(0)]};
  }
  return node.inputs;
}

// The same elements, without what only rearranges or marks them.
Tensor underlying(Tensor x) {
  const auto keeps_elements = [](Op op) {
    return op == Op::stop_gradient || op == Op::straight_through || (is_view(op) && op != Op::slice);
  };
  while (keeps_elements(x->op)) x = Tensor(x->inputs[0]);
  return x;
}

// A node's id, and 0 for its value, or 1 and 2 for what a `where` lets through of that operand.
using ProbeKey = std::pair<uint64_t, size_t>;

// The largest magnitude in a value, at each step of its scan if it has one. Infinity stands for NaN too.
class Probes {
 public:
  // Rebuilds the graph in the current trace. Each probe follows its node at once, so that the value can be freed.
  explicit Probes(const Tensors& nodes) {
    std::unordered_set<const Node*> tables;
    for (const Tensor& node : nodes) {
      if (reads_table(*node.node())) tables.insert(node->inputs[0].node());
    }
    for (const Tensor& node : nodes) {
      const Tensor x = rebuilt_[node.node()] = rebuild(node);
      if (underlying(node).node() == node.node() && !tables.contains(node.node())) add({node->id, 0}, x);
      if (x->op == Op::where) {
        add({node->id, 1}, where(x->inputs[0], x->inputs[1], 0.f));
        add({node->id, 2}, where(x->inputs[0], 0.f, x->inputs[2]));
      }
      if (x->op != Op::loop) continue;
      scans_.try_emplace(x->loop.get(), x);
      for (const auto& [key, value] : std::exchange(waiting_, {})) add(key, value);
    }
  }

  const std::map<ProbeKey, Tensor>& all() const { return probes_; }

 private:
  Tensor rebuild(const Tensor& node) const {
    if (node->value) return node;
    if (node->op == Op::buffer) return Trace::current()->use(node->buffer, node.dtype(), node.shape()).before;
    Tensors inputs = node->inputs;
    for (Tensor& input : inputs) input = rebuilt_.at(input.node());
    return with_inputs(*node.node(), std::move(inputs));
  }

  void add(ProbeKey key, const Tensor& x) {
    if (x.size() == 0 || x.dtype() > DType::bf16 || x->op == Op::constant) return;
    if (x->loop && !scans_.contains(x->loop.get())) return waiting_.push_back({key, x});
    const Tensor size =
        abs(x->loop ? reshape(scans_.at(x->loop.get()).stack(x), {x->loop->length, -1}) : reshape(x, {1, -1}));
    probes_[key] = max(where(size <= std::numeric_limits<float>::max(), size, INFINITY), 1);
  }

  std::unordered_map<const Node*, Tensor> rebuilt_;
  std::unordered_map<const Loop*, Scan> scans_;
  std::vector<std::pair<ProbeKey, Tensor>> waiting_;  // For the end of their scan.
  std::map<ProbeKey, Tensor> probes_;
};

std::map<ProbeKey, std::vector<float>> run_probes(const Tensors& nodes) {
  std::map<std::string, ProbeKey> keys;
  const Compiled step = compile([&](const NamedTensors&) {
    const Probes probes(nodes);
    NamedTensors results;
    for (const auto& [key, probe] : probes.all()) {
      const std::string name = std::to_string(results.size());
      results[name] = probe;
      keys[name] = key;
    }
    return results;
  });
  // The CPU's memory is only promised so far, and a process that takes too much of it is killed.
  if (const auto device = current_device();
      !device->target().gpu && std::cmp_greater(step.cost().bytes, device->available_bytes())) {
    throw Error(fmt::format("its checks need {:.2f} GB of memory", static_cast<double>(step.cost().bytes) / 1e9));
  }
  std::map<ProbeKey, std::vector<float>> sizes;
  for (const auto& [name, values] : step()) sizes[keys.at(name)] = values.floats();
  return sizes;
}

// What the probes found in a graph.
class Sizes {
 public:
  explicit Sizes(const Tensors& values) {
    const Tensors nodes = topological_order(values, [](const Node& node) { return node.value != nullptr; });
    sizes_ = run_probes(nodes);
    for (const Tensor& node : nodes) {
      for (size_t carry = 0, count = node->op == Op::loop ? node->inputs.size() / 2 : 0; carry < count; ++carry) {
        next_values_[node->inputs[carry].node()] = node->inputs[count + carry];
      }
    }
  }

  // Counted in the order in which the steps run. Constants are as their author meant them, infinite or not.
  int64_t first_bad_step(const Tensor& value, size_t part = 0) const {
    const Tensor x = underlying(value);
    const auto found = sizes_.find({x->id, part});
    if (found == sizes_.end() || (!x->traced && !x->loop)) return kNever;
    for (int64_t step = 0; step < (x->loop ? x->loop->length : 1); ++step) {
      // What a `where` lets through may be the same at every step.
      if (std::isinf(found->second[position(*x.node(), step) % found->second.size()])) return step;
    }
    return kNever;
  }

  float size_at(const Tensor& value, int64_t step) const {
    const Tensor x = underlying(value);
    if (x->op == Op::constant && x.dtype() != DType::i32) return std::abs(scalar::from_bits(x->bits));
    return sizes_.contains({x->id, 0}) ? sizes_.at({x->id, 0})[position(*x.node(), step)] : 0;
  }

  static int64_t position(const Node& node, int64_t step) {
    if (!node.loop) return 0;
    return node.loop->backward ? node.loop->length - 1 - step : step;
  }

  // The operand that went bad first, if one did so in time to spoil `x`.
  Tensor cause_of(const Tensor& x) const {
    const int64_t step = first_bad_step(x);
    if (x->op == Op::carry && step > 0) {
      const Tensor& next = next_values_.at(x.node());
      return first_bad_step(next) < step ? next : Tensor();
    }
    const Tensors operands = operands_of(*x.node());
    std::pair<int64_t, uint64_t> earliest{x->loop ? step + 1 : kNever, 0};
    Tensor cause;
    for (size_t index = 0; index < operands.size(); ++index) {
      std::pair moment{first_bad_step(operands[index]), underlying(operands[index])->id};
      if (x->op == Op::where && index > 0) moment.first = std::max(moment.first, first_bad_step(x, index));
      if (moment >= earliest) continue;
      earliest = moment;
      cause = operands[index];
    }
    return cause;
  }

 private:
  std::map<ProbeKey, std::vector<float>> sizes_;
  std::unordered_map<const Node*, Tensor> next_values_;  // Of each carry.
};

std::string place_of(const Tensor& x) {
  std::string place;
  for (const Tensor& node : topological_order({x}, [](const Node& node) { return !node.module->empty(); })) {
    if (!node->module->empty()) place = (node.node() == x.node() ? "in " : "after ") + *node->module;
  }
  return place;
}

}  // namespace

std::string to_string(const Fault& fault) {
  std::string text = fault.operation + (fault.place.empty() ? "" : " " + fault.place) + ", giving " + fault.result;
  if (fault.step) text += fmt::format(" at step {} of a scan", *fault.step);
  if (!fault.operands.empty())
    text += fmt::format(" from operands of up to {:.3g}", fmt::join(fault.operands, " and "));
  return text;
}

std::optional<Fault> find_fault(const Tensors& values) {
  const Sizes sizes(values);
  Tensor x;
  for (const Tensor& value : values) {
    if (sizes.first_bad_step(value) != kNever && (!x.defined() || value->id < x->id)) x = value;
  }
  if (!x.defined()) return std::nullopt;
  for (Tensor cause = x; cause.defined(); cause = sizes.cause_of(x)) x = underlying(cause);

  const int64_t step = sizes.first_bad_step(x);
  Fault fault{x->op == Op::buffer ? "a variable" : std::string(name_of(x->op)), place_of(x), to_string(x), {}, {}};
  if (x->loop) fault.step = Sizes::position(*x.node(), step);
  for (const Tensor& operand : operands_of(*x.node())) fault.operands.push_back(sizes.size_at(operand, step));
  return fault;
}

}  // namespace bricks
