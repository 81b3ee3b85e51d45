#include "kernels/copy.h"

#include "kernels/math.h"
#include "kernels/transpose.h"

namespace emery::EMERY_ISA {
namespace {

// The C library copies long runs with string instructions or past the cache, and either is slower
// than this on some processors. Takes at least a vector; the last overlaps the one before.
EMERY_INLINE void copy_run(void* target, const void* source, int64_t bytes) {
  const auto copy_at = [=](int64_t at) {
    store(static_cast<char*>(target) + at,
          in_register(load(static_cast<const char*>(source) + at)));
  };
#pragma GCC unroll 2
  for (int64_t at = 0; at < bytes - kVectorBytes; at += kVectorBytes) copy_at(at);
  copy_at(bytes - kVectorBytes);
}

// Row i of the target receives `bytes` from source_of(i). A row shorter than two vectors moves as
// two pieces that overlap.
template <int Piece = 2 * kVectorBytes, class Source>
EMERY_INLINE void copy_rows(const Block target, int64_t rows, int64_t bytes,
                            const Source& source_of) {
  if constexpr (Piece > 0) {
    if (bytes < Piece) return copy_rows<Piece / 2>(target, rows, bytes, source_of);
    for (int64_t i = 0; i < rows; ++i) {
      char* const to = target.data + i * target.row_stride;
      const char* const from = source_of(i);
      if constexpr (Piece > kVectorBytes) {
        copy_run(to, from, bytes);
      } else if constexpr (Piece == kVectorBytes) {
        store(to, load(from));
        store(to + bytes - Piece, load(from + bytes - Piece));
      } else {
        __builtin_memcpy(to, from, Piece);
        __builtin_memcpy(to + bytes - Piece, from + bytes - Piece, Piece);
      }
    }
  }
}

[[gnu::noinline]] void move_rows(const Block& target, const Block& source, int64_t rows,
                                 int64_t bytes) {
  copy_rows(target, rows, bytes,
            [source](int64_t i) { return source.data + i * source.row_stride; });
}

// Unlike broadcast, does no arithmetic, which could change the bits of a NaN or a denormal.
template <class T>
EMERY_INLINE Vec<T> repeated(T value) {
  const Vec<T> first{value};
  return shuffle<[](int) { return 0; }>(first, first);
}

// Takes every Step-th element of each row. With a constant step, that is loads and shuffles.
template <int Step, class T>
void pick_columns(const T* from, int64_t from_row, T* to, int64_t to_row, int64_t rows,
                  int64_t columns) {
  for (int64_t i = 0; i < rows; ++i, to += to_row, from += from_row) {
#pragma omp simd
    for (int64_t j = 0; j < columns; ++j) to[j] = from[j * Step];
  }
}

template <class T>
void move_block(const Block& target, const Block& source, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  // Rows shorter than this are not worth a vector loop.
  constexpr int64_t kShortRow = 8;
  T* to = reinterpret_cast<T*>(target.data);
  const T* from = reinterpret_cast<const T*>(source.data);
  const int64_t to_row = target.row_stride / kSize, to_step = target.column_stride / kSize;
  const int64_t from_row = source.row_stride / kSize, from_step = source.column_stride / kSize;

  if (to_step == 1 && from_step == 1 && columns > 1)
    return move_rows(target, source, rows, columns * kSize);
  if (to_step == 1 && from_step >= 2 && from_step <= 4 && columns >= 2 * kLanes<T>) {
    constexpr decltype(&pick_columns<2, T>) kPicks[] = {pick_columns<2>, pick_columns<3>,
                                                        pick_columns<4>};
    return kPicks[from_step - 2](from, from_row, to, to_row, rows, columns);
  }
  if (to_step == 1 && from_step == 0 && to_row == columns && columns > 1 && columns <= kLanes<T>) {
    // A whole vector fills each row, and spills only into rows that are written later.
    for (; rows * columns >= kLanes<T>; --rows, to += to_row, from += from_row)
      store(to, repeated(*from));
  }
  if constexpr (kSize >= 4) {
    if (min(rows, columns) >= max(kLanes<T> / 2, 3) && from_step != to_step) {
      if (to_step == 1 && from_row == 1 && from_step != 0) {
        return transpose_matrix(from, from_step, to, to_row, columns, rows);
      }
      if (from_step == 1 && to_row == 1)
        return transpose_matrix(from, from_row, to, to_step, rows, columns);
    }
  }
  if (columns < kShortRow && rows > columns) {
    for (int64_t j = 0; j < columns; ++j, to += to_step, from += from_step) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < rows; ++i) to[i * to_row] = from[i * from_row];
    }
    return;
  }
  for (int64_t i = 0; i < rows; ++i, to += to_row, from += from_row) {
    if (to_step == 1 && from_step == -1) {
#pragma omp simd
      for (int64_t j = 0; j < columns; ++j) to[j] = from[-j];
    } else if (to_step == 1 && from_step == 0) {
      const T value = *from;
#pragma omp simd
      for (int64_t j = 0; j < columns; ++j) to[j] = value;
    } else {
#pragma GCC unroll 4
      for (int64_t j = 0; j < columns; ++j) to[j * to_step] = from[j * from_step];
    }
  }
}

MoveBlock mover(int64_t item_size) {
  // The larger sizes move as floating-point numbers, whose shuffles and moves keep every bit.
  return item_size == 1   ? move_block<uint8_t>
         : item_size == 2 ? move_block<uint16_t>
         : item_size == 4 ? move_block<float>
                          : move_block<double>;
}

void collect_rows(const Block& target, const char* const* sources, int64_t rows, int64_t bytes) {
  // The hardware cannot guess where a row starts, and a short one ends before it catches up.
  constexpr int64_t kRowsAhead = 4, kFetchedBytes = 256;
  const int64_t fetched = bytes < kCacheLine<char> ? 0 : min(bytes, kFetchedBytes);
  copy_rows(target, rows, bytes, [=](int64_t i) {
    for (int64_t at = 0; at < fetched; at += kCacheLine<char>)
      __builtin_prefetch(sources[min(i + kRowsAhead, rows - 1)] + at);
    return sources[i];
  });
}

// How each dtype is stored, read as a C++ number, and made from one.
template <class T>
struct Plain {
  using Stored = T;
  static T read(T stored) { return stored; }
  template <class From>
  static T write(From value) {
    // Going through a signed integer makes negative numbers wrap, as in NumPy and PyTorch.
    if constexpr (sizeof(T) < 4 && std::is_floating_point_v<From>) {
      return static_cast<T>(static_cast<int32_t>(value));
    } else {
      return static_cast<T>(value);
    }
  }
};

struct Boolean {
  using Stored = uint8_t;
  // Not a comparison, whose conversion to floating point GCC does not vectorise.
  static uint8_t read(uint8_t stored) { return (stored + 255) >> 8; }
  static uint8_t write(auto value) { return value != 0; }
};

struct BrainFloat {
  using Stored = uint16_t;
  static float read(uint16_t stored) { return math::from_bits<float>(uint32_t{stored} << 16); }
  static uint16_t write(float value) {
    const uint32_t bits = math::to_bits(value);
    const uint32_t nearest_even = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return value == value ? nearest_even : 0x7fc0;
  }
};

struct HalfFloat {
  using Stored = uint16_t;
  static constexpr uint32_t kRebias = (127 - 15) << 23;

  static float read(uint16_t stored) {
    const uint32_t size = stored & 0x7fff, sign = uint32_t{stored} >> 15 << 31;
    const uint32_t denormal = math::to_bits(static_cast<int32_t>(size) * 0x1p-24f);
    const uint32_t normal = (size << 13) + (size >= 0x7c00 ? 2 * kRebias : kRebias);
    return math::from_bits<float>(sign | (size < 0x400 ? denormal : normal));
  }

  static uint16_t write(float value) {
    const float size = std::abs(value);
    const uint32_t bits = math::to_bits(size), sign = math::to_bits(value) >> 31 << 15;
    // At 0.5 a float's last place is 2^-24, so the addition rounds to a denormal half.
    const uint32_t denormal = math::to_bits(size + 0.5f) - math::to_bits(0.5f);
    const uint32_t normal = (bits - kRebias + 0xfff + (bits >> 13 & 1)) >> 13;
    return sign | (size < 0x1p-14f  ? denormal
                   : size < 0x1p16f ? normal
                   : size == size   ? 0x7c00
                                    : 0x7e00);
  }
};

template <class From, class To>
void convert(void* output, const void* const* inputs, int64_t count) {
  const auto* from = static_cast<const typename From::Stored*>(inputs[0]);
  auto* to = static_cast<typename To::Stored*>(output);
  int64_t done = 0;
#ifdef __F16C__
  if constexpr (std::is_floating_point_v<typename From::Stored> && std::is_same_v<To, HalfFloat>) {
    for (; done + 8 <= count; done += 8) {
      typename VectorOf<typename From::Stored, 8 * sizeof *from>::type reals;
      __builtin_memcpy(&reals, from + done, sizeof reals);
      const __m128i halves =
          _mm256_cvtps_ph(__builtin_convertvector(reals, __m256), _MM_FROUND_TO_NEAREST_INT);
      __builtin_memcpy(to + done, &halves, sizeof halves);
    }
  }
#endif
#pragma omp simd
  for (int64_t i = done; i < count; ++i) to[i] = To::write(From::read(from[i]));
}

template <class... Formats>
struct Converters {
  template <class From>
  static constexpr ElementLoop kFrom[] = {convert<From, Formats>...};
  static constexpr const ElementLoop* kAll[] = {kFrom<Formats>...};
};

ElementLoop converter(DType from, DType to) {
  using InDTypeOrder =
      Converters<Boolean, Plain<uint8_t>, Plain<int8_t>, Plain<int16_t>, Plain<int32_t>,
                 Plain<int64_t>, HalfFloat, BrainFloat, Plain<float>, Plain<double>>;
  return InDTypeOrder::kAll[static_cast<int>(from)][static_cast<int>(to)];
}

}  // namespace

EMERY_EXPORT(CopyKernels, {mover, collect_rows, converter})

}  // namespace emery::EMERY_ISA
