#include "kernels/resample.h"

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

// Taps within a row, arranged so that they need no gather: each vector of outputs is a sum of
// terms, and a term is a vector of neighbouring inputs, permuted and weighted.
template <class T>
class Permutations {
 public:
  explicit Permutations(const Taps<T>& taps)
      : inputs_(taps.inputs),
        outputs_(taps.outputs),
        vectors_(divide_up(outputs_, kStep)),
        ends_(vectors_),
        terms_(arrange(taps, nullptr)) {
    arrange(taps, terms_.data());
  }

  double cycles_per_row() const { return vectors_ + 2.0 * ends_[vectors_ - 1]; }

  // `input` points to each row. The output rows are contiguous.
  void apply(const T* const* input, T* output, int64_t rows) const {
    if (inputs_ >= kStep && outputs_ >= kStep) return apply(input, output, rows, kStep, kStep);
    apply(input, output, rows, min(inputs_, kStep), min(outputs_, kStep));
  }

 private:
  static constexpr int64_t kStep = kLanes<T>;
  using Lanes = decltype(Vec<T>{} < 0);
  struct Term {
    Vec<T> weights;
    Lanes picks, used;
    int64_t base;
  };

  // The last vector overlaps the one before.
  int64_t first_output(int64_t vector) const {
    return max<int64_t>(min(vector * kStep, outputs_ - kStep), 0);
  }

  // Each term takes the next tap of every output that has one near the lowest. Returns the count.
  int64_t arrange(const Taps<T>& taps, Term* terms) const {
    const int lanes = static_cast<int>(min(outputs_, kStep));
    int64_t count = 0;
    for (int64_t vector = 0; vector < vectors_; ends_[vector++] = count) {
      const int64_t* starts = taps.starts + first_output(vector);
      int64_t next[kStep];
      for (int lane = 0; lane < lanes; ++lane) next[lane] = starts[lane];
      for (int64_t left = starts[lanes] - starts[0]; left > 0; ++count) {
        Term term{.base = max<int64_t>(inputs_ - kStep, 0)};
        for (int lane = 0; lane < lanes; ++lane) {
          if (next[lane] < starts[lane + 1]) term.base = min(term.base, taps.sources[next[lane]]);
        }
        for (int lane = 0; lane < lanes; ++lane) {
          if (next[lane] == starts[lane + 1] || taps.sources[next[lane]] >= term.base + kStep)
            continue;
          term.picks[lane] = taps.sources[next[lane]] - term.base;
          term.weights[lane] = taps.weights[next[lane]++];
          term.used[lane] = -1;
          --left;
        }
        if (terms) terms[count] = term;
      }
    }
    return count;
  }

  [[gnu::always_inline]] void apply(const T* const* input, T* output, int64_t rows, int reads,
                                    int writes) const {
    constexpr int kRows = 4;
    const int64_t outputs = outputs_;
    // The rows of a step are far apart, so that each belongs to a stream that can be prefetched.
    for (int64_t first = 0, apart = divide_up(rows, kRows); first < apart; ++first) {
      const T* sources[kRows];
      T* targets[kRows];
      for (int r = 0; r < kRows; ++r) {
        const int64_t row = min(first + r * apart, rows - 1);
        sources[r] = input[row], targets[r] = output + row * outputs;
      }
      const Term* term = terms_.data();
      for (int64_t vector = 0; vector < vectors_; ++vector) {
        Vec<T> sums[kRows] = {};
        for (const Term* end = terms_.data() + ends_[vector]; term < end; ++term) {
#pragma GCC unroll 4
          for (int r = 0; r < kRows; ++r) {
            const Vec<T> picked = permute(load_some(sources[r] + term->base, reads), term->picks);
            // An unused lane could hold an infinity, which a weight of zero would not remove.
            sums[r] += term->weights *
                       reinterpret_cast<Vec<T>>(reinterpret_cast<Lanes>(picked) & term->used);
          }
        }
        const int64_t at = first_output(vector);
#pragma GCC unroll 4
        for (int r = 0; r < kRows; ++r) store_first(targets[r] + at, sums[r], writes);
      }
    }
  }

  static Vec<T> permute(Vec<T> values, Lanes picks) {
#ifdef __clang__
    return __builtin_shufflevector(values, picks);
#else
    return __builtin_shuffle(values, picks);
#endif
  }

  const int64_t inputs_, outputs_, vectors_;
  const Scratch<int64_t> ends_;  // Of each vector's terms.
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

// Whether every output is a copy of one input, or zero.
template <class T>
bool only_picks(const Taps<T>& taps) {
  for (int64_t i = 0; i < taps.outputs; ++i) {
    const int64_t count = taps.starts[i + 1] - taps.starts[i];
    if (count > 1 || (count == 1 && taps.weights[taps.starts[i]] != 1)) return false;
  }
  return true;
}

template <class T>
void mix_planes(const Taps<T>& vertical, const Taps<T>& horizontal, const T* input, T* output,
                int64_t planes) {
  // Picking rows needs no pass of its own. Otherwise the horizontal pass, which costs more, runs on
  // whichever side has fewer rows.
  const bool picks = only_picks(vertical);
  const bool across_first = !picks && vertical.inputs <= vertical.outputs;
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
  parallel_for(divide_up(planes, batch), min(batch, planes) * cycles,
               [&](int64_t begin, int64_t end) {
                 const Scratch<T> buffer(picks ? length : batch * rows * width);
                 T* const middle = buffer.data();  // When picking, a row of zeros.
                 if (picks) __builtin_memset(middle, 0, length * sizeof(T));
                 const Scratch<const T*> lines(batch * rows);
                 for (int64_t first = begin * batch; first < end * batch; first += batch) {
                   const int64_t count = min(batch, planes - first);
                   const T* source = input + first * before;
                   T* target = output + first * after;
                   if (picks) {
                     for (int64_t row = 0; row < rows; ++row) {
                       const int64_t tap = vertical.starts[row];
                       const bool is_zero = tap == vertical.starts[row + 1];
                       const T* line = is_zero ? middle : source + vertical.sources[tap] * length;
                       for (int64_t i = 0; i < count; ++i)
                         lines[i * rows + row] = line + i * (is_zero ? 0 : before);
                     }
                   } else {
                     for (int64_t i = 0; i < count * rows; ++i)
                       lines[i] = (across_first ? source : middle) + i * length;
                     if (!across_first)
                       mix_some_rows(vertical, source, middle, width, count, 0, vertical.outputs);
                   }
                   across.apply(lines.data(), across_first ? middle : target, count * rows);
                   if (across_first)
                     mix_some_rows(vertical, middle, target, width, count, 0, vertical.outputs);
                 }
               });
}

template <class T>
constexpr ResampleKernels<T> kKernels = {mix_rows<T>, largest_rows<T>, mix_planes<T>};

}  // namespace

EMERY_EXPORT_REAL(ResampleKernels, kKernels)

}  // namespace emery::EMERY_ISA
