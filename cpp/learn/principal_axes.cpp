#include "learn/principal_axes.h"

#include "core/host.h"
#include "learn/dot_products.h"

namespace emery {
namespace {

template <class T>
double dot_in_double(const T* a, const T* b, int64_t count) {
  double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
  for (int64_t i = 0; i < count; ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum;
}

// Modified Gram-Schmidt. A row that all but vanishes would not come out orthogonal, and is zeroed.
void orthonormalise(std::vector<float>& rows, int64_t features) {
  std::vector<double> wide(rows.begin(), rows.end());
  for (double* row = wide.data(); row < wide.data() + wide.size(); row += features) {
    const double before = dot_in_double(row, row, features);
    for (const double* earlier = wide.data(); earlier < row; earlier += features) {
      const double overlap = dot_in_double(row, earlier, features);
#pragma omp simd
      for (int64_t f = 0; f < features; ++f) row[f] -= overlap * earlier[f];
    }
    const double after = dot_in_double(row, row, features);
    const double scale = after > 1e-8 * before ? 1 / std::sqrt(after) : 0;
    for (int64_t f = 0; f < features; ++f) row[f] *= scale;
    check_interrupt();
  }
  std::copy(wide.begin(), wide.end(), rows.begin());
}

}  // namespace

// Subspace iteration, starting from the first points of the sample.
std::vector<float> rough_principal_axes(Points<float> sample, int64_t count, double least_share) {
  constexpr int kRounds = 2;
  const int64_t features = sample.features;
  std::vector<float> axes(sample[0], sample[count]), scores(count * sample.count);
  const double variance = dot_in_double(sample.data, sample.data, sample.count * features);
  for (int round = 0; round < kRounds; ++round) {
    dot_products<float>({axes.data(), count, features}, sample, scores.data());
    if (round &&
        !(dot_in_double(scores.data(), scores.data(), scores.size()) > least_share * variance))
      return {};
    kernels<GemmKernels<float>>().gemm({count,
                                        features,
                                        sample.count,
                                        {scores.data(), sample.count, 1},
                                        {sample.data, features, 1},
                                        axes.data(),
                                        features});
    orthonormalise(axes, features);
  }
  return axes;
}

}  // namespace emery
