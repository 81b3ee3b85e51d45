// Pooling gives each of kLanes planes a lane, a band of rows at a time. Every window is then whole
// vectors at plain offsets, whatever its shape and stride and however small the plane.

#include "kernels/pool.h"

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/lane_bits.h"
#include "kernels/lanes.h"
#include "kernels/math.h"
#include "kernels/pool_sweep.h"

namespace emery::EMERY_ISA {
namespace {

// A band stays well inside L2, yet reads long enough runs of each plane to be prefetched.
constexpr int64_t kBandVectors = 64 * 1024 / kVectorBytes;

template <class T>
using Codes = Vec<math::Bits<T>>;

// A choice is the number of a window's element, counted row by row. Each lane of a word holds
// those of several neighbouring outputs, the first in the lowest bits.
template <class T>
struct ChoiceLayout {
  explicit ChoiceLayout(const PoolShape& shape)
      : bits(64 - __builtin_clzll((shape.rows.widest * shape.columns.widest - 1) | 1)),
        per_word(8 * sizeof(T) / bits),
        row_words(divide_up(shape.columns.output, per_word)),
        group_words(row_words * shape.rows.output) {}

  int64_t offset(int64_t group, int64_t row, int64_t word) const {
    return (group * group_words + row * row_words + word) * kVectorBytes;
  }
  math::Bits<T> mask() const { return (uint64_t{1} << bits) - 1; }

  int bits;
  int64_t per_word, row_words, group_words;
};

// Rows from `begin` up to `end`.
struct Band {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

int64_t end_of(const PoolSpan& span, int64_t dilation) {
  return span.first + (span.count - 1) * dilation + 1;
}

// The same rows of up to kLanes planes, in memory and as a tile.
template <class T>
class Tile {
 public:
  Tile(const PoolShape& shape, int64_t group, int64_t height, int64_t width, Band band)
      : vectors_(band.size() * width * kLanes<T>),
        planes_(min<int64_t>(kLanes<T>, shape.planes - group * kLanes<T>)),
        plane_size_(height * width),
        offset_(group * kLanes<T> * plane_size_ + band.begin * width),
        length_(band.size() * width) {}

  Vec<T>* data() const { return reinterpret_cast<Vec<T>*>(vectors_.data()); }
  void clear() const { __builtin_memset(data(), 0, length_ * kVectorBytes); }
  [[gnu::noinline]] void read(const T* array) const {
    rows_to_lanes(array + offset_, plane_size_, planes_, length_, data());
  }
  [[gnu::noinline]] void write(T* array) const {
    lanes_to_rows(data(), planes_, length_, array + offset_, plane_size_);
  }

 private:
  Scratch<T> vectors_;
  int planes_;
  int64_t plane_size_, offset_, length_;
};

// Calls body(group, band) for bands that divide `height`, the rows of the input or of the output.
template <class T>
void for_bands(const PoolShape& shape, int64_t height, FunctionRef<void(int64_t, Band)> body) {
  const int64_t inputs = shape.rows.input * shape.columns.input;
  const int64_t outputs = shape.rows.output * shape.columns.output;
  const int64_t wanted = divide_up(max(inputs, outputs), kBandVectors);
  // An even height keeps 2x2 windows whole.
  const int64_t step = round_up(divide_up(height, wanted), 2), bands = divide_up(height, step);
  const double taps = static_cast<double>(outputs) * shape.rows.widest * shape.columns.widest;
  parallel_for(divide_up(shape.planes, kLanes<T>) * bands, (5.0 * inputs + 3 * taps) / bands,
               [&](int64_t i, int64_t end) {
                 for (; i < end; ++i)
                   body(i / bands, {i % bands * step, min(height, (i % bands + 1) * step)});
               });
}

// One row of windows in a tile of the input.
template <class T>
struct WindowRow {
  Vec<T>* top;
  int64_t height, row_step;
  int64_t rows_above;  // The windows' rows that lie before the tile.
  const PoolSpan* spans;
  int64_t column_step;

  // Calls visit(element) along the rows of one window. The usual sizes are unrolled.
  template <class Visit>
  EMERY_INLINE void each(int64_t column, const Visit& visit) const {
    Vec<T>* const corner = top + spans[column].first;
    const int64_t width = spans[column].count;
    const auto walk = [&](int64_t rows, int64_t columns) __attribute__((always_inline)) {
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t j = 0; j < columns; ++j) visit(corner[i * row_step + j * column_step]);
      }
    };
    if (height == 1) {
      return width == 2   ? walk(1, 2)
             : width == 3 ? walk(1, 3)
             : width == 4 ? walk(1, 4)
                          : walk(1, width);
    }
    if (height == 2 && width == 2) return walk(2, 2);
    if (height == 3 && width == 3) return walk(3, 3);
    walk(height, width);
  }
};

// The part of output row `row`'s windows that lies in `band`, which `tile` holds.
template <class T>
WindowRow<T> windows_in(const PoolShape& shape, int64_t row, Band band, Vec<T>* tile) {
  const PoolSpan& span = shape.rows.spans[row];
  const int64_t gap = shape.rows.dilation, width = shape.columns.input;
  int64_t first = span.first, last = end_of(span, gap) - 1, above = 0, height = span.count;
  for (; first < band.begin; first += gap) ++above, --height;
  for (; last >= band.end; last -= gap) --height;
  return {height > 0 ? tile + (first - band.begin) * width : tile,
          height,
          gap * width,
          above,
          shape.columns.spans,
          shape.columns.dilation};
}

// Calls reduce(group, row, windows, outputs) to fill each row of the output.
template <class T, class Reduce>
void pool(const PoolShape& shape, const T* input, T* output, const Reduce& reduce) {
  const PoolAxis &rows = shape.rows, &columns = shape.columns;
  for_bands<T>(shape, rows.output, [&](int64_t group, Band band) {
    Band seen{rows.input, 0};
    for (int64_t row = band.begin; row < band.end; ++row) {
      seen = {min(seen.begin, rows.spans[row].first),
              max(seen.end, end_of(rows.spans[row], rows.dilation))};
    }
    const Tile<T> from(shape, group, rows.input, columns.input, seen);
    const Tile<T> to(shape, group, rows.output, columns.output, band);
    from.read(input);
    for (int64_t row = band.begin; row < band.end; ++row) {
      reduce(group, row, windows_in<T>(shape, row, seen, from.data()),
             to.data() + (row - band.begin) * columns.output);
    }
    to.write(output);
  });
}

// Calls spread(group, row, windows, grads) to add each row of `grad` to its windows. Bands divide
// the input here, so that no two write to one element.
template <class T, class Spread>
void unpool(const PoolShape& shape, const T* grad, T* result, const Spread& spread) {
  const PoolAxis &rows = shape.rows, &columns = shape.columns;
  for_bands<T>(shape, rows.input, [&](int64_t group, Band band) {
    Band seen{rows.output, 0};
    for (int64_t row = 0; row < rows.output; ++row) {
      if (rows.spans[row].first < band.end && end_of(rows.spans[row], rows.dilation) > band.begin)
        seen = {min(seen.begin, row), row + 1};
    }
    const Tile<T> to(shape, group, rows.input, columns.input, band);
    to.clear();
    if (seen.size() > 0) {
      const Tile<T> from(shape, group, rows.output, columns.output, seen);
      from.read(grad);
      for (int64_t row = seen.begin; row < seen.end; ++row) {
        spread(group, row, windows_in<T>(shape, row, band, to.data()),
               from.data() + (row - seen.begin) * columns.output);
      }
    }
    to.write(result);
  });
}

template <class T>
int64_t choice_bytes(const PoolShape& shape) {
  return ChoiceLayout<T>(shape).offset(divide_up(shape.planes, kLanes<T>), 0, 0);
}

// Windows that overlap much share the maxima of their columns.
bool shares_columns(const PoolShape& shape) {
  const PoolAxis& columns = shape.columns;
  return columns.output * columns.widest > 2 * columns.input && shape.rows.widest > 1;
}

template <class T>
void find_maxima(const PoolShape& shape, const WindowRow<T>& windows, Vec<T>* maxima) {
  const int64_t inputs = shape.columns.input, outputs = shape.columns.output;
  const auto fill = [&](const WindowRow<T> row) {
    for (int64_t x = 0; x < outputs; ++x)
      maxima[x] = largest<T>([&](const auto& visit) { row.each(x, visit); });
  };
  if (!shares_columns(shape)) return fill(windows);
  const Scratch<T> memory(inputs * kLanes<T>);
  Vec<T>* const tops = reinterpret_cast<Vec<T>*>(memory.data());
  for (int64_t x = 0; x < inputs; ++x) {
    tops[x] = largest<T>([&](const auto& visit) {
      for (int64_t y = 0; y < windows.height; ++y) visit(windows.top[y * windows.row_step + x]);
    });
  }
  fill({tops, 1, 0, 0, windows.spans, windows.column_step});
}

// The first largest element of a window, or its last NaN. Its value goes to `maximum`.
template <class T>
EMERY_INLINE Codes<T> choose(const WindowRow<T>& windows, int64_t column, Vec<T>& maximum) {
  Vec<T> best = broadcast(-math::kInfinity<T>);
  Codes<T> choice{}, code{};
  windows.each(column, [&](Vec<T> value) {
    const auto wins = (value > best) | (value != value);
    best = wins ? value : best;
    choice = wins ? code : choice;
    code += 1;
  });
  maximum = best;
  return choice;
}

// The same from a known maximum, which spares each comparison the wait for the one before.
template <class T>
EMERY_INLINE Codes<T> locate(const WindowRow<T>& windows, int64_t column, Vec<T>& maximum) {
  const Vec<T> best = maximum;
  if (lane_bits(best != best)) return choose(windows, column, maximum);
  Codes<T> choice{}, seeking = ~Codes<T>{};
  windows.each(column, [&](Vec<T> value) {
    seeking &= reinterpret_cast<Codes<T>>(value != best);
    choice -= seeking;
  });
  return choice;
}

template <class T>
void max_pool(const PoolShape& shape, const T* input, T* output, char* choices) {
  if (!choices && suits_sweep<T>(shape)) return sweep_maxima(shape, input, output);
  if (!choices) {
    return pool(shape, input, output,
                [&](int64_t, int64_t, const WindowRow<T>& windows, Vec<T>* maxima) {
                  find_maxima(shape, windows, maxima);
                });
  }
  const ChoiceLayout<T> layout(shape);
  const int64_t width = shape.columns.output;
  const bool shares = shares_columns(shape);
  pool(shape, input, output, [=](int64_t group, int64_t row, WindowRow<T> windows, Vec<T>* maxima) {
    if (shares) find_maxima(shape, windows, maxima);
    for (int64_t word = 0, column = 0; column < width; ++word) {
      Codes<T> packed{};
      const int64_t end = min(width, column + layout.per_word);
      for (int shift = 0; column < end; ++column, shift += layout.bits) {
        Vec<T>& maximum = maxima[column];
        packed |= (shares ? locate(windows, column, maximum) : choose(windows, column, maximum))
                  << shift;
      }
      __builtin_memcpy(choices + layout.offset(group, row, word), &packed, sizeof packed);
    }
  });
}

template <class T>
void max_gradient(const PoolShape& shape, const T* grad, const char* choices, T* result) {
  const ChoiceLayout<T> layout(shape);
  const int64_t width = shape.columns.output;
  unpool(shape, grad, result, [=](int64_t group, int64_t row, WindowRow<T> windows, Vec<T>* grads) {
    for (int64_t word = 0, column = 0; column < width; ++word) {
      Codes<T> packed;
      __builtin_memcpy(&packed, choices + layout.offset(group, row, word), sizeof packed);
      const int64_t end = min(width, column + layout.per_word);
      for (; column < end; ++column, packed >>= layout.bits % (8 * sizeof(T))) {
        const math::Bits<T> skipped = windows.rows_above * windows.spans[column].count;
        const Codes<T> choice = (packed & layout.mask()) - skipped;
        const Vec<T> share = grads[column];
        Codes<T> code{};
        windows.each(column, [&](Vec<T>& sum) {
          sum += choice == code ? share : Vec<T>{};
          code += 1;
        });
      }
    }
  });
}

template <class T>
void max_indices(const PoolShape& shape, const char* choices, int64_t* indices) {
  const ChoiceLayout<T> layout(shape);
  const PoolAxis &rows = shape.rows, &columns = shape.columns;
  parallel_for(shape.planes * rows.output, 12.0 * columns.output, [&](int64_t line, int64_t end) {
    for (; line < end; ++line) {
      const int64_t plane = line / rows.output, row = line % rows.output;
      for (int64_t word = 0, column = 0; column < columns.output; ++word) {
        uint64_t packed = reinterpret_cast<const math::Bits<T>*>(
            choices + layout.offset(plane / kLanes<T>, row, word))[plane % kLanes<T>];
        const int64_t last = min(columns.output, column + layout.per_word);
        for (; column < last; ++column, packed >>= layout.bits) {
          const PoolSpan& span = columns.spans[column];
          const math::Bits<T> choice = packed & layout.mask(), count = span.count;
          indices[line * columns.output + column] =
              (rows.spans[row].first + choice / count * rows.dilation) * columns.input +
              span.first + choice % count * columns.dilation;
        }
      }
    }
  });
}

template <class T>
void average(const PoolShape& shape, const T* input, T* output) {
  // Longer sums than this are made in double precision, from parts that spare most conversions.
  constexpr int64_t kShortSum = 256, kPart = 16;
  using Wide = typename VectorOf<double, kLanes<T> * sizeof(double)>::type;
  const bool is_short = shape.rows.widest * shape.columns.widest <= kShortSum;
  pool(shape, input, output, [=](int64_t, int64_t row, WindowRow<T> windows, Vec<T>* means) {
    for (int64_t column = 0; column < shape.columns.output; ++column) {
      const double weight = shape.rows.spans[row].weight * windows.spans[column].weight;
      if (is_short) {
        Vec<T> sum{};
        windows.each(column, [&](Vec<T> value) { sum += value; });
        means[column] = sum * static_cast<T>(weight);
      } else {
        Wide sum{};
        Vec<T> part{};
        int64_t count = 0;
        const auto add_part = [&] { sum += __builtin_convertvector(part, Wide), part = Vec<T>{}; };
        windows.each(column, [&](Vec<T> value) {
          part += value;
          if (++count % kPart == 0) add_part();
        });
        add_part();
        means[column] = __builtin_convertvector(sum * weight, Vec<T>);
      }
    }
  });
}

template <class T>
void average_gradient(const PoolShape& shape, const T* grad, T* result) {
  unpool(shape, grad, result, [=](int64_t, int64_t row, WindowRow<T> windows, Vec<T>* grads) {
    for (int64_t column = 0; column < shape.columns.output; ++column) {
      const T weight = shape.rows.spans[row].weight * windows.spans[column].weight;
      const Vec<T> share = grads[column] * weight;
      windows.each(column, [&](Vec<T>& sum) { sum += share; });
    }
  });
}

template <class T>
constexpr PoolKernels<T> kTable{kLanes<T>,          choice_bytes<T>, max_pool<T>,
                                max_gradient<T>,    max_indices<T>,  average<T>,
                                average_gradient<T>};

}  // namespace

EMERY_EXPORT_REAL(PoolKernels, kTable)

}  // namespace emery::EMERY_ISA
