#include "kernels/word_vectors.h"

#include "core/parallel.h"
#include "kernels/math.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {
namespace {

constexpr int kTargets = WordVectorKernels::kTargets, kWidth = kLanes<float>;
// A step's gradients are all taken at one point, so wider windows take several steps.
constexpr int kMostContexts = 6;

// Adds the products of some contexts with the targets to sums[context][target], lane by lane.
template <int Contexts>
[[gnu::always_inline]] inline void window_products(float* const* contexts, float* const* targets,
                                                   int64_t size, Vec<float>* sums) {
  constexpr int kRows = min(Contexts, (kRegisters - 2) / (kTargets + 1));
  Vec<float> tile[kRows * kTargets] = {};
  for (int64_t i = 0; i < size; i += kWidth) {
    Vec<float> rows[kRows];
    for (int c = 0; c < kRows; ++c) rows[c] = load(contexts[c] + i);
#pragma GCC unroll 6
    for (int t = 0; t < kTargets; ++t) {
      const Vec<float> target = in_register(load(targets[t] + i));
      for (int c = 0; c < kRows; ++c) tile[c * kTargets + t] += rows[c] * target;
    }
  }
#pragma GCC unroll 24
  for (int pair = 0; pair < kRows * kTargets; ++pair) sums[pair] = tile[pair];
  if constexpr (Contexts > kRows) {
    window_products<Contexts - kRows>(contexts + kRows, targets, size, sums + kRows * kTargets);
  }
}

// Lane i is the sum of the lanes of vectors[i], which are overwritten.
[[gnu::always_inline]] inline Vec<float> sum_each(Vec<float>* vectors) {
  transpose<float>(vectors);
  for (int half = kWidth / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) vectors[i] += vectors[i + half];
  }
  return vectors[0];
}

// Which target each pair has.
constexpr struct PairTargets {
  float of[kMostContexts * kTargets + kWidth];
  constexpr PairTargets() {
    for (int pair = 0; float& target : of) target = pair++ % kTargets;
  }
} kPairTargets;

// Turns the lanes of each pair's product into its step size, for a multiple of kWidth pairs.
[[gnu::noinline]] void window_steps(Vec<float>* sums, int pairs, float used, float first_label,
                                    float rate, float* steps) {
  for (int first = 0; first < pairs; first += kWidth) {
    Vec<float> block[kWidth];
#pragma GCC unroll 16
    for (int i = 0; i < kWidth; ++i) block[i] = sums[first + i];
    store(steps + first, sum_each(block));
  }
  // Beyond this a pair is learned, or hopeless. The bound keeps denormal numbers out of the steps.
  constexpr float kLargestScore = 20;
#pragma omp simd
  for (int pair = 0; pair < pairs; ++pair) {
    const float target = kPairTargets.of[pair];
    const float chance = math::sigmoid(min(max(steps[pair], -kLargestScore), kLargestScore));
    steps[pair] = ((target == 0 ? first_label : 0) - chance) * (target < used ? rate : 0);
  }
}

template <int Contexts>
void train_contexts(float* const* context_rows, int count, float* const* target_rows, int used,
                    float first_label, float rate, int64_t size) {
  if constexpr (Contexts > 1) {
    if (count < Contexts) {
      return train_contexts<Contexts - 1>(context_rows, count, target_rows, used, first_label, rate,
                                          size);
    }
  }
  // Local copies, which the stores below cannot alias.
  float *contexts[Contexts], *targets[kTargets];
  for (int c = 0; c < Contexts; ++c) contexts[c] = context_rows[c];
  for (int t = 0; t < kTargets; ++t) targets[t] = target_rows[t];

  constexpr int kPairs = (Contexts * kTargets + kWidth - 1) / kWidth * kWidth;
  Vec<float> sums[kPairs];
  window_products<Contexts>(contexts, targets, size, sums);
#pragma GCC unroll 16
  for (int pair = Contexts * kTargets; pair < kPairs; ++pair) sums[pair] = Vec<float>{};
  alignas(kVectorBytes) float steps[kPairs];
  window_steps(sums, kPairs, used, first_label, rate, steps);

  for (int64_t i = 0; i < size; i += kWidth) {
    Vec<float> before[kTargets], changes[kTargets] = {};
    for (int t = 0; t < kTargets; ++t) before[t] = load(targets[t] + i);
#pragma GCC unroll 6
    for (int c = 0; c < Contexts; ++c) {
      const Vec<float> context = load(contexts[c] + i);
      Vec<float> moved = context;
#pragma GCC unroll 6
      for (int t = 0; t < kTargets; ++t) {
        const Vec<float> step = broadcast(steps[c * kTargets + t]);
        moved += step * before[t];
        changes[t] += step * context;
      }
      store(contexts[c] + i, moved);
    }
    // Read again, since a target may repeat.
    for (int t = 0; t < kTargets; ++t) store(targets[t] + i, load(targets[t] + i) + changes[t]);
  }
}

void train_window(float* const* contexts, int64_t count, float* const* targets, int used,
                  float first_label, float rate, int64_t size) {
  for (int64_t first = 0; first < count; first += kMostContexts) {
    train_contexts<kMostContexts>(contexts + first, min<int64_t>(count - first, kMostContexts),
                                  targets, used, first_label, rate, size);
  }
}

// Adding the copies' changes is right where they are unrelated, as for a rare word. But every shard
// takes a frequent word most of the way to one optimum, and there the sum overshoots and training
// diverges. The ratio of the changes' squares to their sum's is 1 in the first case, and 1 / count
// in the second.
void merge_copies(float* row, const float* const* copies, int count, int64_t size) {
  // Equal changes move the row this many times as far as one. Below 2, an overshoot dies away.
  constexpr float kLargestGain = 1.5;
  Vec<float> squares{}, total_squares{};
  const auto total_change = [&](int64_t i, Vec<float> before) {
    Vec<float> total{};
    for (int copy = 0; copy < count; ++copy) {
      const Vec<float> change = load(copies[copy] + i) - before;
      total += change;
      squares += change * change;
    }
    return total;
  };
  for (int64_t i = 0; count > 1 && i < size; i += kWidth) {
    const Vec<float> total = total_change(i, load_first(row + i, min<int64_t>(size - i, kWidth)));
    total_squares += total * total;
  }
  const float allowed = kLargestGain * sum_lanes(squares), found = sum_lanes(total_squares);
  const float scale = found > allowed ? allowed / found : 1;
  for (int64_t i = 0; i < size; i += kWidth) {
    const int lanes = min<int64_t>(size - i, kWidth);
    const Vec<float> before = load_first(row + i, lanes);
    store_first(row + i, before + scale * total_change(i, before), lanes);
  }
}

void cosines(const float* rows, int64_t count, int64_t size, const float* unit, float* result) {
  parallel_for(count, 20 + size / 2, [=](int64_t row, int64_t end) {
    for (; row < end; ++row) {
      Vec<float> products{}, squares{};
      const auto add = [&](Vec<float> values, Vec<float> direction) {
        products += values * direction;
        squares += values * values;
      };
      const float* values = rows + row * size;
      int64_t i = 0;
      for (; i + kWidth <= size; i += kWidth) add(load(values + i), load(unit + i));
      add(load_first(values + i, size - i), load_first(unit + i, size - i));
      const float length = __builtin_sqrtf(sum_lanes(squares));
      result[row] = length > 0 ? min(max(sum_lanes(products) / length, -1.0f), 1.0f) : 0;
    }
  });
}

}  // namespace

EMERY_EXPORT(WordVectorKernels, {train_window, merge_copies, cosines})

}  // namespace emery::EMERY_ISA
