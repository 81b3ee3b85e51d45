#pragma once

// Pooling over the last one or two axes. The batch axis may be absent.

#include <array>
#include <optional>
#include <utility>

#include "core/function_ref.h"
#include "core/tensor.h"
#include "kernels/pool.h"

namespace emery {

// Each list has one value for all axes or one for each. An empty stride is the kernel's size.
struct PoolOptions {
  Dims kernel, stride, padding, dilation;
  bool ceil_mode;
  bool counts_padding = true;
  std::optional<int64_t> divisor;
};

class PoolWindows;
using Pooler = FunctionRef<Tensor(const Tensor&, const PoolWindows&)>;

// Where the windows lie on an input of one shape.
class PoolWindows {
 public:
  static PoolWindows sliding(const char* op, int axes, const Tensor& input,
                             const PoolOptions& options);
  // Windows that cover the input evenly, however many are asked for.
  static PoolWindows adaptive(const char* op, int axes, const Tensor& input,
                              const Dims& output_size);

  // Valid while this object is.
  PoolShape kernel_shape() const;

  const char* op;
  int axes;
  Dims input_shape, output_shape;

 private:
  PoolWindows(const char* op, int axes, const Tensor& input);
  friend Tensor pool_sliding(const char*, int, const Tensor&, const PoolOptions&, Pooler);

  // Sliding windows along one axis.
  struct Slide {
    int64_t kernel, stride, padding, gap, count;
    PoolRun regular;
  };
  // Checks the options, and sets the output's shape.
  std::array<Slide, 2> slides(const PoolOptions& options);
  void place(const std::array<Slide, 2>& slides, const PoolOptions& options);
  Dims per_axis(const char* name, const Dims& values, int64_t least) const;

  PoolVector<PoolSpan> spans_[2];  // Rows, then columns.
  int64_t dilation_[2] = {1, 1};
  PoolRun regular_[2];
};

// pool(input, its sliding windows), or the same from strips of the input where that is quicker.
Tensor pool_sliding(const char* op, int axes, const Tensor& input, const PoolOptions& options,
                    Pooler pool);

// The maxima and, if asked for, their positions in each flattened plane.
std::pair<Tensor, Tensor> max_pool(const Tensor& input, const PoolWindows& windows,
                                   bool with_indices);
Tensor average_pool(const Tensor& input, const PoolWindows& windows);
Tensor adaptive_average_pool(const Tensor& input, const PoolWindows& windows);

}  // namespace emery
