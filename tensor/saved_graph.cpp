#include "tensor/saved_graph.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "tensor/compile/passes.h"
#include "tensor/ops.h"
#include "tensor/scan.h"

namespace bricks {
namespace {

using Json = nlohmann::json;

// One saved node. Primitives and types are saved by name, so that their numbers may change.
struct Entry {
  std::string op, dtype;
  Shape shape;
  std::vector<size_t> inputs;       // Places of earlier entries.
  std::vector<int64_t> attributes;  // The primitive's own; a constant's bits; a scan's length and direction.
  std::string name;                 // Of an argument, an array or a scan.
};

void to_json(Json& json, const Entry& entry) {
  json = Json::array({entry.op, entry.dtype, entry.shape, entry.inputs, entry.attributes, entry.name});
}

void from_json(const Json& json, Entry& entry) {
  entry = {json.at(0), json.at(1), json.at(2), json.at(3), json.at(4), json.at(5)};
}

template <class Enum, class Name>
Enum find_named(const std::string& name, Enum last, const Name& name_of) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (name_of(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  throw Error(fmt::format("this build does not know \"{}\"", name));
}

DType dtype_of(const Entry& entry) {
  return find_named(entry.dtype, DType::i32, [](DType dtype) { return to_string(dtype); });
}

bool is_read_in_place(Tensor x) {
  while (x->op == Op::reshape || x->op == Op::broadcast) x = Tensor(x->inputs[0]);
  return x->inputs.empty();
}

// Products that no argument reaches give the same on every run. So do the operands that are computed from weights.
Tensors with_fixed_work_done(const Tensors& roots) {
  Tensors fixed;
  for (const Tensor& node : topological_order(roots)) {
    if (!is_standalone(node->op)) continue;
    for (const Tensor& candidate : node->traced ? node->inputs : Tensors{node}) {
      if (!candidate->traced && !candidate->loop && !is_read_in_place(candidate)) fixed.push_back(candidate);
    }
  }
  evaluate(fixed);
  return compiler::simplify(roots);
}

size_t operand_count(Op formula) {
  if (formula == Op::where) return 3;
  const bool is_binary = (formula >= Op::add && formula <= Op::equal) || formula == Op::add_integers;
  return is_binary || formula == Op::hash ? 2 : 1;
}

Tensor rebuild_formula(Op op, DType dtype, const Tensors& inputs) {
  const auto fits = [&](const Tensor& input) { return input.shape() == inputs[0].shape(); };
  if (inputs.size() != operand_count(op) || !std::ranges::all_of(inputs, fits)) fail(name_of(op), "wrong operands");
  return make_elementwise(op, dtype, inputs);
}

class Rebuilder {
 public:
  Rebuilder(const NamedTensors& arguments, const NamedArrays& arrays) : arguments_(arguments), arrays_(arrays) {}

  void add(const Entry& entry) {
    Tensors inputs;
    for (const size_t place : entry.inputs) inputs.push_back(built_.at(place));
    const Tensor& node = built_.emplace_back(build(entry, inputs));
    if (node.dtype() != dtype_of(entry) || node.shape() != entry.shape) {
      fail(entry.op, fmt::format("{} is not the saved {}{}", to_string(node), entry.dtype, to_string(entry.shape)));
    }
  }

  const Tensor& at(size_t place) const { return built_.at(place); }

 private:
  Tensor build(const Entry& entry, const Tensors& inputs) {
    const Op op = find_named(entry.op, Op::last, name_of);
    const auto attribute = [&](size_t index) { return static_cast<int>(entry.attributes.at(index)); };
    if (is_formula(op)) return rebuild_formula(op, dtype_of(entry), inputs);
    switch (op) {
      case Op::buffer: return arguments_.at(entry.name);
      case Op::data: return Tensor(arrays_.at(entry.name));
      case Op::constant: return make_constant(dtype_of(entry), zeros(entry.shape).shape(), attribute(0));
      case Op::iota: return iota(entry.shape);
      case Op::widen: return cast(inputs.at(0), DType::f32);
      case Op::reshape: return reshape(inputs.at(0), entry.shape);
      case Op::broadcast: return broadcast_to(inputs.at(0), entry.shape);
      case Op::transpose: return permute(inputs.at(0), entry.attributes);
      case Op::slice:
        return slice(inputs.at(0), attribute(0), attribute(1), attribute(1) + entry.shape.at(attribute(0)));
      case Op::flip: return flip(inputs.at(0), attribute(0));
      case Op::concat: return concat(inputs, attribute(0));
      case Op::sum:
      case Op::max:
        if (attribute(0) < 0 || attribute(1) < 1 || attribute(1) > inputs.at(0).rank() - attribute(0)) break;
        return reduce(op, inputs[0], attribute(0), attribute(1));
      case Op::matmul: return matmul(inputs.at(0), inputs.at(1));
      case Op::convolve: return convolve(inputs.at(0), inputs.at(1), attribute(0), attribute(1));
      case Op::convolve_input:
        return convolve_transposed(inputs.at(0), transpose(inputs.at(1)), attribute(0), attribute(1));
      case Op::take: return take(inputs.at(0), inputs.at(1));
      case Op::put: return put(inputs.at(0), inputs.at(1), inputs.at(2));
      case Op::nth_smallest: return nth_smallest(inputs.at(0), entry.attributes);
      case Op::carry: return carries_[entry.name].emplace_back(scan_of(entry).carry(inputs.at(0)));
      case Op::element: return scan_of(entry).at(inputs.at(0));
      case Op::loop: scan_of(entry).advance({inputs.begin() + std::ssize(inputs) / 2, inputs.end()}); return zeros({0});
      case Op::stack: return scan_of(entry).stack(inputs.at(1));
      case Op::last: return scan_of(entry).last(carries_[entry.name].at(attribute(0)));
      default: break;
    }
    fail(entry.op, "a saved graph cannot hold it in this form");
  }

  // A scan's length and direction follow the attributes of each of its entries.
  Scan& scan_of(const Entry& entry) {
    const size_t count = entry.attributes.size();
    const auto direction = static_cast<Scan::Direction>(entry.attributes.at(count - 1) != 0);
    return scans_.try_emplace(entry.name, entry.attributes.at(count - 2), direction).first->second;
  }

  const NamedTensors& arguments_;
  const NamedArrays& arrays_;
  Tensors built_;
  std::map<std::string, Scan> scans_;
  std::map<std::string, Tensors> carries_;
};

}  // namespace

Tensor placeholder(DType dtype, Shape shape) { return make_node({Op::buffer, dtype, std::move(shape)}, {}); }

SavedGraph save_graph(const NamedTensors& sources, const NamedTensors& results) {
  Tensors roots;
  for (const auto& [name, result] : results) roots.push_back(result);
  roots = with_fixed_work_done(compiler::simplify(roots));

  std::unordered_map<const void*, std::string> names;  // Of nodes and scans.
  for (const auto& [name, source] : sources) names[source.node()] = name;
  const auto name = [&](const void* thing, const char* kind) {
    return names.try_emplace(thing, fmt::format("{}/{}", kind, names.size())).first->second;
  };

  SavedGraph saved;
  std::vector<Entry> entries;
  std::unordered_map<const Node*, size_t> places;
  for (const Tensor& node : topological_order(roots)) {
    Entry entry{std::string(name_of(node->op)), to_string(node.dtype()), node.shape(), {}, node->attributes, ""};
    for (const Tensor& input : node->inputs) entry.inputs.push_back(places.at(input.node()));
    if (node->op == Op::constant) entry.attributes = {static_cast<int32_t>(node->bits)};
    if (node->op == Op::buffer) entry.name = names.at(node.node());
    if (node->op == Op::data) saved.arrays[entry.name = name(node.node(), "fixed")] = *node->value;
    if (node->op >= Op::carry) {
      const Loop& loop = *(node->loop ? node : node->inputs[0])->loop;
      entry.name = name(&loop, "scan");
      entry.attributes.insert(entry.attributes.end(), {loop.length, loop.backward});
    }
    places[node.node()] = entries.size();
    entries.push_back(std::move(entry));
  }

  Json graph{{"nodes", entries}};
  auto root = roots.begin();
  for (const auto& result : results) graph["results"][result.first] = places.at(root++->node());
  saved.nodes = graph.dump();
  return saved;
}

NamedArrays SavedGraph::examples() const {
  NamedArrays examples;
  for (const Entry& entry : Json::parse(nodes).at("nodes").get<std::vector<Entry>>()) {
    if (entry.op == name_of(Op::buffer)) examples[entry.name] = Array(dtype_of(entry), entry.shape);
  }
  return examples;
}

NamedTensors SavedGraph::operator()(const NamedTensors& arguments) const {
  const Json graph = Json::parse(nodes);
  Rebuilder rebuilder(arguments, arrays);
  for (const Entry& entry : graph.at("nodes").get<std::vector<Entry>>()) rebuilder.add(entry);
  NamedTensors results;
  for (const auto& [name, place] : graph.at("results").items()) results[name] = rebuilder.at(place);
  return results;
}

}  // namespace bricks
