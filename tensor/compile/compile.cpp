#include "tensor/compile.h"

#include "tensor/compile/memory.h"
#include "tensor/compile/passes.h"
#include "tensor/float32_scope.h"
#include "tensor/trace.h"
#include "tensor/variable.h"

namespace bricks {
namespace {

using namespace compiler;

Tensors optimise(Tensors roots, const Target& target) {
  roots = stage_reductions(simplify(roots), target);
  if (target.precision == Precision::bf16 && !Float32Scope::is_active())
    roots = lower_precision(target.gpu ? align_products(roots) : roots);
  return separate_destinations(simplify(roots));
}

// The elements that a launch really touches, which for a slice or a gather are fewer than its operands have.
int64_t bytes_moved(const Operation& operation, const Launch& launch) {
  if (const auto* gather = std::get_if<Gather>(&operation)) return 2 * gather->count * gather->row_bytes;
  if (const auto* scatter = std::get_if<Scatter>(&operation)) return 2 * scatter->count * scatter->row_bytes;
  int64_t bytes = 0;
  auto add = [&](int64_t count, DType dtype) { bytes += count * static_cast<int64_t>(size_of(dtype)); };
  if (const auto* product = std::get_if<Product>(&operation)) {
    add(product->batch * product->k * (product->m + product->n), product->input_type);
    add(product->batch * product->m * product->n, product->output_type);
  } else if (const auto* kernel = std::get_if<Kernel>(&operation)) {
    auto distinct = [](const Layout& layout) {
      int64_t count = 1;
      for (const Layout::Axis& axis : layout.axes()) count *= axis.stride == 0 ? 1 : axis.extent;
      return count;
    };
    for (const Kernel::Instruction& load : kernel->instructions) {
      if (load.op == Op::buffer) add(distinct(load.layout), kernel->inputs[load.input]);
    }
    for (const Kernel::Store& store : kernel->stores) add(distinct(store.layout), kernel->outputs[store.output]);
  } else {
    for (const auto* regions : {&launch.inputs, &launch.outputs}) {
      for (const Region& region : *regions) bytes += static_cast<int64_t>(region.bytes);
    }
  }
  return bytes;
}

}  // namespace

struct Compiled::State {
  struct Result {
    DType dtype;
    Shape shape;
    const std::byte* address;
  };

  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void start() {
    if (Trace::current()) fail("run", "a compiled step cannot run inside another. Call its function instead");
    for (const auto& buffer : assigned) buffer->snapshot.reset();
    has_run = true;
  }

  std::shared_ptr<Device> device = current_device();
  std::map<std::string, Variable> arguments;
  std::map<std::string, Result> results;
  std::vector<std::shared_ptr<Buffer>> read, assigned;
  std::shared_ptr<std::byte> arena;
  std::shared_ptr<const Program> program;
  std::unique_ptr<Executable> executable;  // Last, so that it ends before the memory that it uses.
  Cost cost;
  bool has_run = false;
};

Compiled compile(const Compiled::Step& step, const NamedArrays& examples) {
  Compiled compiled;
  Compiled::State& state = *(compiled.state_ = std::make_shared<Compiled::State>());
  for (const auto& [name, example] : examples) state.arguments.emplace(name, Variable(example));

  NamedTensors results;
  std::vector<Trace::Use> uses;
  Tensors roots;
  {
    const Trace trace;
    NamedTensors arguments;
    for (const auto& [name, variable] : state.arguments) arguments.emplace(name, variable.value());
    results = step(arguments);
    uses = trace.assignments();
    for (const auto& [name, result] : results) roots.push_back(result);
    for (const Trace::Use& use : uses) roots.push_back(use.after);
    trace.expect_own(roots);
  }

  for (const Tensor& root : roots) {
    if (root->loop) fail("reading a value", "it comes from inside a scan. Take it out with stack() or last()");
  }
  roots = optimise(roots, state.device->target());

  const Tensors result_roots(roots.begin(), roots.begin() + std::ssize(results));
  std::vector<Assignment> assignments;
  for (size_t index = 0; index < uses.size(); ++index) {
    assignments.push_back({uses[index].before.node(), roots[results.size() + index].node()});
    state.assigned.push_back(uses[index].before->buffer);
  }
  Schedule steps = schedule(roots, state.device->target());
  for (const Tensor& node : steps.nodes) {
    if (node->op == Op::buffer) state.read.push_back(node->buffer);
  }

  MemoryPlan plan(std::move(steps), result_roots, assignments, *state.device);
  auto root = result_roots.begin();
  for (const auto& [name, result] : results)
    state.results[name] = {result.dtype(), result.shape(), plan.address(*root++->node())};
  state.arena = plan.arena();
  state.program = std::make_shared<const Program>(plan.program());
  state.executable = state.device->load(state.program);
  plan.upload_data(*state.device);

  state.cost = {.kernels = std::ssize(state.program->launches), .bytes = plan.arena_bytes()};
  for (const Launch& launch : state.program->launches)
    state.cost.flops += flops_of(state.program->operations[launch.operation]);
  return compiled;
}

Compiled::State& Compiled::state() const {
  if (!state_) fail("Compiled", "nothing has been compiled into it");
  return *state_;
}

void Compiled::run(const NamedArrays& arguments) const {
  const auto& expected = state().arguments;
  for (const auto& [name, variable] : expected) {
    const auto given = arguments.find(name);
    if (given == arguments.end()) fail("run", fmt::format("argument '{}' is missing", name));
    if (given->second.dtype() != variable.dtype() || given->second.shape() != variable.shape()) {
      fail("run", fmt::format("argument '{}' is {}{} but the step was compiled for {}{}", name,
                              to_string(given->second.dtype()), to_string(given->second.shape()),
                              to_string(variable.dtype()), to_string(variable.shape())));
    }
  }
  for (const auto& [name, values] : arguments) {
    if (!expected.contains(name)) fail("run", fmt::format("the step has no argument '{}'", name));
  }
  state().start();
  for (const auto& [name, values] : arguments) expected.at(name).write(values);
  state().executable->run();
}

Array Compiled::result(const std::string& name) const {
  const auto result = state().results.find(name);
  if (result == state().results.end()) fail("result", fmt::format("the step has no result '{}'", name));
  if (!state().has_run) fail("result", "the step has not run yet");
  Array values(result->second.dtype, result->second.shape);
  state().device->download(values.bytes(), result->second.address);
  return values;
}

NamedArrays Compiled::results() const {
  NamedArrays values;
  for (const auto& [name, unused] : state().results) values.emplace(name, result(name));
  return values;
}

NamedArrays Compiled::operator()(const NamedArrays& arguments) const {
  run(arguments);
  return results();
}

const Cost& Compiled::cost() const { return state().cost; }

std::vector<ProfileEntry> Compiled::profile() const {
  state().start();
  const std::vector<double> seconds = state().executable->profile();
  const Program& program = *state().program;
  std::vector<ProfileEntry> entries;
  std::map<std::pair<int, const std::string*>, size_t> positions;
  for (size_t index = 0; index < seconds.size(); ++index) {
    const Launch& launch = program.launches[index];
    const Operation& operation = program.operations[launch.operation];
    const auto [position, is_new] = positions.try_emplace({launch.operation, launch.module}, entries.size());
    if (is_new) entries.push_back({*launch.module, describe(operation)});
    ProfileEntry& entry = entries[position->second];
    ++entry.launches;
    entry.flops += flops_of(operation);
    entry.bytes += bytes_moved(operation, launch);
    entry.seconds += seconds[index];
  }
  return entries;
}

}  // namespace bricks
