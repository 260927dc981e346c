#pragma once

#include "nn/init.h"
#include "tensor/variable.h"

namespace bricks {

// A weight, which reads as a tensor. Copies share it.
class Param {
 public:
  Param(std::string path, Variable variable);

  operator Tensor() const { return variable_.value(); }
  const Variable& variable() const { return variable_; }
  const std::string& path() const { return path_; }  // Its checkpoint key: "world/rssm/prior/out/weight".

  // Optimisers leave a frozen weight alone, at no cost. Gradients still flow through the layer that holds it.
  // A step that is already compiled is not affected.
  void freeze() const { *frozen_ = true; }
  bool frozen() const { return *frozen_; }

 private:
  std::string path_;
  Variable variable_;
  std::shared_ptr<bool> frozen_;
};

class Store;

// A place in a store's tree of names. A module takes one and makes its parameters in its constructor.
class Scope {
 public:
  Scope operator/(const std::string& name) const;
  const std::string& path() const { return path_; }

  // The initial values depend on the store's seed and the parameter's path, and on nothing else.
  Param param(const std::string& name, Shape shape, const Initializer& initializer) const;
  // Saved with the weights but not trained: a counter, a moment, a running statistic. It starts at zero.
  Variable state(const std::string& name, Shape shape = {}, DType dtype = DType::f32) const;

  std::vector<Param> parameters() const;  // All that exist here and below, in the order of their paths.
  int64_t trained_count() const;          // How many numbers the unfrozen ones hold.
  void freeze() const;

 private:
  friend class Store;
  Scope(Store& store, std::string path) : store_(&store), path_(std::move(path)) {}
  std::string path_of(const std::string& name) const { return path_.empty() ? name : path_ + "/" + name; }
  Variable add(const std::string& name, Variable variable) const;

  Store* store_;
  std::string path_;
};

// Every variable of a model, by path. It must outlive its scopes; parameters and layers do not need it.
class Store {
 public:
  explicit Store(int64_t seed) : seed_(seed) {}
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  Scope root() { return {*this, ""}; }
  const std::map<std::string, Variable>& variables() const { return variables_; }

 private:
  friend class Scope;
  int64_t seed_;
  std::map<std::string, Variable> variables_;
  std::map<std::string, Param> parameters_;
};

// A frozen twin of the weights under another scope, which it starts equal to and then trails.
class SlowCopy {
 public:
  SlowCopy(const Scope& copy, const Scope& original);
  void follow(double rate) const;  // Moves that share of the way to the original.

 private:
  std::vector<Param> copy_, original_;
};

// Moves a running statistic `rate` of the way to `target`, and gives its new value. Like an optimiser it skips a step
// that is not finite, since one such step would spoil all later ones.
Tensor update_average(const Variable& statistic, const Tensor& target, const Tensor& rate);

}  // namespace bricks
