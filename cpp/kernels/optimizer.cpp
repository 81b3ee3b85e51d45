#include "kernels/optimizer.h"

#include "core/parallel.h"
#include "kernels/denormals.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {
namespace {

// Whole vectors on every instruction set, so that an element's place in its vector, and with it
// its bits, do not depend on where the threads' shares meet.
constexpr int64_t kUpdateBlock = 64;

// Cuts each segment into blocks, and gives a thread the same fraction of every segment: the rows of
// a weight whose gradient it has just computed. Calls visit(segment, begin, end, block) on runs of
// blocks, where `block` numbers the run's first among all the segments' blocks.
template <int64_t Block, class Visit>
void share_blocks(const Segment* segments, int64_t count, double cycles_per_float, Visit visit) {
  const auto blocks_of = [](const Segment& segment) { return (segment.count + Block - 1) / Block; };
  int64_t blocks = 0, floats = 0;
  for (int64_t i = 0; i < count; ++i) {
    blocks += blocks_of(segments[i]);
    floats += segments[i].count << segments[i].float64;
  }
  if (blocks == 0) return;
  parallel_for(blocks, cycles_per_float * floats / blocks, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    int64_t first = 0;
    for (const Segment* segment = segments; segment < segments + count; ++segment) {
      const int64_t own = blocks_of(*segment);
      const auto edge = [&](int64_t item) {
        return static_cast<int64_t>(static_cast<double>(own) * item / blocks);
      };
      const int64_t from = edge(begin), to = end == blocks ? own : edge(end);
      if (from < to) visit(*segment, from * Block, min(to * Block, segment->count), first + from);
      first += own;
    }
  });
}

// One vector's place in a segment's arrays. Rules load everything before they store anything: large
// arrays all start on a page boundary, and a load waits for a store to the same offset in any page.
template <class T, bool Whole>
struct Place {
  Vec<T> read(const void* array) const {
    const T* source = static_cast<const T*>(array) + offset;
    return Whole ? load(source) : load_first(source, lanes);
  }
  void write(void* array, Vec<T> vector) const {
    T* target = static_cast<T*>(array) + offset;
    Whole ? store(target, vector) : store_first(target, vector, lanes);
  }
  int64_t offset;
  int lanes;
};

template <class V>
V square_root(V x) {
#if defined(__AVX512F__)
  if constexpr (sizeof(x[0]) == 4) return _mm512_maskz_sqrt_ps(-1, x);
  if constexpr (sizeof(x[0]) == 8) return _mm512_maskz_sqrt_pd(-1, x);
#elif defined(__AVX2__)
  if constexpr (sizeof(x[0]) == 4) return _mm256_sqrt_ps(x);
  if constexpr (sizeof(x[0]) == 8) return _mm256_sqrt_pd(x);
#else
  for (size_t lane = 0; lane < sizeof x / sizeof x[0]; ++lane) x[lane] = __builtin_sqrt(x[lane]);
  return x;
#endif
}

// The gradient that is descended.
template <class T>
auto direction(const Descent& rule) {
  return [sign = T(rule.maximize ? -1 : 1), decay = T(rule.weight_decay),
          decays = rule.weight_decay != 0](Vec<T> grad, Vec<T> value) {
    return decays ? sign * grad + decay * value : sign * grad;
  };
}

// Moves a mean towards a sample, measuring from whichever of the two the result is nearer.
template <class T>
auto running_mean(double keep) {
  const bool from_mean = keep > 0.5;
  return [from_mean, weight = T(from_mean ? 1 - keep : -keep)](Vec<T> mean, Vec<T> sample) {
    return (from_mean ? mean : sample) + weight * (sample - mean);
  };
}

template <class T>
auto running_square(double keep) {
  return [old = T(keep), fresh = T(1 - keep)](Vec<T> mean, Vec<T> sample) {
    return old * mean + fresh * sample * sample;
  };
}

// Each `updater` returns the function that applies its rule at one Place of the segment.

template <class T>
auto updater(const Sgd& rule, const Segment& s) {
  return [s, descend = direction<T>(rule), lr = T(rule.lr), momentum = T(rule.momentum),
          intake = T(s.step == 1 ? 1 : 1 - rule.dampening), nesterov = rule.nesterov](auto at) {
    const Vec<T> value = at.read(s.values);
    Vec<T> change = descend(at.read(s.grad), value);
    if (s.buffers[0]) {
      const Vec<T> velocity = momentum * at.read(s.buffers[0]) + intake * change;
      at.write(s.buffers[0], velocity);
      change = nesterov ? change + momentum * velocity : velocity;
    }
    at.write(s.values, value - lr * change);
  };
}

// Both bias corrections are folded into factors, which leaves the divider one square root and one
// division for each element: about a cycle on AVX2, and less than the memory takes.
template <class T>
auto updater(const Adam& rule, const Segment& s) {
  const double decoupled = rule.decoupled_weight_decay ? rule.weight_decay : 0;
  return [s, descend = direction<T>({rule.lr, rule.weight_decay - decoupled, rule.maximize}),
          next_mean = running_mean<T>(rule.beta1), next_square = running_square<T>(rule.beta2),
          shrink = T(1 - rule.lr * decoupled), eps = T(rule.eps),
          rate = T(rule.lr / (1 - __builtin_pow(rule.beta1, s.step))),
          unbias = T(1 / __builtin_sqrt(1 - __builtin_pow(rule.beta2, s.step)))](auto at) {
    const Vec<T> value = at.read(s.values), grad = descend(at.read(s.grad), value);
    const Vec<T> mean = next_mean(at.read(s.buffers[0]), grad);
    const Vec<T> square = next_square(at.read(s.buffers[1]), grad);
    Vec<T> spread = square;
    if (s.buffers[2]) {
      const Vec<T> largest = at.read(s.buffers[2]);
      spread = largest > square ? largest : square;
      at.write(s.buffers[2], spread);
    }
    at.write(s.buffers[0], mean);
    at.write(s.buffers[1], square);
    at.write(s.values, shrink * value - rate * mean / (square_root(spread) * unbias + eps));
  };
}

template <class T>
auto updater(const RmsProp& rule, const Segment& s) {
  return [s, descend = direction<T>(rule), next_mean = running_mean<T>(rule.alpha),
          next_square = running_square<T>(rule.alpha), lr = T(rule.lr), eps = T(rule.eps),
          momentum = T(rule.momentum)](auto at) {
    const Vec<T> value = at.read(s.values), grad = descend(at.read(s.grad), value);
    const Vec<T> square = next_square(at.read(s.buffers[0]), grad);
    const Vec<T> velocity = s.buffers[1] ? at.read(s.buffers[1]) : Vec<T>{};
    Vec<T> spread = square;
    if (s.buffers[2]) {
      const Vec<T> mean = next_mean(at.read(s.buffers[2]), grad);
      at.write(s.buffers[2], mean);
      // Rounding can take the variance of a steady gradient below zero.
      spread -= mean * mean;
      spread = spread < 0 ? Vec<T>{} : spread;
    }
    const Vec<T> change = momentum * velocity + grad / (square_root(spread) + eps);
    if (s.buffers[1]) at.write(s.buffers[1], change);
    at.write(s.buffers[0], square);
    at.write(s.values, value - lr * change);
  };
}

template <class T>
auto updater(const Adagrad& rule, const Segment& s) {
  return [s, descend = direction<T>(rule), eps = T(rule.eps),
          rate = T(rule.lr / (1 + (s.step - 1) * rule.lr_decay))](auto at) {
    const Vec<T> value = at.read(s.values), grad = descend(at.read(s.grad), value);
    const Vec<T> sum = at.read(s.buffers[0]) + grad * grad;
    at.write(s.buffers[0], sum);
    at.write(s.values, value - rate * grad / (square_root(sum) + eps));
  };
}

template <class T>
auto updater(const Adadelta& rule, const Segment& s) {
  return [s, descend = direction<T>(rule), next_square = running_square<T>(rule.rho),
          lr = T(rule.lr), eps = T(rule.eps)](auto at) {
    const Vec<T> value = at.read(s.values), grad = descend(at.read(s.grad), value);
    const Vec<T> square = next_square(at.read(s.buffers[0]), grad), past = at.read(s.buffers[1]);
    const Vec<T> change = square_root((past + eps) / (square + eps)) * grad;
    at.write(s.buffers[0], square);
    at.write(s.buffers[1], next_square(past, change));
    at.write(s.values, value - lr * change);
  };
}

template <class T>
auto updater(const Scale& rule, const Segment& s) {
  return [s, factor = T(rule.factor)](auto at) { at.write(s.values, at.read(s.values) * factor); };
}

template <class T>
auto updater(const Clamp& rule, const Segment& s) {
  return [s, limit = broadcast(T(rule.limit))](auto at) {
    const Vec<T> value = at.read(s.values), raised = value < -limit ? -limit : value;
    at.write(s.values, raised > limit ? limit : raised);
  };
}

template <class T, class Rule>
[[gnu::flatten]] void update(const Rule& rule, const Segment& segment, int64_t begin, int64_t end) {
  const auto update_at = updater<T>(rule, segment);
  for (; begin + kLanes<T> <= end; begin += kLanes<T>) update_at(Place<T, true>{begin, kLanes<T>});
  if (begin < end) update_at(Place<T, false>{begin, static_cast<int>(end - begin)});
}

template <class Rule>
void apply(const Rule& rule, const Segment* segments, int64_t count) {
  constexpr double kCycles = __is_base_of(Descent, Rule) ? 1 : 0.25;
  share_blocks<kUpdateBlock>(segments, count, kCycles,
                             [&](const Segment& segment, int64_t begin, int64_t end, int64_t) {
                               segment.float64 ? update<double>(rule, segment, begin, end)
                                               : update<float>(rule, segment, begin, end);
                             });
}

template <class T>
double sum_block(const void* array, int64_t begin, int64_t end) {
  constexpr int kChains = 8;  // Hides the FMA's latency, and keeps each sum short.
  const T* values = static_cast<const T*>(array);
  Vec<T> chains[kChains] = {}, sum{};
  int64_t i = begin;
  while (i + kChains * kLanes<T> <= end) {
#pragma GCC unroll 8
    for (Vec<T>& chain : chains) {
      const Vec<T> x = load(values + i);
      chain += x * x;
      i += kLanes<T>;
    }
  }
  for (; i < end; i += kLanes<T>) {
    const Vec<T> x = load_first(values + i, min<int64_t>(kLanes<T>, end - i));
    sum += x * x;
  }
#pragma GCC unroll 8
  for (const Vec<T>& chain : chains) sum += chain;
  if (const T total = sum_lanes(sum); !__builtin_isinf(total)) return total;

  // Exploding gradients are what gets clipped, and their squares overflow long before they do.
  double total = 0;
  for (i = begin; i < end; ++i) total += double{values[i]} * values[i];
  return total;
}

void sum_squares(const Segment* segments, int64_t count, double* block_sums) {
  constexpr int64_t kBlock = NormKernel::kBlock;
  share_blocks<kBlock>(segments, count, 0.25,
                       [&](const Segment& segment, int64_t begin, int64_t end, int64_t block) {
                         const auto sum = segment.float64 ? sum_block<double> : sum_block<float>;
                         for (; begin < end; begin += kBlock)
                           block_sums[block++] =
                               sum(segment.values, begin, min(begin + kBlock, end));
                       });
}

}  // namespace

EMERY_EXPORT(UpdateKernel<Sgd>, {apply<Sgd>})
EMERY_EXPORT(UpdateKernel<Adam>, {apply<Adam>})
EMERY_EXPORT(UpdateKernel<RmsProp>, {apply<RmsProp>})
EMERY_EXPORT(UpdateKernel<Adagrad>, {apply<Adagrad>})
EMERY_EXPORT(UpdateKernel<Adadelta>, {apply<Adadelta>})
EMERY_EXPORT(UpdateKernel<Scale>, {apply<Scale>})
EMERY_EXPORT(UpdateKernel<Clamp>, {apply<Clamp>})
EMERY_EXPORT(NormKernel, {sum_squares})

}  // namespace emery::EMERY_ISA
