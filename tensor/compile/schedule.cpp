#include "tensor/compile/schedule.h"

#include <algorithm>
#include <unordered_map>

#include "tensor/compile/lowering.h"

namespace bricks::compiler {
namespace {

// Program order, except that a scan's body moves to where the scan ends, behind everything that it reads.
Tensors execution_order(const Tensors& roots) {
  Tensors nodes = topological_order(roots);
  std::unordered_map<const Loop*, uint64_t> ends;
  for (const Tensor& node : nodes) {
    if (node->op == Op::loop) ends[node->loop.get()] = node->id;
  }
  std::unordered_map<const Node*, uint64_t> deadlines;
  for (const Tensor& node : nodes) deadlines[node.node()] = node->loop ? ends.at(node->loop.get()) : node->id;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (const Tensor& input : (*node)->inputs) {
      uint64_t& deadline = deadlines[input.node()];
      if (!input->loop) deadline = std::min(deadline, deadlines[node->node()]);
    }
  }
  std::ranges::stable_sort(
      nodes, {}, [&](const Tensor& node) { return std::pair(deadlines[node.node()], node->loop != nullptr); });
  return nodes;
}

Convolution convolution_of(const Node& node) {
  const Shape &first = node.inputs[0].shape(), &second = node.inputs[1].shape();
  const Shape& image = node.op == Op::convolve_input ? node.shape : first;
  const Shape& weight = node.op == Op::convolve_weight ? node.shape : second;
  return {node.op,   image[0],  image[1],           image[2],           image[3],
          weight[3], weight[0], node.attributes[0], node.attributes[1], node.dtype};
}

// The launches of a node that is not fused.
std::vector<Step> standalone_steps(const Node& node) {
  auto step = [&](Operation operation, std::vector<Source> inputs) {
    return Step{std::move(operation), std::move(inputs), {&node}, node.loop.get(), node.module};
  };
  auto input = [&](int index) { return contiguous_source(node.inputs[index]); };
  const Tensor& first = node.inputs[0];
  switch (node.op) {
    case Op::matmul: {
      const auto [a, a_operand] = matrix_source(first);
      const auto [b, b_operand] = matrix_source(node.inputs[1]);
      const int64_t batch = first.rank() == 3 ? first.extent(0) : 1;
      return {step(Product{batch, first.extent(-2), node.shape.back(), first.extent(-1), a_operand, b_operand,
                           first.dtype(), node.dtype},
                   {a, b})};
    }
    case Op::take:
      return {
          step(Gather{first.extent(0), first->bytes() / first.extent(0), node.inputs[1].size()}, {input(0), input(1)})};
    case Op::put:  // The copy is dropped if the table is updated in place.
      return {step(copy_kernel(node), {input(0)}),
              step(Scatter{first.extent(0), first->bytes() / first.extent(0), node.inputs[1].size()},
                   {input(2), input(1)})};
    case Op::nth_smallest:
      return {step(Selection{first.size() / first.extent(-1), first.extent(-1), node.attributes}, {input(0)})};
    default: return {step(convolution_of(node), {input(0), input(1)})};
  }
}

// The nodes that have to be in memory whatever is fused.
NodeSet necessarily_stored(const Tensors& nodes, const Tensors& roots) {
  NodeSet stored;
  for (const Tensor& root : roots) stored.insert(root.node());
  for (const Tensor& node : nodes) {
    if (node->op == Op::partial_sums) stored.insert(node.node());
    if (is_standalone(node->op) && node.size() > 0) {
      stored.insert(node.node());
      for (const Step& step : standalone_steps(*node.node())) {
        for (const Source& source : step.inputs) stored.insert(source.node);
      }
    } else if (node->op == Op::element) {
      stored.insert(contiguous_source(node->inputs[0]).node);
    } else if (is_in_memory(node->op)) {
      for (const Tensor& input : node->inputs) stored.insert(input.node());
    }
  }
  return stored;
}

// A residual stream is the sum of all layers so far, and every layer reads it. Recomputed each time, it would cost the
// square of the depth. So a value with several readers is stored once it draws on this many products of its own size.
void store_long_sums(const Tensors& nodes, NodeSet& stored) {
  constexpr size_t kTerms = 3;
  std::unordered_map<const Node*, int> readers;
  for (const Tensor& node : nodes) {
    for (const Tensor& input : node->inputs) ++readers[input.node()];
  }
  std::unordered_map<const Node*, NodeSet> terms;
  for (const Tensor& node : nodes) {
    NodeSet& own = terms[node.node()];
    if (!stored.contains(node.node()) && !is_in_memory(node->op)) {
      for (const Tensor& input : node->inputs) {
        if (input.size() != node.size() || own.size() >= kTerms) continue;
        own.insert(terms[input.node()].begin(), terms[input.node()].end());
      }
    }
    const bool is_long = own.size() >= kTerms && readers[node.node()] > 1 && is_formula(node->op);
    if (is_long) stored.insert(node.node());
    if (is_long || is_standalone(node->op)) own = {node.node()};
  }
}

// The kernels for each stored node. They recompute all that is not stored, which keeps a norm and its activation out
// of memory, in the backward pass too. What does not fit a kernel is stored as well, until nothing more is.
std::unordered_map<const Node*, std::vector<Draft>> draft_kernels(const Tensors& nodes, NodeSet& stored) {
  std::unordered_map<const Node*, std::vector<Draft>> drafts;
  for (size_t known = 0; std::exchange(known, stored.size()) != stored.size();) {
    drafts.clear();
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if (!stored.contains(node->node()) || is_in_memory((*node)->op) || is_standalone((*node)->op)) continue;
      for (const Task& task : tasks_of(*node->node(), stored)) {
        Lowered lowered = lower(task, stored);
        stored.insert(lowered.cuts.begin(), lowered.cuts.end());
        drafts[node->node()].push_back(std::move(lowered.draft));
      }
    }
  }
  return drafts;
}

// Collects steps in order. A new kernel joins an earlier one if all that it reads is ready by then.
class Sequence {
 public:
  void add(Step step) {
    for (const Node* output : step.outputs) ready_[output] = steps_.size();
    steps_.push_back(std::move(step));
    drafts_.emplace_back();
  }

  void add(Draft draft, const Node& target) {
    size_t earliest = 0;
    for (const Node* input : draft.inputs()) earliest = std::max(earliest, ready_[input]);
    for (size_t position = steps_.size(); position-- > earliest;) {
      std::optional<Draft>& earlier = drafts_[position];
      if (!earlier || steps_[position].loop != target.loop.get() || !gains(*earlier, draft, target)) continue;
      if (std::optional<Draft> both = earlier->joined(draft)) {
        earlier = std::move(both);
        ready_[&target] = std::max(ready_[&target], position);
        return;
      }
    }
    add(Step{{}, {}, {&target}, target.loop.get(), target.module});
    drafts_.back() = std::move(draft);
  }

  // What leaves a scan is ready once every step of its body is.
  void end_loop(const Node& loop) { ready_[&loop] = steps_.size(); }
  void add_exit(const Node& exit) { ready_[&exit] = ready_[exit.inputs[0].node()]; }

  std::vector<Step> finish() {
    for (size_t position = 0; position < steps_.size(); ++position) {
      if (const std::optional<Draft>& draft = drafts_[position]) {
        steps_[position].operation = draft->kernel();
        steps_[position].outputs = draft->outputs();
        for (const Node* input : draft->inputs()) steps_[position].inputs.push_back({input});
      }
    }
    return std::move(steps_);
  }

 private:
  // In a scan every launch counts. Elsewhere, joining unrelated work would only hold memory for longer.
  static bool gains(const Draft& earlier, const Draft& later, const Node& target) {
    if (target.loop && earlier.size() == later.size()) return true;
    return std::ranges::any_of(later.inputs(), [&](const Node* input) {
      auto is_among = [&](const std::vector<const Node*>& nodes) {
        return std::ranges::find(nodes, input) != nodes.end();
      };
      return is_among(earlier.outputs()) || (is_among(earlier.inputs()) && 4 * input->size() >= later.size());
    });
  }

  std::vector<Step> steps_;
  std::vector<std::optional<Draft>> drafts_;       // Of the steps that are fused kernels.
  std::unordered_map<const Node*, size_t> ready_;  // The last step that writes each node.
};

}  // namespace

Kernel copy_kernel(const Node& node) {
  Draft draft(node.size(), 1);
  const Layout all = Layout::contiguous(node.size());
  draft.store(draft.load(&node, all), &node, all);
  return draft.kernel();
}

Schedule schedule(const Tensors& roots, const Target& target) {
  Tensors nodes = execution_order(roots);
  NodeSet stored = necessarily_stored(nodes, roots);
  if (!target.gpu) store_long_sums(nodes, stored);
  auto drafts = draft_kernels(nodes, stored);
  Sequence sequence;
  for (const Tensor& node : nodes) {
    if (node->op == Op::loop) sequence.end_loop(*node.node());
    if (node->op == Op::stack || node->op == Op::last) sequence.add_exit(*node.node());
    if (is_standalone(node->op) && node.size() > 0) {
      for (Step& step : standalone_steps(*node.node())) sequence.add(std::move(step));
    }
    for (Draft& draft : drafts[node.node()]) sequence.add(std::move(draft), *node.node());
  }
  return {std::move(nodes), sequence.finish()};
}

}  // namespace bricks::compiler
