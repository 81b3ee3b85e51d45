// Decoding reads a long cache of keys and values once, for one query or a few. Here the lanes run
// along the head and the keys, and forward, threads take stretches of keys and merge their
// softmaxes.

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

// The keys from `first` on that one head takes at once. Its scores have a row for each query.
template <class T>
struct Stretch {
  const Attention<T>& p;
  int64_t head, first, keys = min(kStretchKeys, p.keys - first);

  // dots = queries keys^T, for any operands with a row for each query and each key.
  void dot(const Heads<const T>& by_query, const Heads<const T>& by_key, int64_t width,
           T* dots) const {
    gemm<T>({p.queries,
             keys,
             width,
             {row_of(by_query, p.heads, head), by_query.row_stride, 1},
             {row_of(by_key, p.heads, head, first), 1, by_key.row_stride},
             dots,
             kStretchKeys});
  }

  // sums = weights by_key, with a row for each query.
  void gather(const T* weights, const Heads<const T>& by_key, int64_t width, T* sums,
              int64_t stride, bool accumulate) const {
    gemm<T>({p.queries,
             width,
             keys,
             {weights, kStretchKeys, 1},
             {row_of(by_key, p.heads, head, first), by_key.row_stride, 1},
             sums,
             stride,
             nullptr,
             accumulate});
  }

  // by_key = weights^T by_query. So few terms leave a register tile nothing to save.
  void spread(const T* weights, const Heads<const T>& by_query, int64_t width,
              const Heads<T>& by_key) const {
    const T* const rows = row_of(by_query, p.heads, head);
    T* sums = row_of(by_key, p.heads, head, first);
    for (int64_t key = 0; key < keys; ++key, sums += by_key.row_stride) {
      for (int64_t query = 0; query < p.queries; ++query) {
        const T weight = weights[query * kStretchKeys + key];
        const T* const row = rows + query * by_query.row_stride;
#pragma omp simd
        for (int64_t j = 0; j < width; ++j) sums[j] = (query ? sums[j] : 0) + weight * row[j];
      }
    }
  }

  void score(T* scores) const {
    dot(p.query, p.key, p.key_width, scores);
    const T scale = p.scale;
    for (int64_t query = 0; query < p.queries; ++query, scores += kStretchKeys) {
      const T* const mask = p.mask.data ? row_of(p.mask, p.heads, head, query) + first : nullptr;
#pragma omp simd
      for (int64_t j = 0; j < keys; ++j) scores[j] = scores[j] * scale + (mask ? mask[j] : 0);
    }
  }
};

template <class T>
void attend(const Stretch<T>& stretch, T* scores, T* results) {
  const Attention<T>& p = stretch.p;
  const int64_t keys = stretch.keys, size = kSums + p.value_width;
  stretch.score(scores);
  for (int64_t query = 0; query < p.queries; ++query) {
    T* const row = scores + query * kStretchKeys;
    T peak = kLowest<T>, total = 0;
#pragma omp simd reduction(max : peak)
    for (int64_t j = 0; j < keys; ++j) peak = max(peak, row[j]);
#pragma omp simd reduction(+ : total)
    for (int64_t j = 0; j < keys; ++j) total += row[j] = math::decay(row[j] - peak);
    results[query * size + kPeak] = peak;
    results[query * size + kTotal] = total;
  }
  stretch.gather(scores, p.value, p.value_width, results + kSums, size, false);
}

template <class T>
void differentiate(const Stretch<T>& stretch, const AttentionGradients<T>& grads, T* scores,
                   T* score_grads) {
  const Attention<T>& p = stretch.p;
  const int64_t head = stretch.head, keys = stretch.keys;
  stretch.score(scores);
  stretch.dot(grads.output, p.value, p.value_width, score_grads);
  for (int64_t query = 0; query < p.queries; ++query) {
    T *const row = scores + query * kStretchKeys, *const grad = score_grads + query * kStretchKeys;
    const T peak = p.peaks[head * p.queries + query], scale = p.scale,
            normalizer = p.normalizers[head * p.queries + query],
            mean = mean_weight_gradient(row_of(grads.output, p.heads, head, query),
                                        row_of(p.output, p.heads, head, query), p.value_width);
#pragma omp simd
    for (int64_t j = 0; j < keys; ++j) {
      row[j] = math::decay(row[j] - peak) * normalizer;
      grad[j] = row[j] * (grad[j] - mean);
    }
    if (grads.mask.data) {
      __builtin_memcpy(row_of(grads.mask, p.heads, head, query) + stretch.first, grad,
                       keys * sizeof(T));
    }
    for (int64_t j = 0; j < keys; ++j) grad[j] *= scale;
  }
  stretch.gather(score_grads, p.key, p.key_width, row_of(grads.query, p.heads, head),
                 grads.query.row_stride, stretch.first > 0);
  stretch.spread(score_grads, p.query, p.key_width, grads.key);
  stretch.spread(scores, grads.output, p.value_width, grads.value);
}

// Memory limits a pass over one head's keys and values, at about 12 bytes a cycle.
template <class T>
double head_cycles(const Attention<T>& p) {
  return 500 + p.keys * (p.key_width + p.value_width) * sizeof(T) / 12.0;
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
  parallel_for(heads * stretches, head_cycles(p) / stretches, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    const Scratch<T> scores(p.queries * kStretchKeys);
    for (int64_t task = begin; task < end; ++task) {
      // Stretches are taken in the order in which they lie in memory.
      const int64_t head = task / (side_by_side * stretches) * side_by_side + task % side_by_side,
                    stretch = task / side_by_side % stretches;
      attend<T>({p, head, stretch * kStretchKeys}, scores.data(),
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

template <class T>
void differentiate_few_queries(const Attention<T>& p, const AttentionGradients<T>& grads) {
  parallel_for(p.batch * p.heads, 2 * head_cycles(p), [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    const Scratch<T> scores(p.queries * kStretchKeys), score_grads(p.queries * kStretchKeys);
    for (int64_t head = begin; head < end; ++head) {
      for (int64_t first = 0; first < p.keys; first += kStretchKeys)
        differentiate<T>({p, head, first}, grads, scores.data(), score_grads.data());
    }
  });
}

template void differentiate_few_queries(const Attention<float>&, const AttentionGradients<float>&);
template void differentiate_few_queries(const Attention<double>&,
                                        const AttentionGradients<double>&);
template void attend_with_few_queries(const Attention<float>&);
template void attend_with_few_queries(const Attention<double>&);

}  // namespace emery::EMERY_ISA::attention
