// Each lane holds a frame of its own, so the Fourier transform is the scalar one, without shuffles.

#include "kernels/spectrum.h"

#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {
namespace {
namespace spectrum {

template <class T>
struct Complex {
  Vec<T> re, im;

  Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
  Complex operator*(T factor) const { return {re * factor, im * factor}; }
  Complex times_i() const { return {-im, re}; }
  Complex turned(const T* root) const {
    return {re * root[0] - im * root[1], re * root[1] + im * root[0]};
  }
};

// Stockham's form of the transform, which needs no reordering: `stride` interleaved sequences of
// `radix * parts` values become `radix` times as many, of `parts` values.
template <class T>
struct Pass {
  int64_t radix, parts, stride;
  const T* roots;
  int64_t order;  // Of the roots of unity; a multiple of radix * parts.

  void run(Complex<T>* source, Complex<T>* target) const {
    const int64_t gap = stride * parts, unit = 2 * order / (radix * parts);
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t sequence = 0; sequence < stride; ++sequence) {
        Complex<T>*const in = source + sequence + stride * part, *const out = target + sequence +
                                                                              stride * part * radix;
        const auto put = [&](int64_t k, Complex<T> value) {
          out[k * stride] = k == 0 ? value : value.turned(roots + k * part * unit);
        };
        if (radix == 4) {
          const Complex<T> even = in[0] + in[2 * gap], odd = in[gap] + in[3 * gap];
          const Complex<T> left = in[0] - in[2 * gap], right = (in[gap] - in[3 * gap]).times_i();
          put(0, even + odd), put(1, left - right), put(2, even - odd), put(3, left + right);
        } else if (radix == 2) {
          put(0, in[0] + in[gap]), put(1, in[0] - in[gap]);
        } else {
          odd_butterfly(in, gap, unit * parts, put);
        }
      }
    }
  }

  // Outputs k and radix - k share their cosines, and their sines but for the sign.
  template <class Put>
  void odd_butterfly(Complex<T>* in, int64_t gap, int64_t unit, const Put& put) const {
    Complex<T> total = in[0];
    for (int64_t r = 1; 2 * r < radix; ++r) {
      const Complex<T> early = in[r * gap], late = in[(radix - r) * gap];
      total = total + (in[r * gap] = early + late);
      in[(radix - r) * gap] = early - late;
    }
    put(0, total);
    for (int64_t k = 1; 2 * k < radix; ++k) {
      Complex<T> cosines = in[0], sines{};
      for (int64_t r = 1, turn = k; 2 * r < radix; ++r) {
        cosines = cosines + in[r * gap] * roots[turn * unit];
        sines = sines + in[(radix - r) * gap] * roots[turn * unit + 1];
        turn += turn + k < radix ? k : k - radix;
      }
      put(k, cosines + sines.times_i()), put(radix - k, cosines - sines.times_i());
    }
  }
};

// Leaves the transform in `values`, which may have changed places with `spare`.
template <class T>
void transform(Complex<T>*& values, Complex<T>*& spare, int64_t size, const T* roots,
               int64_t order) {
  for (int64_t left = size; left > 1;) {
    int64_t radix = left % 4 == 0 ? 4 : 2;
    while (left % radix != 0) ++radix;
    Pass<T>{radix, left / radix, size / left, roots, order}.run(values, spare);
    left /= radix;
    Complex<T>* const written = spare;
    spare = values, values = written;
  }
}

// Calls take(position, samples). Lanes beyond the clip's last frame repeat it.
template <class T, class Take>
void read_frames(SoundFrames<T> frames, int64_t clip, int64_t first, const Take& take) {
  const T* const sound = frames.samples + clip * frames.pitch;
  for (int64_t at = 0; at < frames.length; at += kLanes<T>) {
    const int count = min<int64_t>(kLanes<T>, frames.length - at);
    Vec<T> rows[kLanes<T>];
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      const T* const source = sound + min(first + lane, frames.count - 1) * frames.hop + at;
      rows[lane] = count == kLanes<T> ? load(source) : load_first(source, count);
    }
    transpose<T>(rows);
    for (int row = 0; row < count; ++row) take(at + row, rows[row]);
  }
}

// Bin k of 2 * size real samples, from the transform of their pairs as complex numbers.
template <class T>
Complex<T> unpaired(const Complex<T>* pairs, int64_t size, int64_t k, const T* roots) {
  const Complex<T> own = pairs[k < size ? k : 0], other = pairs[k > 0 ? size - k : 0];
  const Complex<T> mirrored{other.re, -other.im};
  return (own + mirrored - (own - mirrored).turned(roots + 2 * k).times_i()) * T(0.5);
}

template <class T>
void band_powers(SoundFrames<T> frames, FilterBank<T> bank, T* powers) {
  const bool in_pairs = frames.length % 2 == 0;
  const int64_t size = in_pairs ? frames.length / 2 : frames.length, bins = frames.length / 2 + 1;
  const int64_t blocks = (frames.count + kLanes<T> - 1) / kLanes<T>;
  parallel_for(frames.clips * blocks, 50.0 * size, [&](int64_t begin, int64_t end) {
    const Scratch<Complex<T>> scratch(2 * (size + 1));
    Complex<T>*values = scratch.data(), *spare = values + size + 1;
    for (int64_t item = begin; item < end; ++item) {
      const int64_t clip = item / blocks, first = item % blocks * kLanes<T>;
      read_frames(frames, clip, first, [&](int64_t at, Vec<T> samples) {
        samples *= bank.window[at];
        if (!in_pairs) {
          values[at] = {samples, Vec<T>{}};
        } else {
          (at % 2 ? values[at / 2].im : values[at / 2].re) = samples;
        }
      });
      transform(values, spare, size, bank.roots, frames.length);
      for (int64_t k = 0; k < bins; ++k) {
        const Complex<T> bin = in_pairs ? unpaired(values, size, k, bank.roots) : values[k];
        spare[k].re = bin.re * bin.re + bin.im * bin.im;
      }
      for (int64_t band = 0; band < bank.bands; ++band) {
        Vec<T> power{};
        for (int64_t k = bank.spans[2 * band]; k < bank.spans[2 * band + 1]; ++k)
          power += spare[k].re * bank.weights[band * bins + k];
        store_first(powers + (clip * bank.bands + band) * frames.count + first, power,
                    min<int64_t>(kLanes<T>, frames.count - first));
      }
    }
  });
}

template <class T>
constexpr SpectrumKernels<T> kTable{band_powers<T>};

}  // namespace spectrum
}  // namespace

EMERY_EXPORT_REAL(SpectrumKernels, spectrum::kTable)

}  // namespace emery::EMERY_ISA
