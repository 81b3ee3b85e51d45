#include "kernels/conv/planewise.h"

#include "core/parallel.h"
#include "kernels/conv/blocks.h"
#include "kernels/conv/interleaver.h"
#include "kernels/denormals.h"

namespace emery::EMERY_ISA::conv {
namespace {

// A tile is one vector wide, and tall or half as tall. Three rows of taps share each load.
constexpr int kTall = 8, kLow = kTall / 2, kSharingTaps = 3;
// A band aims for half of L1, and the longest rows keep it within L2.
constexpr int64_t kBandBytes = 16 << 10, kLongestRow = 4096;

template <class T>
int64_t padded_width(const Axis& columns) {
  return max<int64_t>(columns.target, kLanes<T>) + columns.reach() - 1;
}

// Some rows of one source plane, with their padding written out.
template <class T>
class Band {
 public:
  Band(const Pass& pass, int64_t most_rows)
      : rows_(pass.rows),
        columns_(pass.columns),
        pitch_(padded_width<T>(columns_)),
        buffer_((most_rows + kTall + rows_.taps) * pitch_) {
    __builtin_memset(buffer_.data(), 0, (most_rows + kTall + rows_.taps) * pitch_ * sizeof(T));
  }

  // Copies what these rows of the target need.
  void gather(const T* plane, Range rows) const {
    const int64_t skipped = max<int64_t>(-columns_.padding, 0), length = columns_.source;
    const int64_t left = columns_.padding + skipped, count = min(length - skipped, pitch_ - left);
    if (count <= 0) return;
    const int64_t first = rows.first - rows_.padding, end = first + rows.count + rows_.taps - 1;
    const int64_t height = rows_.source, pitch = pitch_;
    T* line = buffer_.data() + left;
    for (int64_t y = first; y < end; ++y, line += pitch) {
      if (y >= 0 && y < height) {
        copy_elements(plane + y * length + skipped, line, count);
      } else if (rows.count < rows_.target) {  // Another band may have filled it.
        __builtin_memset(line, 0, count * sizeof(T));
      }
    }
  }

  // Writes `rows` rows of a target plane. Tap t has the weight filter[t * step].
  void correlate(const T* filter, int64_t step, T bias, int64_t rows, T* target) const {
    int64_t y = 0;
    for (; y + kLow < rows; y += kTall) strip<kTall>(filter, step, bias, y, rows, target);
    if (y < rows) strip<kLow>(filter, step, bias, y, rows, target);
  }

 private:
  template <int Rows, int Taps>
  [[gnu::always_inline]] static void add_taps(Vec<T>* sums, const T* source, int64_t pitch,
                                              const T* filter, int64_t step) {
    Vec<T> weights[Taps];
#pragma GCC unroll 4
    for (int tap = 0; tap < Taps; ++tap) weights[tap] = broadcast(filter[tap * step]);
#pragma GCC unroll 16
    for (int row = 0; row < Rows + Taps - 1; ++row) {
      const Vec<T> values = in_register(load(source + row * pitch));
#pragma GCC unroll 4
      for (int tap = 0; tap < Taps; ++tap) {
        if (row >= tap && row - tap < Rows) sums[row - tap] += weights[tap] * values;
      }
    }
  }

  template <int Rows>
  [[gnu::noinline]] void strip(const T* filter, int64_t step, T bias, int64_t top, int64_t rows,
                               T* target) const {
    const int64_t width = columns_.target, pitch = pitch_, gap = columns_.dilation;
    const int64_t down = rows_.taps, across = columns_.taps, row_step = across * step;
    const int lanes = static_cast<int>(min<int64_t>(width, kLanes<T>));
    const T* const first_row = buffer_.data() + top * pitch;
    for (int64_t next = 0; next < width; next += lanes) {
      const int64_t at = min(next, width - lanes);  // The last vector overlaps the one before.
      Vec<T> sums[Rows];
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) sums[row] = broadcast(bias);
      const auto add_rows = [&]<int Taps>(int64_t y) __attribute__((always_inline)) {
        for (int64_t x = 0; x < across; ++x) {
          add_taps<Rows, Taps>(sums, first_row + y * pitch + at + x * gap, pitch,
                               filter + y * row_step + x * step, row_step);
        }
      };
      int64_t y = 0;
      for (; y + kSharingTaps <= down; y += kSharingTaps)
        add_rows.template operator()<kSharingTaps>(y);
      for (; y < down; ++y) add_rows.template operator()<1>(y);
      T* const corner = target + top * width + at;
      if (lanes == kLanes<T> && top + Rows <= rows) {
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) store(corner + row * width, sums[row]);
      } else {
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) {
          if (top + row < rows) store_first(corner + row * width, sums[row], lanes);
        }
      }
    }
  }

  const Axis rows_, columns_;
  const int64_t pitch_;
  const Scratch<T> buffer_;
};

}  // namespace

template <class T>
bool Planewise<T>::supports(const Pass& pass) {
  const auto dense = [](const Axis& a) { return a.stride == 1 && a.spread == 1; };
  return pass.sources == 1 && dense(pass.rows) && dense(pass.columns) && pass.rows.dilation == 1 &&
         padded_width<T>(pass.columns) <= kLongestRow;
}

template <class T>
double Planewise<T>::cycles(const Pass& pass) {
  constexpr double kPerSharingTap = 0.52, kPerLoneTap = 0.75, kPerMove = 1.5, kPerPlane = 30;
  const int64_t lone = pass.rows.taps % kSharingTaps;
  const double per_column = (pass.rows.taps - lone) * kPerSharingTap + lone * kPerLoneTap;
  const double vectors = static_cast<double>(round_up(pass.rows.target, kLow)) *
                         divide_up(pass.columns.target, kLanes<T>);
  const double moves = vectors * kPerMove + kPerPlane;
  const double per_target = vectors * per_column * pass.columns.taps + moves;
  return static_cast<double>(pass.images) * pass.groups * (pass.targets * per_target + moves);
}

template <class T>
void Planewise<T>::run(const Pass& pass, const PassArrays<T>& arrays) {
  const int64_t fitting = kBandBytes / sizeof(T) / padded_width<T>(pass.columns);
  const Split bands(pass.rows.target, max<int64_t>(fitting, 2 * kTall), kTall);
  const int64_t items = pass.images * pass.groups * bands.count;
  parallel_for(items, cycles(pass) / static_cast<double>(items), [&](int64_t item, int64_t end) {
    const FlushDenormals flush;
    const Band<T> band(pass, bands.size);
    const int64_t step = pass.backward ? -1 : 1, first_tap = pass.backward ? pass.taps() - 1 : 0;
    const int64_t source_area = pass.rows.source * pass.columns.source, area = pass.cells();
    for (; item < end; ++item) {
      const int64_t plane = item / bands.count, first_filter = plane % pass.groups * pass.targets;
      const Range rows = bands[item % bands.count];
      band.gather(arrays.source + plane * source_area, rows);
      T* target = arrays.target + plane * pass.targets * area + rows.first * pass.columns.target;
      for (int64_t i = first_filter; i < first_filter + pass.targets; ++i, target += area) {
        band.correlate(arrays.weight + i * pass.taps() + first_tap, step,
                       arrays.bias ? arrays.bias[i] : 0, rows.count, target);
      }
    }
  });
}

template struct Planewise<float>;
template struct Planewise<double>;

}  // namespace emery::EMERY_ISA::conv
