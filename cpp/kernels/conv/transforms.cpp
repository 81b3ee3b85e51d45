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

template <class T>
struct Identity {
  static constexpr int kIn = 1, kOut = 1;
  static void apply(const Vec<T>* in, Vec<T>* out) { out[0] = in[0]; }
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

// Applies Down to each column of every tile, then Across to each row.
template <class T, class Down, class Across>
void transform(int64_t count, const Tiles<T>& from_tiles, const Tiles<T>& to_tiles) {
  const Tiles<T> from = from_tiles, to = to_tiles;  // Copies, which the stores cannot alias.
  for (int64_t tile = 0; tile < count; ++tile) {
    Vec<T> half[Down::kOut][Across::kIn];
    const T* source = from.data + from.origins[tile];
#pragma GCC unroll 6
    for (int j = 0; j < Across::kIn; ++j, source += from.column_stride) {
      Vec<T> in[Down::kIn], out[Down::kOut];
#pragma GCC unroll 6
      for (int i = 0; i < Down::kIn; ++i) in[i] = load(source + i * from.row_stride);
      Down::apply(in, out);
#pragma GCC unroll 6
      for (int i = 0; i < Down::kOut; ++i) half[i][j] = out[i];
    }
    T* target = to.data + to.origins[tile];
#pragma GCC unroll 6
    for (int i = 0; i < Down::kOut; ++i, target += to.row_stride) {
      Vec<T> out[Across::kOut];
      Across::apply(half[i], out);
#pragma GCC unroll 6
      for (int j = 0; j < Across::kOut; ++j) store(target + j * to.column_stride, out[j]);
    }
  }
}

template <class T, int Taps>
struct Lines {
  using FromInput = Numerators<T>;
  using FromFilter = Evaluate<T, Taps, true>;
  using FromOutput = Evaluate<T, tile_outputs(Taps), false>;
  using ToOutput = Combine<T, tile_outputs(Taps), false>;
  using ToFilter = Combine<T, Taps, true>;
};

template <class T>
struct Lines<T, 1> {
  using FromInput = Identity<T>;
  using FromFilter = Identity<T>;
  using FromOutput = Identity<T>;
  using ToOutput = Identity<T>;
  using ToFilter = Identity<T>;
};

template <class T, int RowTaps, int ColumnTaps, class Down = Lines<T, RowTaps>,
          class Across = Lines<T, ColumnTaps>>
constexpr Transforms<T> kTransforms{
    transform<T, typename Down::FromInput, typename Across::FromInput>,
    transform<T, typename Down::FromFilter, typename Across::FromFilter>,
    transform<T, typename Down::FromOutput, typename Across::FromOutput>,
    transform<T, typename Down::ToOutput, typename Across::ToOutput>,
    transform<T, typename Down::ToFilter, typename Across::ToFilter>};

}  // namespace

template <class T>
const Transforms<T>* find_transforms(int64_t row_taps, int64_t column_taps) {
  if (row_taps == 3 && column_taps == 3) return &kTransforms<T, 3, 3>;
  if (row_taps == 5 && column_taps == 5) return &kTransforms<T, 5, 5>;
  if (row_taps == 1 && column_taps == 3) return &kTransforms<T, 1, 3>;
  if (row_taps == 1 && column_taps == 5) return &kTransforms<T, 1, 5>;
  return nullptr;
}

template const Transforms<float>* find_transforms(int64_t, int64_t);
template const Transforms<double>* find_transforms(int64_t, int64_t);

}  // namespace emery::EMERY_ISA::conv
