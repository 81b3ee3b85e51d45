#include "kernels/reduce.h"

#include "kernels/math.h"

namespace emery::EMERY_ISA {
namespace {

template <class T>
using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

template <class T>
Wide<T>* widened(Total* totals) {
  return reinterpret_cast<Wide<T>*>(totals);
}

// Integer arithmetic wraps around, which C++ allows only for unsigned types.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_same_v<T, int64_t>) {
    return static_cast<uint64_t>(value);
  } else if constexpr (std::is_same_v<T, Vec<int64_t>>) {
    return reinterpret_cast<Vec<uint64_t>>(value);
  } else {
    return value;
  }
}

// A rule gives the neutral element, the terms of a vector of elements, and how two terms, or two
// vectors of them, combine.
struct Sum {
  static constexpr bool kWidens = false;  // Whether float32 terms are computed in float64.
  template <class T>
  static constexpr T kNeutral = 0;
  template <class T>
  static Vec<T> terms(Vec<T> x, Vec<T>) {
    return x;
  }
  template <class T>
  static T combine(T a, T b) {
    return (T)(wrapping(a) + wrapping(b));
  }
};

struct Product : Sum {
  template <class T>
  static constexpr T kNeutral = 1;
  template <class T>
  static T combine(T a, T b) {
    return (T)(wrapping(a) * wrapping(b));
  }
};

struct SumWithoutNan : Sum {
  template <class T>
  static Vec<T> terms(Vec<T> x, Vec<T>) {
    return x == x ? x : Vec<T>{};
  }
};

struct PreciseSum : Sum {
  static constexpr bool kWidens = true;
};

struct SquaredDeviations : PreciseSum {
  template <class T>
  static Vec<T> terms(Vec<T> x, Vec<T> centres) {
    return (x - centres) * (x - centres);
  }
};

struct Squares : Sum {
  template <class T>
  static Vec<T> terms(Vec<T> x, Vec<T>) {
    return x * x;
  }
};

struct ShiftedExponentials : Sum {
  template <class T>
  static Vec<T> terms(Vec<T> x, Vec<T> centres) {
    return math::each_lane<T>(x - centres, [](T lane) { return math::exp(lane); });
  }
};

template <bool Largest>
struct Extreme : Sum {
  template <class T>
  static constexpr T kNeutral =
      std::is_integral_v<T>
          ? (Largest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max())
          : (Largest ? -math::kInfinity<T> : math::kInfinity<T>);
  // NaN beats everything but an earlier NaN.
  template <class T>
  static bool beats(T later, T earlier) {
    return !(Largest ? later <= earlier : later >= earlier) & (earlier == earlier);
  }
  template <class T>
  static T combine(T a, T b) {
    const T better = Largest ? max(a, b) : min(a, b);
    if constexpr (std::is_arithmetic_v<T>) {
      return b != b ? b : better;
    } else {
      return (T)((decltype(b != b))better | (b != b));  // All ones are a NaN.
    }
  }
};

template <class Rule, class T>
using Lane = std::conditional_t<Rule::kWidens, Wide<T>, T>;

template <class L, class T>
EMERY_INLINE Vec<L> load_as(const T* x) {
  typename VectorOf<T, kLanes<L> * sizeof(T)>::type stored;
  __builtin_memcpy(&stored, x, sizeof stored);
  return __builtin_convertvector(stored, Vec<L>);
}

template <class L, class T>
EMERY_INLINE Vec<L> load_first_as(const T* x, int count) {
  T padded[kLanes<T>];
  store(padded, load_first(x, count));
  return load_as<L>(padded);
}

// Combines terms_at(step, v) over the steps into lanes[v]. Summing short runs first keeps the
// rounding error near that of pairwise summation, and lets the runs overlap in time.
template <class Rule, class L, int Vectors, class Terms>
EMERY_INLINE void take_steps(Vec<L> (&lanes)[Vectors], int64_t steps, const Terms& terms_at) {
  constexpr int64_t kRun = 16;
  const Vec<L> neutral = broadcast(Rule::template kNeutral<L>);
#pragma GCC unroll 4
  for (Vec<L>& lane : lanes) lane = neutral;
  for (int64_t first = 0; first < steps; first += kRun) {
    Vec<L> run[Vectors];
#pragma GCC unroll 4
    for (Vec<L>& lane : run) lane = neutral;
    // Unrolling this too would gain little, and take long to compile.
#pragma GCC unroll 1
    for (int64_t step = first, end = min(first + kRun, steps); step < end; ++step) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) run[v] = Rule::combine(run[v], terms_at(step, v));
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) lanes[v] = Rule::combine(lanes[v], run[v]);
  }
}

template <class Rule, class T, class L = Lane<Rule, T>>
EMERY_INLINE L reduce_row(const T* x, int64_t count, L centre) {
  // Four vectors a step hide the latency of combining.
  constexpr int kNarrow = kLanes<L>, kWide = 4 * kNarrow;
  const auto terms = [centres = broadcast(centre)](Vec<L> elements) {
    return Rule::template terms<L>(elements, centres);
  };
  Vec<L> lanes[4];
  take_steps<Rule, L>(lanes, count / kWide, [&](int64_t step, int v) {
    return terms(load_as<L>(x + step * kWide + v * kNarrow));
  });
  Vec<L> total =
      Rule::combine(Rule::combine(lanes[0], lanes[1]), Rule::combine(lanes[2], lanes[3]));
  int64_t done = count / kWide * kWide;
  for (; done + kNarrow <= count; done += kNarrow)
    total = Rule::combine(total, terms(load_as<L>(x + done)));
  if (const int left = static_cast<int>(count - done)) {
    static constexpr L kPlaces[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const Vec<L> with_rest = Rule::combine(total, terms(load_first_as<L>(x + done, left)));
    total = load(kPlaces) < static_cast<L>(left) ? with_rest : total;
  }
  return fold_lanes(total, [](Vec<L> a, Vec<L> b) { return Rule::combine(a, b); });
}

template <class Rule, class T>
void start(Totals totals, int64_t count) {
  for (int64_t i = 0; i < count; ++i) widened<T>(totals.value)[i] = Rule::template kNeutral<T>;
}

// Short rows go a vector's worth at a time, so that one transpose folds the lanes of all.
template <class Rule, class T>
EMERY_INLINE void along_short_rows(double* value, const ReduceBlock& block) {
  const int64_t whole = block.columns / kLanes<T> * kLanes<T>;
  const int rest = static_cast<int>(block.columns - whole);
  const Vec<T> neutral = broadcast(Rule::template kNeutral<T>);
  Vec<T> lane;
  for (int i = 0; i < kLanes<T>; ++i) lane[i] = i;
  for (int64_t first = 0; first < block.rows; first += kLanes<T>) {
    const int rows = static_cast<int>(min<int64_t>(block.rows - first, kLanes<T>));
    Vec<T> parts[kLanes<T>];
    for (int i = 0; i < kLanes<T>; ++i) {
      const T* row =
          static_cast<const T*>(block.data) + (first + min(i, rows - 1)) * block.row_stride;
      Vec<T> part = lane < static_cast<T>(rest) ? load_first(row + whole, rest) : neutral;
      for (int64_t j = 0; j < whole; j += kLanes<T>) part = Rule::combine(part, load(row + j));
      parts[i] = part;
    }
    transpose<T>(parts);
    for (int i = 1; i < kLanes<T>; ++i) parts[0] = Rule::combine(parts[0], parts[i]);
    for (int i = 0; i < rows; ++i)
      value[first + i] = Rule::combine(value[first + i], double{parts[0][i]});
  }
}

template <class Rule, class T>
[[gnu::flatten]] void along(Totals totals, const ReduceBlock& block) {
  Wide<T>* value = widened<T>(totals.value);
  if constexpr (std::is_same_v<Rule, Sum> && std::is_floating_point_v<T>) {
    if (block.columns < 16 * kLanes<T>) return along_short_rows<Rule, T>(value, block);
  }
  for (int64_t i = 0; i < block.rows; ++i) {
    const T* row = static_cast<const T*>(block.data) + i * block.row_stride;
    const auto centre = static_cast<Lane<Rule, T>>(widened<T>(totals.extra)[i]);
    value[i] = Rule::combine(value[i], Wide<T>{reduce_row<Rule>(row, block.columns, centre)});
  }
}

// Widening is slower than reading, so only a row whose squares leave float32's range is widened.
[[gnu::flatten]] void squares_along(Totals totals, const ReduceBlock& block) {
  // Beside a sum of this size, all the squares that underflowed are less than a rounding error.
  constexpr float kLeastSafe =
      kReduceColumns * std::numeric_limits<float>::min() / std::numeric_limits<float>::epsilon();
  for (int64_t i = 0; i < block.rows; ++i) {
    const float* row = static_cast<const float*>(block.data) + i * block.row_stride;
    const float quick = reduce_row<Squares>(row, block.columns, 0.0f);
    const bool is_safe = quick >= kLeastSafe && quick < math::kInfinity<float>;
    totals.value[i].real +=
        is_safe ? quick : reduce_row<SquaredDeviations>(row, block.columns, 0.0);
  }
}

// Reduces strips of `Vectors` vectors in registers. With Ragged, one strip of fewer columns.
template <class Rule, class T, int Vectors, bool Ragged = false>
EMERY_INLINE int64_t reduce_strips(Totals totals, const ReduceBlock& block, int64_t first) {
  using L = Lane<Rule, T>;
  constexpr int kWidth = Vectors * kLanes<L>;
  const int64_t row_stride = block.row_stride;
  for (; Ragged ? first < block.columns : first + kWidth <= block.columns; first += kWidth) {
    const int width = Ragged ? static_cast<int>(block.columns - first) : kWidth;
    L centres[kWidth] = {}, results[kWidth];
    for (int j = 0; j < width; ++j)
      centres[j] = static_cast<L>(widened<T>(totals.extra)[first + j]);
    const T* const strip = static_cast<const T*>(block.data) + first;
    Vec<L> lanes[Vectors];
    take_steps<Rule, L>(lanes, block.rows, [&](int64_t row, int v) {
      const T* x = strip + row * row_stride + v * kLanes<L>;
      return Rule::template terms<L>(Ragged ? load_first_as<L>(x, width) : load_as<L>(x),
                                     load(centres + v * kLanes<L>));
    });
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) store(results + v * kLanes<L>, lanes[v]);
    Wide<T>* value = widened<T>(totals.value) + first;
#pragma omp simd
    for (int j = 0; j < width; ++j) value[j] = Rule::combine(value[j], Wide<T>{results[j]});
  }
  return first;
}

template <class Rule, class T>
[[gnu::flatten]] void across(Totals totals, const ReduceBlock& block) {
  const int64_t done = reduce_strips<Rule, T, 4>(totals, block, 0);
  reduce_strips<Rule, T, 1, true>(totals, block, reduce_strips<Rule, T, 1>(totals, block, done));
}

template <class Rule, class T>
void merge(Totals totals, Totals later, int64_t count) {
  Wide<T>* value = widened<T>(totals.value);
  for (int64_t i = 0; i < count; ++i)
    value[i] = Rule::combine(value[i], widened<T>(later.value)[i]);
}

// The position of the first extreme. An index of 0 stands if nothing beats the neutral element.
template <class Rule, class T>
[[gnu::flatten]] void locate_along(Totals totals, const ReduceBlock& block) {
  Wide<T>* value = widened<T>(totals.value);
  for (int64_t i = 0; i < block.rows; ++i) {
    const T* row = static_cast<const T*>(block.data) + i * block.row_stride;
    const T best = reduce_row<Rule>(row, block.columns, T{});
    if (!Rule::beats(Wide<T>{best}, value[i])) continue;
    using Index = std::make_signed_t<math::Bits<T>>;
    const Index columns = static_cast<Index>(block.columns);
    Index first = columns;
#pragma omp simd reduction(min : first)
    for (Index j = 0; j < columns; ++j) {
      first = min(first, (row[j] == best) | (row[j] != row[j]) ? j : columns);
    }
    value[i] = best;
    totals.extra[i].whole = block.first_index + first;
  }
}

template <class Rule, class T>
void locate_across(Totals totals, const ReduceBlock& block) {
  constexpr int kWidth = 8 * kLanes<T>;
  for (int64_t first = 0; first < block.columns; first += kWidth) {
    const int width = static_cast<int>(min<int64_t>(kWidth, block.columns - first));
    T best[kWidth];
    math::Bits<T> place[kWidth] = {};
    for (T& lane : best) lane = Rule::template kNeutral<T>;
    const T* x = static_cast<const T*>(block.data) + first;
    for (math::Bits<T> i = 0; i < static_cast<math::Bits<T>>(block.rows);
         ++i, x += block.row_stride) {
#pragma omp simd
      for (int j = 0; j < width; ++j) {
        const bool wins = Rule::beats(x[j], best[j]);
        best[j] = wins ? x[j] : best[j];
        place[j] = wins ? i : place[j];
      }
    }
    Wide<T>* value = widened<T>(totals.value) + first;
    int64_t* index = widened<int64_t>(totals.extra) + first;
#pragma omp simd
    for (int j = 0; j < width; ++j) {
      const bool wins = Rule::beats(Wide<T>{best[j]}, value[j]);
      value[j] = wins ? best[j] : value[j];
      index[j] = wins ? block.first_index + static_cast<int64_t>(place[j]) : index[j];
    }
  }
}

template <class Rule, class T>
void locate_merge(Totals totals, Totals later, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (!Rule::beats(widened<T>(later.value)[i], widened<T>(totals.value)[i])) continue;
    totals.value[i] = later.value[i];
    totals.extra[i] = later.extra[i];
  }
}

template <class Rule, class T>
constexpr ReduceLoops kLoops{start<Rule, T>, along<Rule, T>, across<Rule, T>, merge<Rule, T>};
template <class Rule, class T>
constexpr ReduceLoops kLocators{start<Rule, T>, locate_along<Rule, T>, locate_across<Rule, T>,
                                locate_merge<Rule, T>};

template <class Rule>
constexpr ReduceKernel kReduction{0.35f, kLoops<Rule, float>, kLoops<Rule, double>,
                                  kLoops<Rule, int64_t>};
template <class Rule>
constexpr ReduceKernel kSearch{0.5f, kLocators<Rule, float>, kLocators<Rule, double>,
                               kLocators<Rule, int64_t>};

}  // namespace

EMERY_EXPORT(
    ReduceKernels,
    {kReduction<Sum>,
     kReduction<Product>,
     kReduction<Extreme<true>>,
     kReduction<Extreme<false>>,
     kSearch<Extreme<true>>,
     kSearch<Extreme<false>>,
     {0.35f, kLoops<SumWithoutNan, float>, kLoops<SumWithoutNan, double>, kLoops<Sum, int64_t>},
     {0.4f, kLoops<PreciseSum, float>, kLoops<Sum, double>},
     {0.5f, kLoops<SquaredDeviations, float>, kLoops<SquaredDeviations, double>},
     {0.4f,
      {start<Sum, float>, squares_along, across<SquaredDeviations, float>, merge<Sum, float>},
      kLoops<SquaredDeviations, double>},
     {1.2f, kLoops<ShiftedExponentials, float>, kLoops<ShiftedExponentials, double>}})

}  // namespace emery::EMERY_ISA
