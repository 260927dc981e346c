#include "tensor/fault.h"

#include <cmath>
#include <limits>
#include <unordered_map>

#include "tensor/compile.h"
#include "tensor/compile/passes.h"
#include "tensor/ops.h"
#include "tensor/scan.h"
#include "tensor/trace.h"

namespace bricks {
namespace {

constexpr int64_t kNever = INT64_MAX;

// The operands that a NaN can come from. A table, which may fill the device, is judged by the rows taken from it.
Tensors operands_of(const Node& node) {
  if (node.op == Op::take && node.inputs[0]->op == Op::buffer) return {};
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

// The largest magnitude in each row, with infinity standing for NaN too.
Tensor row_sizes(const Tensor& rows) {
  const Tensor size = abs(rows);
  return max(where(size <= std::numeric_limits<float>::max(), size, INFINITY), 1);
}

// The size of every value in a graph, at each step of its scan if it has one.
class Sizes {
 public:
  explicit Sizes(const Tensors& values) {
    const Tensors nodes = topological_order(values);
    std::unordered_map<const Loop*, Scan> scans;
    for (const Tensor& node : nodes) {
      if (node->op != Op::loop) continue;
      scans.try_emplace(node->loop.get(), node);
      for (size_t carry = 0, count = node->inputs.size() / 2; carry < count; ++carry) {
        next_values_[node->inputs[carry].node()] = node->inputs[count + carry];
      }
    }
    std::map<uint64_t, Tensor> probes;
    const auto probe = [&](const Tensor& value) {
      const Tensor x = underlying(value);
      if (x.size() == 0 || x.dtype() > DType::bf16 || x->op == Op::constant || probes.contains(x->id)) return;
      probes[x->id] =
          row_sizes(x->loop ? reshape(scans.at(x->loop.get()).stack(x), {x->loop->length, -1}) : reshape(x, {1, -1}));
    };
    for (const Tensor& value : values) probe(value);
    for (const Tensor& node : nodes) {
      if (node->op == Op::where) {  // What it leaves out does not count.
        const Tensors& inputs = node->inputs;
        chosen_[node.node()] = {inputs[0], where(inputs[0], inputs[1], 0.f), where(inputs[0], 0.f, inputs[2])};
      }
      for (const Tensor& operand : counted_operands(*node.node())) probe(operand);
      if (node->op == Op::where) std::ranges::for_each(node->inputs, probe);
    }
    measure(probes);
  }

  // Counted in the order in which the steps run. Constants are as their author meant them, infinite or not.
  int64_t first_bad_step(const Tensor& value) const {
    const Tensor x = underlying(value);
    if (!sizes_.contains(x->id) || (!x->traced && !x->loop)) return kNever;
    for (int64_t step = 0; step < std::ssize(sizes_.at(x->id)); ++step) {
      if (std::isinf(size_at(x, step))) return step;
    }
    return kNever;
  }

  float size_at(const Tensor& value, int64_t step) const {
    const Tensor x = underlying(value);
    if (x->op == Op::constant && x.dtype() != DType::i32) return std::abs(scalar::from_bits(x->bits));
    return sizes_.contains(x->id) ? sizes_.at(x->id)[position(*x.node(), step)] : 0;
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
    const Tensors counted = counted_operands(*x.node()), operands = operands_of(*x.node());
    std::pair<int64_t, uint64_t> earliest{x->loop ? step + 1 : kNever, 0};
    Tensor cause;
    for (size_t index = 0; index < operands.size(); ++index) {
      const std::pair moment{std::max(first_bad_step(counted[index]), first_bad_step(operands[index])),
                             underlying(operands[index])->id};
      if (moment >= earliest) continue;
      earliest = moment;
      cause = operands[index];
    }
    return cause;
  }

 private:
  Tensors counted_operands(const Node& node) const {
    return node.op == Op::where ? chosen_.at(&node) : operands_of(node);
  }

  // A trace accepts only its own nodes for variables, so the graph is rebuilt on those.
  void measure(const std::map<uint64_t, Tensor>& probes) {
    Tensors roots;
    for (const auto& [id, probe] : probes) roots.push_back(probe);
    const Compiled step = compile([&](const NamedTensors&) {
      const Tensors rebuilt = compiler::rewrite(roots, [](const Node& node, Tensors inputs) {
        for (Tensor& input : inputs) {
          if (input->op == Op::buffer)
            input = Trace::current()->use(input->buffer, input.dtype(), input.shape()).before;
        }
        return with_inputs(node, std::move(inputs));
      });
      NamedTensors results;
      for (const auto& [id, probe] : probes) results.emplace(std::to_string(id), rebuilt[results.size()]);
      return results;
    });
    for (const auto& [id, sizes] : step()) sizes_[std::stoull(id)] = sizes.floats();
  }

  std::unordered_map<uint64_t, std::vector<float>> sizes_;  // By node id.
  std::unordered_map<const Node*, Tensor> next_values_;     // Of each carry.
  std::unordered_map<const Node*, Tensors> chosen_;         // The parts of its operands that a `where` passes on.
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
