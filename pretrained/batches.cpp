#include "pretrained/batches.h"

#include <algorithm>

#include "tensor/device.h"
#include "tensor/float32_scope.h"

namespace bricks {

Batches::Batches(std::function<Tensor(const Tensor&)> function, int64_t rows_per_item, Items items, Shape item_shape)
    : function_(std::move(function)),
      rows_per_item_(rows_per_item),
      items_(current_device()->target().gpu ? items.gpu : items.cpu),
      item_shape_(std::move(item_shape)) {}

Array Batches::operator()(const Array& rows, const std::function<void(int64_t)>& on_progress) {
  Shape shape = rows.shape();
  const int64_t count = shape.at(0) / rows_per_item_;
  shape[0] = items_ * rows_per_item_;
  if (batch_["rows"].shape() != shape || batch_["rows"].dtype() != rows.dtype()) {
    NamedArrays batch = {{"rows", Array(rows.dtype(), shape)}};
    const Float32Scope exact;
    step_ = compile([&](const NamedTensors& in) { return NamedTensors{{"items", function_(in.at("rows"))}}; }, batch);
    batch_ = std::move(batch);
  }

  Shape result_shape = item_shape_;
  result_shape.insert(result_shape.begin(), count);
  Array result(DType::f32, result_shape);
  const std::span input = batch_["rows"].bytes();
  const int64_t item_bytes = std::ssize(input) / items_, item_size = element_count(item_shape_);
  for (int64_t first = 0; first < count; first += items_) {
    const int64_t taken = std::min(items_, count - first);  // The rest of the batch is stale, and is ignored.
    std::copy_n(&rows.bytes()[first * item_bytes], taken * item_bytes, input.data());
    step_.run(batch_);
    const Array items = step_.result("items");
    std::copy_n(items.as<float>().data(), taken * item_size, &result.as<float>()[first * item_size]);
    if (on_progress) on_progress((first + taken) * rows_per_item_);
  }
  return result;
}

}  // namespace bricks
