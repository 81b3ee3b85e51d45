#include "kernels/resample.h"

#include <type_traits>

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {
namespace {

template <class T>
[[gnu::always_inline]] inline Vec<T> load_some(const T* source, int count) {
  return count == kLanes<T> ? load(source) : load_first(source, count);
}

// Writes one row, of at least a vector, of each matrix. Its few taps stay in registers.
template <int Count, class T>
void blend_row(const Taps<T>& taps, int64_t first, const T* input, T* target, int64_t width,
               int64_t matrices) {
  const T* const upper = input + taps.sources[first] * width;
  const T* const lower = input + taps.sources[first + Count - 1] * width;
  const T upper_weight = taps.weights[first], lower_weight = taps.weights[first + Count - 1];
  for (int64_t m = 0; m < matrices; ++m) {
    const int64_t from = m * taps.inputs * width, to = m * taps.outputs * width;
    const auto write = [&](int64_t at) {
      Vec<T> sum = upper_weight * load(upper + from + at);
      if constexpr (Count == 2) sum += lower_weight * load(lower + from + at);
      store(target + to + at, sum);
    };
    for (int64_t at = 0; at + kLanes<T> < width; at += kLanes<T>) write(at);
    write(width - kLanes<T>);
  }
}

// Writes rows `begin` to `end` of each of several matrices, which lie one after another.
template <class T>
[[gnu::flatten]] void mix_some_rows(const Taps<T>& given, const T* input, T* output, int64_t width,
                                    int64_t matrices, int64_t begin, int64_t end) {
  const Taps<T> taps = given;
  const int64_t before = taps.inputs * width, after = taps.outputs * width;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t first = taps.starts[row], last = taps.starts[row + 1];
    T* const target = output + row * width;
    if (first == last) {
      int64_t rows = 1;
      for (; row + 1 < end && taps.starts[row + 2] == last; ++row) ++rows;
      for (int64_t m = 0; m < matrices; ++m)
        __builtin_memset(target + m * after, 0, rows * width * sizeof(T));
      continue;
    }
    if (last - first <= 2 && width >= kLanes<T>) {
      last - first == 1 ? blend_row<1>(taps, first, input, target, width, matrices)
                        : blend_row<2>(taps, first, input, target, width, matrices);
      continue;
    }
    // Mixes Across vectors of Down matrices, or `lanes` elements if that is less than a vector.
    const auto mix = [&]<int Across, int Down>(int64_t matrix, int64_t at, int lanes) {
      const auto place = [](int v, int64_t stride) {
        return v / Across * stride + v % Across * kLanes<T>;
      };
      Vec<T> sums[Across * Down] = {};
      for (int64_t k = first; k < last; ++k) {
        const T* source = input + matrix * before + taps.sources[k] * width + at;
#pragma GCC unroll 8
        for (int v = 0; v < Across * Down; ++v)
          sums[v] += taps.weights[k] * load_some(source + place(v, before), lanes);
      }
#pragma GCC unroll 8
      for (int v = 0; v < Across * Down; ++v)
        store_first(target + matrix * after + at + place(v, after), sums[v], lanes);
    };
    const auto sweep = [&]<int Across, int Down>(int64_t matrix) {
      constexpr int kStep = kLanes<T>;
      if (width < kStep) return mix.template operator()<1, Down>(matrix, 0, width);
      int64_t at = 0;
      for (; at + Across * kStep <= width; at += Across * kStep)
        mix.template operator()<Across, Down>(matrix, at, kStep);
      // The last vector overlaps the one before.
      for (; at < width; at += kStep)
        mix.template operator()<1, Down>(matrix, min(at, width - kStep), kStep);
    };
    int64_t matrix = 0;
    for (; matrix + 4 <= matrices; matrix += 4) sweep.template operator()<2, 4>(matrix);
    for (; matrix < matrices; ++matrix) sweep.template operator()<4, 1>(matrix);
  }
}

// Whether output i is a copy of one input.
template <class T>
bool is_pick(const Taps<T>& taps, int64_t i) {
  return taps.starts[i + 1] - taps.starts[i] == 1 && taps.weights[taps.starts[i]] == 1;
}

// Taps within a row, arranged so that they need no gather: each vector of outputs is a sum of
// terms, and a term is a vector of neighbouring inputs, permuted and weighted.
template <class T>
class Permutations {
 public:
  explicit Permutations(const Taps<T>& taps)
      : inputs_(taps.inputs),
        outputs_(taps.outputs),
        vectors_(divide_up(outputs_, kStep)),
        plans_(vectors_),
        terms_(arrange(taps, nullptr)) {
    arrange(taps, terms_.data());
  }

  double cycles_per_row() const {
    return vectors_ + 2.0 * (plans_[vectors_ - 1].end - terms_.data());
  }

  // `input` points to each row. The output rows are contiguous, and each is written `copies` times.
  void apply(const T* const* input, T* output, int64_t rows, int64_t copies) const {
    if (inputs_ < kStep || outputs_ < kStep)
      return apply(input, output, rows, copies, min(inputs_, kStep), min(outputs_, kStep));
    if (copies == 1) return apply(input, output, rows, 1, kStep, kStep);
    apply(input, output, rows, copies, kStep, kStep);
  }

 private:
  static constexpr int64_t kStep = kLanes<T>;
  using Lanes = decltype(Vec<T>{} < 0);
  // AVX2 permutes only 4-byte words by a variable.
  using Words = std::conditional_t<kVectorBytes == 32, Vec<int32_t>, Lanes>;
  static constexpr int kWords = sizeof(T) / sizeof(Words{}[0]);
  struct Term {
    Vec<T> weights;
    Lanes used;
    Words picks;
    int64_t base;
  };
  // Padding and nearest neighbours need only one term without its weights, which may be in order.
  enum class Kind { kCopy, kPick, kSum };
  struct Plan {
    Kind kind;
    int64_t at;  // The vector's first output.
    const Term* end;
  };

  // Each term takes the next tap of every output that has one near the lowest. Returns the count.
  int64_t arrange(const Taps<T>& taps, Term* terms) const {
    const int lanes = static_cast<int>(min(outputs_, kStep));
    int64_t count = 0;
    for (int64_t vector = 0; vector < vectors_; ++vector) {
      // The last vector overlaps the one before.
      const int64_t at = min(vector * kStep, outputs_ - lanes), first_term = count;
      const int64_t* starts = taps.starts + at;
      int64_t next[kStep];
      bool only_picks = true, in_order = true;
      for (int lane = 0; lane < lanes; ++lane) {
        next[lane] = starts[lane];
        only_picks &= is_pick(taps, at + lane);
      }
      for (int64_t left = starts[lanes] - starts[0]; left > 0; ++count) {
        Term term{.base = max<int64_t>(inputs_ - kStep, 0)};
        for (int lane = 0; lane < lanes; ++lane) {
          if (next[lane] < starts[lane + 1]) term.base = min(term.base, taps.sources[next[lane]]);
        }
        for (int lane = 0; lane < lanes; ++lane) {
          if (next[lane] == starts[lane + 1] || taps.sources[next[lane]] >= term.base + kStep)
            continue;
          const int64_t pick = taps.sources[next[lane]] - term.base;
          for (int word = 0; word < kWords; ++word)
            term.picks[lane * kWords + word] = pick * kWords + word;
          in_order &= pick == lane;
          term.weights[lane] = taps.weights[next[lane]++];
          term.used[lane] = -1;
          --left;
        }
        if (terms) terms[count] = term;
      }
      const bool is_sum = !only_picks || count - first_term > 1;
      if (terms)
        plans_[vector] = {is_sum     ? Kind::kSum
                          : in_order ? Kind::kCopy
                                     : Kind::kPick,
                          at, terms + count};
    }
    return count;
  }

  [[gnu::always_inline]] void apply(const T* const* input, T* output, int64_t rows, int64_t copies,
                                    int reads, int writes) const {
    constexpr int kRows = 4;
    // A store might change a member, as far as the compiler knows.
    const int64_t outputs = outputs_;
    const Plan *const plans = plans_.data(), *const plans_end = plans + vectors_;
    const Term* const terms = terms_.data();
    // The rows of a step are far apart, so that each belongs to a stream that can be prefetched.
    for (int64_t first = 0, apart = divide_up(rows, kRows); first < apart; ++first) {
      const T* sources[kRows];
      T* targets[kRows];
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        const int64_t row = min(first + r * apart, rows - 1);
        sources[r] = input[row], targets[r] = output + row * copies * outputs;
      }
      const Term* term = terms;
      for (const Plan* plan = plans; plan < plans_end; ++plan) {
        Vec<T> sums[kRows] = {};
        const auto each_row = [&](const auto& take) __attribute__((always_inline)) {
#pragma GCC unroll 4
          for (int r = 0; r < kRows; ++r) take(sums[r], load_some(sources[r] + term->base, reads));
          ++term;
        };
        if (plan->kind == Kind::kCopy) {
          each_row([](Vec<T>& sum, Vec<T> values) { sum = values; });
        } else if (plan->kind == Kind::kPick) {
          each_row([&](Vec<T>& sum, Vec<T> values) { sum = permute(values, term->picks); });
        } else {
          while (term < plan->end) {
            each_row([&](Vec<T>& sum, Vec<T> values) {
              // An unused lane could hold an infinity, which a weight of zero would not remove.
              const Lanes picked = reinterpret_cast<Lanes>(permute(values, term->picks));
              sum += term->weights * reinterpret_cast<Vec<T>>(picked & term->used);
            });
          }
        }
        for (int64_t copy = 0, at = plan->at; copy < copies; ++copy, at += outputs) {
#pragma GCC unroll 4
          for (int r = 0; r < kRows; ++r) store_first(targets[r] + at, sums[r], writes);
        }
      }
    }
  }

  static Vec<T> permute(Vec<T> values, Words picks) {
#ifdef __clang__
    return reinterpret_cast<Vec<T>>(
        __builtin_shufflevector(reinterpret_cast<Words>(values), picks));
#else
    return reinterpret_cast<Vec<T>>(__builtin_shuffle(reinterpret_cast<Words>(values), picks));
#endif
  }

  const int64_t inputs_, outputs_, vectors_;
  const Scratch<Plan> plans_;
  const Scratch<Term> terms_;
};

template <class T>
double cycles_per_output(const Taps<T>& taps, int64_t width) {
  return (1 + static_cast<double>(taps.starts[taps.outputs]) / taps.outputs) * (3 + 0.2 * width);
}

template <class T>
void mix_rows(const Taps<T>& taps, const T* input, T* output, int64_t width) {
  parallel_for(taps.outputs, cycles_per_output(taps, width), [&](int64_t begin, int64_t end) {
    mix_some_rows(taps, input, output, width, 1, begin, end);
  });
}

template <class T>
void largest_rows(const Taps<T>& taps, const T* input, T* output, int64_t* winners, int64_t width) {
  parallel_for(taps.outputs, 2 * cycles_per_output(taps, width), [=](int64_t row, int64_t end) {
    for (; row < end; ++row) {
      const int64_t* const sources = taps.sources + taps.starts[row];
      const int64_t count = taps.starts[row + 1] - taps.starts[row];
      for (int64_t at = 0; at < width; at += kLanes<T>) {
        const int lanes = static_cast<int>(min<int64_t>(width - at, kLanes<T>));
        const auto read = [&](int64_t k) {
          return load_some(input + sources[k] * width + at, lanes);
        };
        Vec<T> best = count > 0 ? read(0) : Vec<T>{};
        decltype(best < 0) choice{}, tap{};
        for (int64_t k = 1; k < count; ++k) {
          const Vec<T> value = read(k);
          const auto wins = (value > best) | (value != value);
          tap += 1;
          best = wins ? value : best;
          choice = wins ? tap : choice;
        }
        store_first(output + row * width + at, best, lanes);
        for (int lane = 0; winners && lane < lanes; ++lane)
          winners[row * width + at + lane] = count > 0 ? sources[choice[lane]] : -1;
      }
    }
  });
}

// How many times the outputs repeat each input in turn, or zero if they do something else.
template <class T>
int64_t count_repeats(const Taps<T>& taps) {
  const int64_t repeats = taps.outputs / taps.inputs;
  if (repeats * taps.inputs != taps.outputs) return 0;
  for (int64_t i = 0; i < taps.outputs; ++i) {
    if (!is_pick(taps, i) || taps.sources[i] != i / repeats) return 0;
  }
  return repeats;
}

template <class T>
void mix_planes(const Taps<T>& vertical, const Taps<T>& horizontal, const T* input, T* output,
                int64_t planes) {
  // The horizontal pass, which costs more, runs on whichever side has fewer rows. It can also
  // repeat rows as it writes them, or pick them as it reads them, which saves the other pass.
  const int64_t repeats = count_repeats(vertical), taps = vertical.starts[vertical.outputs];
  const bool across_first =
      repeats || (taps > vertical.outputs && vertical.inputs <= vertical.outputs);
  const int64_t rows = across_first ? vertical.inputs : vertical.outputs,
                length = horizontal.inputs;
  const int64_t width = across_first ? horizontal.outputs : length;
  const int64_t before = vertical.inputs * length, after = vertical.outputs * horizontal.outputs;
  // Planes share the cost of reading the taps, as long as they stay in the L2 cache.
  constexpr int64_t kBatchBytes = 64 << 10;
  const int64_t batch = min<int64_t>(divide_up(kBatchBytes / sizeof(T), max(before, after)), 16);
  const Permutations<T> across(horizontal);
  const double cycles =
      vertical.outputs * cycles_per_output(vertical, width) + rows * across.cycles_per_row();
  parallel_for(
      divide_up(planes, batch), min(batch, planes) * cycles, [&](int64_t begin, int64_t end) {
        const Scratch<T> buffer(repeats ? 0 : batch * rows * width);
        T* const middle = buffer.data();
        const Scratch<const T*> lines(batch * rows);
        for (int64_t first = begin * batch; first < end * batch; first += batch) {
          const int64_t count = min(batch, planes - first);
          const T* source = input + first * before;
          T* target = output + first * after;
          if (across_first) {
            for (int64_t i = 0; i < count * rows; ++i) lines[i] = source + i * length;
            across.apply(lines.data(), repeats ? target : middle, count * rows,
                         max<int64_t>(repeats, 1));
            if (!repeats)
              mix_some_rows(vertical, middle, target, width, count, 0, vertical.outputs);
            continue;
          }
          for (int64_t row = 0; row < rows; ++row) {
            const bool picks = is_pick(vertical, row);
            if (!picks) mix_some_rows(vertical, source, middle, width, count, row, row + 1);
            const T* line = picks ? source + vertical.sources[vertical.starts[row]] * length
                                  : middle + row * length;
            for (int64_t i = 0; i < count; ++i)
              lines[i * rows + row] = line + i * (picks ? before : rows * length);
          }
          across.apply(lines.data(), target, count * rows, 1);
        }
      });
}

template <class T>
constexpr ResampleKernels<T> kKernels = {mix_rows<T>, largest_rows<T>, mix_planes<T>};

}  // namespace

EMERY_EXPORT_REAL(ResampleKernels, kKernels)

}  // namespace emery::EMERY_ISA
