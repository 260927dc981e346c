#include "nn/parameters.h"

#include <fmt/format.h>

#include "nn/functions.h"

namespace bricks {
namespace {

uint64_t fnv_hash(const std::string& text) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (const char letter : text) hash = (hash ^ static_cast<uint8_t>(letter)) * 0x100000001b3U;
  return hash;
}

}  // namespace

Param::Param(std::string path, Variable variable)
    : path_(std::move(path)), variable_(std::move(variable)), frozen_(std::make_shared<bool>(false)) {}

Scope Scope::operator/(const std::string& name) const { return {*store_, path_of(name)}; }

Variable Scope::add(const std::string& name, Variable variable) const {
  if (!store_->variables_.emplace(path_of(name), variable).second) {
    throw Error(fmt::format("two variables are named {}; give each module a scope of its own", path_of(name)));
  }
  return variable;
}

Param Scope::param(const std::string& name, Shape shape, const Initializer& initializer) const {
  Array values(DType::f32, std::move(shape));
  initializer(values.as<float>(), fnv_hash(fmt::format("{} {}", store_->seed_, path_of(name))));
  Param param(path_of(name), add(name, Variable(values)));
  store_->parameters_.emplace(param.path(), param);
  return param;
}

Variable Scope::state(const std::string& name, Shape shape, DType dtype) const {
  return add(name, Variable(dtype, std::move(shape)));
}

std::vector<Param> Scope::parameters() const {
  std::vector<Param> found;
  for (const auto& [path, param] : store_->parameters_) {
    if (path == path_ || path.starts_with(path_of(""))) found.push_back(param);
  }
  return found;
}

int64_t Scope::trained_count() const {
  int64_t count = 0;
  for (const Param& param : parameters()) count += param.frozen() ? 0 : element_count(param.variable().shape());
  return count;
}

void Scope::freeze() const {
  for (const Param& param : parameters()) param.freeze();
}

SlowCopy::SlowCopy(const Scope& copy, const Scope& original)
    : copy_(copy.parameters()), original_(original.parameters()) {
  if (copy_.size() != original_.size()) {
    throw Error(fmt::format("{}: {} parameters cannot follow {}", copy.path(), copy_.size(), original_.size()));
  }
  copy.freeze();
  for (size_t index = 0; index < copy_.size(); ++index)
    copy_[index].variable().write(original_[index].variable().read());
}

void SlowCopy::follow(double rate) const {
  for (size_t index = 0; index < copy_.size(); ++index) {
    copy_[index].variable().assign(lerp(copy_[index], original_[index], rate));
  }
}

Tensor update_average(const Variable& statistic, const Tensor& target, const Tensor& rate) {
  statistic.assign(where(is_finite(target), lerp(statistic.value(), target, rate), statistic.value()));
  return statistic.value();
}

}  // namespace bricks
