#include "kernels/conv/transforms.h"

namespace emery::EMERY_ISA::conv {
namespace {

// The points are 0, kA, -kA, kB, -kB and infinity. These two have exact powers, and lose fewer
// digits than the usual 1 and 2 because their powers stay closer to one.
constexpr double kA = 0.625, kB = 1.5;
constexpr double kA2 = kA * kA, kB2 = kB * kB;

// The denominators of Lagrange's interpolation, which go with the filter.
constexpr double kScales[6] = {1 / (kA2 * kB2),
                               1 / (2 * kA2 * (kA2 - kB2)),
                               1 / (2 * kA2 * (kA2 - kB2)),
                               1 / (2 * kB2 * (kB2 - kA2)),
                               1 / (2 * kB2 * (kB2 - kA2)),
                               1};

// Each line transform below maps kIn vectors to kOut.

// Copies each vector, repeats a single one or sums them all.
template <class T, int In, int Out>
struct Plain {
  static constexpr int kIn = In, kOut = Out;
  [[gnu::always_inline]] static void apply(const Vec<T>* in, Vec<T>* out) {
    for (int i = 0; i < Out; ++i) out[i] = in[i % In];
    for (int i = Out; i < In; ++i) out[0] += in[i];
  }
};

// Row p holds the coefficients of the polynomial whose roots are the other finite points.
template <class T>
struct Numerators {
  static constexpr int kIn = 6, kOut = 6;
  [[gnu::always_inline]] static void apply(const Vec<T>* in, Vec<T>* out) {
    const Vec<T> even_a = in[4] - T(kB2) * in[2], odd_a = in[3] - T(kB2) * in[1];
    const Vec<T> even_b = in[4] - T(kA2) * in[2], odd_b = in[3] - T(kA2) * in[1];
    out[0] = even_a - T(kA2) * (in[2] - T(kB2) * in[0]);
    out[1] = even_a + T(kA) * odd_a;
    out[2] = even_a - T(kA) * odd_a;
    out[3] = even_b + T(kB) * odd_b;
    out[4] = even_b - T(kB) * odd_b;
    out[5] = in[5] - T(kB2) * in[3] - T(kA2) * odd_a;
  }
};

// Evaluates the polynomial with Size coefficients at each point.
template <class T, int Size, bool Scaled>
struct Evaluate {
  static constexpr int kIn = Size, kOut = 6;
  [[gnu::always_inline]] static void apply(const Vec<T>* in, Vec<T>* out) {
    const auto at_pair = [in](T point, Vec<T>* values) {
      Vec<T> parts[2];  // The even and odd coefficients, by Horner's rule in the point's square.
#pragma GCC unroll 6
      for (int i = Size - 1; i >= 0; --i) {
        parts[i % 2] = i + 2 < Size ? in[i] + point * point * parts[i % 2] : in[i];
      }
      values[0] = parts[0] + point * parts[1];
      values[1] = parts[0] - point * parts[1];
    };
    out[0] = in[0];
    at_pair(T(kA), out + 1);
    at_pair(T(kB), out + 3);
    out[5] = in[Size - 1];
#pragma GCC unroll 6
    for (int p = 0; p < (Scaled ? 5 : 0); ++p) out[p] *= T(kScales[p]);
  }
};

// The transpose of Evaluate.
template <class T, int Size, bool Scaled>
struct Combine {
  static constexpr int kIn = 6, kOut = Size;
  [[gnu::always_inline]] static void apply(const Vec<T>* in, Vec<T>* out) {
    const Vec<T> pair_a[2] = {in[1] + in[2], in[1] - in[2]};
    const Vec<T> pair_b[2] = {in[3] + in[4], in[3] - in[4]};
    double power_a = Scaled ? kScales[1] : 1, power_b = Scaled ? kScales[3] : 1;
#pragma GCC unroll 6
    for (int i = 0; i < Size; ++i, power_a *= kA, power_b *= kB) {
      out[i] = T(power_a) * pair_a[i % 2];
      if (i == 0) out[i] += T(Scaled ? kScales[0] : 1) * in[0];
      if (i == Size - 1) out[i] += in[5];
      out[i] += T(power_b) * pair_b[i % 2];
    }
  }
};

// Line with its first In inputs at zero and its first Out outputs dropped.
template <class T, class Line, int In, int Out>
struct Skip {
  static constexpr int kIn = Line::kIn - In, kOut = Line::kOut - Out;
  [[gnu::always_inline]] static void apply(const Vec<T>* in, Vec<T>* out) {
    Vec<T> all_in[Line::kIn] = {}, all_out[Line::kOut];
    for (int i = 0; i < kIn; ++i) all_in[In + i] = in[i];
    Line::apply(all_in, all_out);
    for (int i = 0; i < kOut; ++i) out[i] = all_out[Out + i];
  }
};

// Where two transforms find their vectors on a line that they share.
struct Places {
  int even, odd, step;

  constexpr int length(int evens, int odds) const {
    return max(even + (evens - 1) * step, odd + (odds - 1) * step) + 1;
  }
};
constexpr Places kAlternate{0, 1, 2}, kSame{0, 0, 1};

// Applies Even and Odd to one line. Outputs in the same place are added.
template <class T, class Even, class Odd, Places In, Places Out>
struct Pair {
  static constexpr int kIn = In.length(Even::kIn, Odd::kIn),
                       kOut = Out.length(Even::kOut, Odd::kOut);
  [[gnu::always_inline]] static void apply(const Vec<T>* in, Vec<T>* out) {
    apply_one<Even, false>(in + In.even, out + Out.even);
    apply_one<Odd, Out.odd == Out.even>(in + In.odd, out + Out.odd);
  }

  template <class Line, bool Add>
  [[gnu::always_inline]] static void apply_one(const Vec<T>* in, Vec<T>* out) {
    Vec<T> own_in[Line::kIn], own_out[Line::kOut];
    for (int i = 0; i < Line::kIn; ++i) own_in[i] = in[i * In.step];
    Line::apply(own_in, own_out);
    for (int i = 0; i < Line::kOut; ++i) {
      out[i * Out.step] = Add ? out[i * Out.step] + own_out[i] : own_out[i];
    }
  }
};

// The five line transforms of an axis with unit stride.
template <class T, int Outputs, int Taps>
struct Dense {
  static_assert(Outputs + Taps == 7);
  using FromInput = Numerators<T>;
  using FromFilter = Evaluate<T, Taps, true>;
  using ToOutput = Combine<T, Outputs, false>;
  using FromOutput = Evaluate<T, Outputs, false>;
  using ToFilter = Combine<T, Taps, true>;
};

template <class T, int Outputs>
struct Dense<T, Outputs, 1> {
  using FromInput = Plain<T, Outputs, Outputs>;
  using FromFilter = Plain<T, 1, Outputs>;
  using ToOutput = FromInput;
  using FromOutput = FromInput;
  using ToFilter = Plain<T, Outputs, 1>;
};

// Two taps are three of which the first is zero, and such a filter vanishes at the first point.
template <class T>
struct Dense<T, 4, 2> {
  using Three = Dense<T, 4, 3>;
  using FromInput = Skip<T, typename Three::FromInput, 1, 1>;
  using FromFilter = Skip<T, typename Three::FromFilter, 1, 1>;
  using ToOutput = Skip<T, typename Three::ToOutput, 1, 0>;
  using FromOutput = Skip<T, typename Three::FromOutput, 0, 1>;
  using ToFilter = Skip<T, typename Three::ToFilter, 1, 1>;
};

// Stride 2: the even and odd taps read alternate inputs, and feed the same outputs.
template <class T, int Taps>
struct Strided {
  using Even = Dense<T, 4, (Taps + 1) / 2>;
  using Odd = Dense<T, 4, Taps / 2>;
  static constexpr Places kPoints{0, Even::FromInput::kOut, 1};

  using FromInput = Pair<T, typename Even::FromInput, typename Odd::FromInput, kAlternate, kPoints>;
  using FromFilter =
      Pair<T, typename Even::FromFilter, typename Odd::FromFilter, kAlternate, kPoints>;
  using ToOutput = Pair<T, typename Even::ToOutput, typename Odd::ToOutput, kPoints, kSame>;
  using FromOutput = Pair<T, typename Even::FromOutput, typename Odd::FromOutput, kSame, kPoints>;
  using ToFilter = Pair<T, typename Even::ToFilter, typename Odd::ToFilter, kPoints, kAlternate>;
};

// Spread 2: they read nearly the same inputs, and feed alternate outputs.
template <class T, int Taps>
struct Spread {
  using Even = Strided<T, Taps>::Even;
  using Odd = Strided<T, Taps>::Odd;
  static constexpr int kEvenPhase = usual_padding(Taps) % 2, kOddPhase = 1 - kEvenPhase;
  static constexpr Places kPoints = Strided<T, Taps>::kPoints;
  static constexpr Places kInputs{0, kOddPhase, 1}, kOutputs{kEvenPhase, kOddPhase, 2};

  using FromInput = Pair<T, typename Even::FromInput, typename Odd::FromInput, kInputs, kPoints>;
  using FromFilter = Strided<T, Taps>::FromFilter;
  using ToOutput = Pair<T, typename Even::ToOutput, typename Odd::ToOutput, kPoints, kOutputs>;
};

// Applies Down to each column of every tile, then Across to each row.
template <class T, class Down, class Across>
void transform(int64_t count, const Tiles<T>& from_tiles, const Tiles<T>& to_tiles) {
  const Tiles<T> from = from_tiles, to = to_tiles;  // Copies, which the stores cannot alias.
  for (int64_t tile = 0; tile < count; ++tile) {
    Vec<T> half[Down::kOut][Across::kIn];
    const T* source = from.data + from.origins[tile];
#pragma GCC unroll 1
    for (int j = 0; j < Across::kIn; ++j, source += from.column_stride) {
      Vec<T> in[Down::kIn], out[Down::kOut];
#pragma GCC unroll 16
      for (int i = 0; i < Down::kIn; ++i) in[i] = load(source + i * from.row_stride);
      Down::apply(in, out);
#pragma GCC unroll 16
      for (int i = 0; i < Down::kOut; ++i) half[i][j] = out[i];
    }
    T* target = to.data + to.origins[tile];
#pragma GCC unroll 1
    for (int i = 0; i < Down::kOut; ++i, target += to.row_stride) {
      Vec<T> out[Across::kOut];
      Across::apply(half[i], out);
#pragma GCC unroll 16
      for (int j = 0; j < Across::kOut; ++j) store(target + j * to.column_stride, out[j]);
    }
  }
}

template <class Lines>
constexpr TileSize kTileSize{Lines::FromInput::kIn, Lines::FromInput::kOut, Lines::ToOutput::kOut};

template <class T, class Down, class Across = Down>
constexpr Transforms<T> make_transforms() {
  Transforms<T> made{kTileSize<Down>, kTileSize<Across>,
                     transform<T, typename Down::FromInput, typename Across::FromInput>,
                     transform<T, typename Down::FromFilter, typename Across::FromFilter>,
                     transform<T, typename Down::ToOutput, typename Across::ToOutput>};
  if constexpr (requires { typename Across::ToFilter; }) {
    made.from_output = transform<T, typename Down::FromOutput, typename Across::FromOutput>;
    made.to_filter = transform<T, typename Down::ToFilter, typename Across::ToFilter>;
  }
  return made;
}

struct AxisKind {
  int64_t taps, stride = 1, spread = 1;

  bool matches(const Axis& axis) const {
    return axis.taps == taps && axis.stride == stride && axis.spread == spread;
  }
};

template <class T>
struct Entry {
  AxisKind rows, columns;
  Transforms<T> transforms;
};

template <class T>
constexpr Entry<T> kEntries[] = {
    {{3}, {3}, make_transforms<T, Dense<T, 4, 3>>()},
    {{5}, {5}, make_transforms<T, Dense<T, 2, 5>>()},
    {{1}, {3}, make_transforms<T, Dense<T, 1, 1>, Dense<T, 4, 3>>()},
    {{1}, {5}, make_transforms<T, Dense<T, 1, 1>, Dense<T, 2, 5>>()},
    {{3, 2}, {3, 2}, make_transforms<T, Strided<T, 3>>()},
    {{4, 2}, {4, 2}, make_transforms<T, Strided<T, 4>>()},
    {{5, 2}, {5, 2}, make_transforms<T, Strided<T, 5>>()},
    {{3, 1, 2}, {3, 1, 2}, make_transforms<T, Spread<T, 3>>()},
    {{4, 1, 2}, {4, 1, 2}, make_transforms<T, Spread<T, 4>>()},
    {{5, 1, 2}, {5, 1, 2}, make_transforms<T, Spread<T, 5>>()},
};

}  // namespace

template <class T>
const Transforms<T>* find_transforms(const Axis& rows, const Axis& columns) {
  for (const Entry<T>& entry : kEntries<T>) {
    if (entry.rows.matches(rows) && entry.columns.matches(columns)) return &entry.transforms;
  }
  return nullptr;
}

template const Transforms<float>* find_transforms(const Axis&, const Axis&);
template const Transforms<double>* find_transforms(const Axis&, const Axis&);

}  // namespace emery::EMERY_ISA::conv
