#include "ops/mixing.h"

#include <algorithm>
#include <numeric>

#include "autograd/history.h"
#include "kernels/resample.h"
#include "ops/creation.h"

namespace emery {
namespace {

// A mixture's entries in order of their targets, by a stable counting sort.
template <class T>
class SortedMixture {
 public:
  explicit SortedMixture(const Mixture& mixture)
      : starts_(mixture.outputs + 2),
        taps_{mixture.inputs, mixture.outputs, starts_.data(), mixture.sources.data<int64_t>(),
              mixture.weights.data<T>()} {
    const std::span targets(mixture.targets.data<int64_t>(), mixture.targets.numel());
    if (std::ranges::is_sorted(targets)) {
      for (size_t k = 0; k < targets.size(); ++k) starts_[targets[k] + 1] = k + 1;
      std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), std::ranges::max);
      return;
    }
    // Counts start two places up, so that filling each row leaves the next one's start in place.
    for (const int64_t target : targets) ++starts_[target + 2];
    std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
    sources_.resize(targets.size());
    weights_.resize(targets.size());
    for (size_t k = 0; k < targets.size(); ++k) {
      const int64_t place = starts_[targets[k] + 1]++;
      sources_[place] = taps_.sources[k];
      weights_[place] = taps_.weights[k];
    }
    taps_.sources = sources_.data();
    taps_.weights = weights_.data();
  }

  operator const Taps<T>&() const { return taps_; }

 private:
  PoolVector<int64_t> starts_, sources_;
  PoolVector<T> weights_;
  Taps<T> taps_;
};

// The transpose of the mixture whose tensors were saved from position `first` on.
Mixture saved_transpose(const Backward& pass, int first, int dim) {
  const Dims& shape = pass.input_shape(0);
  return {pass.grad().size(dim), shape[shape.size() + dim], pass.saved(first + 1),
          pass.saved(first), pass.saved(first + 2)};
}

}  // namespace

Tensor mix_rows(const char* op, const Mixture& mixture, const Tensor& input) {
  Tensor result = empty({mixture.outputs, input.size(1)}, input.dtype());
  if (result.numel() > 0) {
    with_real(input.dtype(), [&]<class T>(T) {
      kernels<ResampleKernels<T>>().mix_rows(SortedMixture<T>(mixture), packed(input).data<T>(),
                                             result.data<T>(), input.size(1));
    });
  }
  if (tracks(input)) {
    record(op, {result}, {input}, {mixture.targets, mixture.sources, mixture.weights},
           [op](Backward& pass) {
             pass.set(0, mix_rows(op, saved_transpose(pass, 0, -2), pass.grad()));
           });
  }
  return result;
}

Tensor mix_planes(const char* op, const Mixture& vertical, const Mixture& horizontal,
                  const Tensor& input) {
  Dims shape = input.shape().slice(0, input.ndim() - 2);
  const int64_t planes = shape.product();
  shape.push_back(vertical.outputs);
  shape.push_back(horizontal.outputs);
  Tensor result = input.numel() > 0 ? empty(shape, input.dtype()) : zeros(shape, input.dtype());
  if (input.numel() > 0 && result.numel() > 0) {
    with_real(input.dtype(), [&]<class T>(T) {
      kernels<ResampleKernels<T>>().mix_planes(SortedMixture<T>(vertical),
                                               SortedMixture<T>(horizontal),
                                               packed(input).data<T>(), result.data<T>(), planes);
    });
  }
  if (tracks(input)) {
    record(op, {result}, {input},
           {vertical.targets, vertical.sources, vertical.weights, horizontal.targets,
            horizontal.sources, horizontal.weights},
           [op](Backward& pass) {
             pass.set(0, mix_planes(op, saved_transpose(pass, 0, -2), saved_transpose(pass, 3, -1),
                                    pass.grad()));
           });
  }
  return result;
}

}  // namespace emery
