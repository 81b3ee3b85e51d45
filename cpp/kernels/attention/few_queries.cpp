// Decoding reads a long cache of keys and values once, for one query or a few. Here the lanes run
// along the head and the keys, and threads take stretches of keys, whose softmaxes are then merged.

#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/attention/common.h"
#include "kernels/denormals.h"
#include "kernels/gemm.h"

namespace emery::EMERY_ISA::attention {
namespace {

constexpr int64_t kStretchKeys = 512;

// A query's result on one stretch is its peak, its total weight and its weighted sum of values.
enum Field { kPeak, kTotal, kSums };

template <class T>
void weigh(T* scores, const T* mask, int64_t keys, T scale, T* result) {
  T peak = kLowest<T>, total = 0;
#pragma omp simd
  for (int64_t j = 0; j < keys; ++j) scores[j] = scores[j] * scale + (mask ? mask[j] : 0);
#pragma omp simd reduction(max : peak)
  for (int64_t j = 0; j < keys; ++j) peak = max(peak, scores[j]);
#pragma omp simd reduction(+ : total)
  for (int64_t j = 0; j < keys; ++j) total += scores[j] = math::decay(scores[j] - peak);
  result[kPeak] = peak;
  result[kTotal] = total;
}

template <class T>
void attend_to_stretch(const Attention<T>& p, int64_t head, int64_t first, T* scores, T* results) {
  const int64_t keys = min(kStretchKeys, p.keys - first), size = kSums + p.value_width;
  gemm<T>({p.queries,
           keys,
           p.key_width,
           {row_of(p.query, p.heads, head), p.query.row_stride, 1},
           {row_of(p.key, p.heads, head, first), 1, p.key.row_stride},
           scores,
           kStretchKeys});
  for (int64_t query = 0; query < p.queries; ++query) {
    const T* const mask = p.mask.data ? row_of(p.mask, p.heads, head, query) + first : nullptr;
    weigh(scores + query * kStretchKeys, mask, keys, p.scale, results + query * size);
  }
  gemm<T>({p.queries,
           p.value_width,
           keys,
           {scores, kStretchKeys, 1},
           {row_of(p.value, p.heads, head, first), p.value.row_stride, 1},
           results + kSums,
           size});
}

// Merges one query's results, which lie `stride` apart.
template <class T>
void merge(const Attention<T>& p, int64_t head, int64_t query, T* results, int64_t count,
           int64_t stride) {
  T peak = kLowest<T>, total = 0;
  for (int64_t i = 0; i < count; ++i) peak = max(peak, results[i * stride + kPeak]);
  T* const output = row_of(p.output, p.heads, head, query);
  for (int64_t i = 0; i < count; ++i) {
    const T* const result = results + i * stride;
    const T shrink = math::decay(result[kPeak] - peak);
    total += shrink * result[kTotal];
#pragma omp simd
    for (int64_t j = 0; j < p.value_width; ++j)
      output[j] = (i ? output[j] : 0) + shrink * result[kSums + j];
  }
  const T normalizer = normalizer_of(total);
  for (int64_t j = 0; j < p.value_width; ++j) output[j] *= normalizer;
  if (!p.peaks) return;
  p.peaks[head * p.queries + query] = peak;
  p.normalizers[head * p.queries + query] = normalizer;
}

}  // namespace

template <class T>
void attend_with_few_queries(const Attention<T>& p) {
  const int64_t heads = p.batch * p.heads, stretches = divide_up(p.keys, kStretchKeys);
  const int64_t size = kSums + p.value_width, stride = p.queries * size;
  const Scratch<T> results(heads * stretches * stride);
  const int64_t side_by_side = p.key.head_stride < p.key.row_stride ? p.heads : 1;
  // Memory limits this, at about 12 bytes a cycle.
  const double cycles = 500 + p.keys * (p.key_width + p.value_width) * sizeof(T) / 12.0 / stretches;
  parallel_for(heads * stretches, cycles, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    const Scratch<T> scores(p.queries * kStretchKeys);
    for (int64_t task = begin; task < end; ++task) {
      // Stretches are taken in the order in which they lie in memory.
      const int64_t head = task / (side_by_side * stretches) * side_by_side + task % side_by_side,
                    stretch = task / side_by_side % stretches;
      attend_to_stretch(p, head, stretch * kStretchKeys, scores.data(),
                        &results[(head * stretches + stretch) * stride]);
    }
  });
  parallel_for(heads, 0.5 * stretches * stride, [&](int64_t begin, int64_t end) {
    for (int64_t head = begin; head < end; ++head) {
      for (int64_t query = 0; query < p.queries; ++query)
        merge(p, head, query, &results[head * stretches * stride + query * size], stretches,
              stride);
    }
  });
}

template void attend_with_few_queries(const Attention<float>&);
template void attend_with_few_queries(const Attention<double>&);

}  // namespace emery::EMERY_ISA::attention
