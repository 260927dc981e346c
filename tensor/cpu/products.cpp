#include "tensor/cpu/products.h"

#include <algorithm>

#include "tensor/cpu/blas.h"
#include "tensor/cpu/loops.h"

namespace bricks::cpu {
namespace {

int64_t pieces_of(int64_t count, int64_t piece) { return (count + piece - 1) / piece; }

// A convolution as a product: each output pixel is a row of kernel x kernel x inputs image values, its patch. Patches
// are made for a few rows of output pixels at a time, so that they never leave the cache. Those rows are numbered on
// from one image to the next.
class Patches {
 public:
  explicit Patches(const Convolution& shape) : shape_(shape), width(shape.kernel * shape.kernel * shape.inputs) {}

  // Lines may be short, so it copies whole vectors. What spills over is overwritten, or lies past the last patch.
  void extract(const float* images, int64_t first_row, int64_t end_row, float* patches) const {
    const int64_t line = shape_.kernel * shape_.inputs, last_vector = shape_.batch * image_size() - kLanes;
    for_each_line(first_row, end_row, [=](int64_t patch, int64_t image, int64_t first, int64_t end) {
      for (int64_t index = 0; index < first; index += kLanes) vector_at(patches + patch + index) = Vector{};
      if (image + end <= last_vector) {
        for (int64_t index = first; index < end; index += kLanes)
          vector_at(patches + patch + index) = vector_at(images + image + index);
      } else {
        for (int64_t index = first; index < end; ++index) patches[patch + index] = images[image + index];
      }
      for (int64_t index = end; index < line; index += kLanes) vector_at(patches + patch + index) = Vector{};
    });
  }

  // The adjoint of extract, for the rows of whole images.
  void overlap(const float* patches, int64_t first_row, int64_t end_row, float* images) const {
    const int64_t height = shape_.output_height();
    std::fill(images + first_row / height * image_size(), images + end_row / height * image_size(), 0.f);
    for_each_line(first_row, end_row, [=](int64_t patch, int64_t image, int64_t first, int64_t end) {
#pragma omp simd
      for (int64_t index = first; index < end; ++index) images[image + index] += patches[patch + index];
    });
  }

 private:
  int64_t image_size() const { return shape_.height * shape_.width * shape_.inputs; }

  // One line of a patch is contiguous in the image too. Visits (its index in the patches, its index in the images, and
  // the range of it that is not padding), in order.
  template <class Visitor>
  void for_each_line(int64_t first_row, int64_t end_row, const Visitor visit) const {
    const auto [pass, batch, height, image_width, inputs, outputs, kernel, stride, padding, type] = shape_;
    const int64_t output_height = shape_.output_height(), output_width = shape_.output_width();
    int64_t patch = 0;
    for (int64_t row = first_row; row < end_row; ++row) {
      const int64_t image = row / output_height, top = row % output_height * stride - padding;
      for (int64_t column = 0; column < output_width; ++column) {
        const int64_t left = column * stride - padding, first = std::clamp<int64_t>(-left, 0, kernel) * inputs,
                      end = std::clamp<int64_t>(image_width - left, 0, kernel) * inputs;
        for (int64_t y = top; y < top + kernel; ++y, patch += kernel * inputs) {
          visit(patch, ((image * height + y) * image_width + left) * inputs, first, y >= 0 && y < height ? end : first);
        }
      }
    }
  }

  Convolution shape_;

 public:
  const int64_t width;
};

// Rows of output pixels. The patches of an image overlap, so those that add to it are not shared out.
int64_t rows_per_tile(const Convolution& convolution, int64_t patch_width) {
  const int64_t height = convolution.output_height();
  const int64_t rows = pieces_of(std::max<int64_t>(256, 32768 / patch_width), convolution.output_width());
  if (rows < height && convolution.pass != Op::convolve_input) return rows;
  return std::max<int64_t>(1, rows / height) * height;
}

}  // namespace

void multiply(const Product& product, const float* a, const float* b, float* output, ThreadPool& pool) {
  // OpenBLAS packs both operands of every tile anew, so the tiles get larger as well as more numerous with the work.
  // One row is quickest uncut. Its columns are summed each by itself, so cutting it for more threads changes no bit.
  const bool stays_whole = product.m == 1 && !product.b.transposed && pool.threads() == 1;
  int64_t tile_rows = product.m, tile_columns = product.n;
  for (int64_t work = flops_of(product) / product.batch, tiles = product.batch;
       !stays_whole && work > (tiles == 1 ? 400'000 : 2'000'000 * tiles * tiles) &&
       std::max(tile_rows, tile_columns) >= 32;
       tiles *= 2, work /= 2) {
    int64_t& longer = tile_rows >= tile_columns ? tile_rows : tile_columns;
    longer = pieces_of(longer, 32) * 16;
  }
  const int64_t down = pieces_of(product.m, tile_rows), across = pieces_of(product.n, tile_columns);
  const int64_t tiles = product.batch * down * across;
  const int64_t tiles_per_task = pieces_of(200'000, 2 * tile_rows * tile_columns * product.k);

  pool.for_each(pieces_of(tiles, tiles_per_task), [&](int64_t task) {
    for (int64_t tile = task * tiles_per_task; tile < std::min(tiles, (task + 1) * tiles_per_task); ++tile) {
      const int64_t matrix = tile / (down * across), row = tile / across % down * tile_rows,
                    column = tile % across * tile_columns;
      const MatrixView left = {a + matrix * product.a.batch_stride, product.a.leading, product.a.transposed};
      const MatrixView right = {b + matrix * product.b.batch_stride, product.b.leading, product.b.transposed};
      sgemm(std::min(tile_rows, product.m - row), std::min(tile_columns, product.n - column), product.k,
            left.from(row, 0), right.from(0, column), output + (matrix * product.m + row) * product.n + column,
            product.n);
    }
  });
}

void convolve(const Convolution& convolution, const float* first, const float* second, float* output,
              ThreadPool& pool) {
  const Patches patches(convolution);
  const int64_t outputs = convolution.outputs, weight_size = patches.width * outputs;
  const int64_t all_rows = convolution.batch * convolution.output_height(), across = convolution.output_width();
  const int64_t tile_rows = rows_per_tile(convolution, patches.width), tiles = pieces_of(all_rows, tile_rows);

  // The weight's gradient is summed within groups of tiles, and then over the groups in order.
  const bool sums = convolution.pass == Op::convolve_weight;
  const int64_t tiles_per_task = sums ? pieces_of(tiles, 16) : 1, tasks = pieces_of(tiles, tiles_per_task);
  thread_local std::vector<float> kept_sums;
  if (sums && std::ssize(kept_sums) < tasks * weight_size) kept_sums.resize(tasks * weight_size);
  float* group_sums = kept_sums.data();

  pool.for_each(tasks, [&](int64_t task) {
    float* lines = scratch(tile_rows * across * patches.width + kLanes);
    for (int64_t tile = task * tiles_per_task; tile < std::min(tiles, (task + 1) * tiles_per_task); ++tile) {
      const int64_t first_row = tile * tile_rows, end_row = std::min(first_row + tile_rows, all_rows);
      const int64_t pixels = (end_row - first_row) * across, in_outputs = first_row * across * outputs;
      if (convolution.pass == Op::convolve_input) {
        sgemm(pixels, patches.width, outputs, {first + in_outputs, outputs}, {second, outputs, true}, lines,
              patches.width);
        patches.overlap(lines, first_row, end_row, output);
        continue;
      }
      patches.extract(first, first_row, end_row, lines);
      if (sums) {
        sgemm(patches.width, outputs, pixels, {lines, patches.width, true}, {second + in_outputs, outputs},
              group_sums + task * weight_size, outputs, tile > task * tiles_per_task);
      } else {
        sgemm(pixels, outputs, patches.width, {lines, patches.width}, {second, outputs}, output + in_outputs, outputs);
      }
    }
  });
  if (!sums) return;
  std::copy_n(group_sums, weight_size, output);
  for (int64_t task = 1; task < tasks; ++task) {
    std::transform(output, output + weight_size, group_sums + task * weight_size, output, std::plus());
  }
}

}  // namespace bricks::cpu
