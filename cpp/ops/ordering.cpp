#include "ops/ordering.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "core/host.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "ops/creation.h"
#include "ops/views.h"

namespace emery {
namespace {

template <class T>
using Key = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

// An integer that is ordered like the value, with both zeros equal and NaN last.
template <class T>
Key<T> key_of(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    constexpr Key<T> kLargest = std::numeric_limits<Key<T>>::max();
    const Key<T> bits = __builtin_bit_cast(Key<T>, value), sign = bits >> (8 * sizeof(T) - 1);
    return value == value ? ((bits & kLargest) ^ sign) - sign : kLargest;
  }
}

template <class K, class Position>
struct Entry {
  K key;
  Position position;
  bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// Counts the keys that come before each. Quadratic, but vectorised and free of branches.
template <class K>
void rank_by_counting(const K* keys, int length, int64_t* order) {
  for (int i = 0; i < length; ++i) {
    const K key = keys[i];
    K rank = 0;
#pragma omp simd reduction(+ : rank)
    for (int j = 0; j < length; ++j) rank += (keys[j] < key) | ((keys[j] == key) & (j < i));
    order[rank] = i;
  }
}

// A byte at a time from the least significant, skipping bytes in which all keys agree.
template <class K, class Position>
void radix_sort(const K* keys, int64_t length, int64_t* order) {
  constexpr int kDigits = sizeof(K);
  const auto digit = [](K key, int place) {
    return (key >> 8 * place & 255) ^ (place == kDigits - 1 ? 128 : 0);
  };
  const Scratch<Entry<K, Position>> memory(2 * length);
  Entry<K, Position>*from = memory.data(), *to = from + length;
  Position starts[kDigits][256] = {};
  for (int64_t i = 0; i < length; ++i) {
    from[i] = {keys[i], static_cast<Position>(i)};
#pragma GCC unroll 8
    for (int place = 0; place < kDigits; ++place) ++starts[place][digit(keys[i], place)];
  }
  for (int place = 0; place < kDigits; ++place) {
    Position* next = starts[place];
    if (static_cast<int64_t>(next[digit(keys[0], place)]) == length) continue;
    std::exclusive_scan(next, next + 256, next, Position{0});
    for (int64_t i = 0; i < length; ++i) to[next[digit(from[i].key, place)]++] = from[i];
    std::swap(from, to);
    if (length > 1 << 16) check_interrupt();
  }
  for (int64_t i = 0; i < length; ++i) order[i] = from[i].position;
}

// Keeps the best `count` in a heap. Most blocks hold nothing that beats its worst.
template <class K>
void select_first(const K* keys, int64_t length, int64_t count, int64_t* order) {
  constexpr int kBlock = 16;
  const Scratch<Entry<K, int64_t>> memory(count);
  Entry<K, int64_t>*const heap = memory.data(), *const end = heap + count;
  for (int64_t i = 0; i < count; ++i) heap[i] = {keys[i], i};
  std::make_heap(heap, end);
  for (int64_t first = count; first < length; first += kBlock) {
    K any_better = first + kBlock > length;
    if (const K worst = heap->key; !any_better) {
#pragma omp simd reduction(| : any_better)
      for (int j = 0; j < kBlock; ++j) any_better |= keys[first + j] < worst;
    }
    for (int64_t i = first; any_better && i < std::min(first + kBlock, length); ++i) {
      if (keys[i] >= heap->key) continue;
      std::pop_heap(heap, end);
      end[-1] = {keys[i], i};
      std::push_heap(heap, end);
    }
  }
  std::sort_heap(heap, end);
  for (int64_t i = 0; i < count; ++i) order[i] = heap[i].position;
}

template <class T>
void order_rows(const T* values, int64_t rows, int64_t length, bool descending, int64_t count,
                int64_t* result) {
  using K = Key<T>;
  constexpr int64_t kLongestCounted = sizeof(K) == 4 ? 48 : 32;
  const bool selects = count * 20 <= length;
  parallel_for(rows, 30 + (selects ? 3.0 : 20.0) * length, [=](int64_t begin, int64_t end) {
    const Scratch<K> key_memory(length);
    const Scratch<int64_t> whole_order(selects || count == length ? 0 : length);
    K* const keys = key_memory.data();
    const K flip = descending ? -1 : 0;
    for (int64_t row = begin; row < end; ++row) {
      const T* x = values + row * length;
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) keys[i] = key_of(x[i]) ^ flip;
      int64_t* order = selects || count == length ? result + row * count : whole_order.data();
      if (selects) {
        select_first(keys, length, count, order);
      } else if (length <= kLongestCounted) {
        rank_by_counting(keys, static_cast<int>(length), order);
      } else if (length <= std::numeric_limits<uint32_t>::max()) {
        radix_sort<K, uint32_t>(keys, length, order);
      } else {
        radix_sort<K, uint64_t>(keys, length, order);
      }
      if (order == whole_order.data()) std::copy_n(order, count, result + row * count);
    }
  });
}

// Narrows the candidates down by a byte of their keys at a time, from the most significant.
template <class T>
int64_t median_position(const T* x, int64_t length) {
  using Bits = std::make_unsigned_t<Key<T>>;
  const auto bits_of = [](T value) { return key_of(value) ^ Bits { 1 } << (8 * sizeof(T) - 1); };
  const Scratch<Bits> memory(length);
  Bits* const candidates = memory.data();
  Bits any_nan = 0;
#pragma omp simd reduction(| : any_nan)
  for (int64_t i = 0; i < length; ++i) candidates[i] = bits_of(x[i]), any_nan |= x[i] != x[i];
  if (any_nan) return std::find_if(x, x + length, [](T value) { return value != value; }) - x;
  int64_t rank = (length - 1) / 2, left = length;
  for (int shift = 8 * sizeof(T) - 8; shift >= 0 && left > 16; shift -= 8) {
    int64_t counts[256] = {}, kept = 0;
    for (int64_t i = 0; i < left; ++i) ++counts[candidates[i] >> shift & 255];
    Bits digit = 0;
    while (rank >= counts[digit]) rank -= counts[digit++];
    for (int64_t i = 0; i < left; ++i) {
      candidates[kept] = candidates[i];
      kept += (candidates[i] >> shift & 255) == digit;
    }
    left = kept;
  }
  std::nth_element(candidates, candidates + rank, candidates + left);
  return std::find_if(x, x + length, [&](T value) { return bits_of(value) == candidates[rank]; }) -
         x;
}

template <class Body>
void with_computed(DType dtype, const Body& body) {
  dtype == DType::Int64 ? body(int64_t{}) : with_real(dtype, body);
}

// Calls fill(values, rows, length, result) on the input seen as rows along `dim`. Each row has
// `count` results, or one for each element if that is negative.
template <class Fill>
Tensor positions_by_row(const char* op, const Tensor& input, int64_t dim, int64_t count,
                        const Fill& fill) {
  const int axis = wrap_dim(op, dim, input.ndim());
  const int64_t length = input.ndim() ? input.size(axis) : 1;
  EMERY_CHECK(count <= length, op, ": needs ", count, " elements, but dimension ", axis, " of ",
              input.shape(), " has only ", length);
  if (input.ndim() == 0) return zeros({}, DType::Int64);
  const bool is_last = axis == input.ndim() - 1;
  const Tensor rows =
      packed(is_last ? input : transpose(input.alias(), axis, -1), compute_type(input.dtype()));
  Dims shape = rows.shape();
  if (count >= 0) shape.back() = count;
  const Tensor result = empty(shape, DType::Int64);
  if (result.numel() > 0) {
    with_computed(rows.dtype(), [&]<class T>(T) {
      fill(rows.data<T>(), rows.numel() / length, length, result.data<int64_t>());
    });
  }
  return is_last ? result : packed(transpose(result, axis, -1));
}

}  // namespace

Tensor sorted_positions(const char* op, const Tensor& input, int64_t dim, bool descending,
                        int64_t count) {
  return positions_by_row(op, input, dim, count,
                          [=](const auto* values, int64_t rows, int64_t length, int64_t* result) {
                            order_rows(values, rows, length, descending, count < 0 ? length : count,
                                       result);
                          });
}

Tensor median_positions(const Tensor& input, int64_t dim) {
  return positions_by_row("median", input, dim, 1,
                          [](const auto* values, int64_t rows, int64_t length, int64_t* result) {
                            parallel_for(rows, 50 + 10.0 * length, [=](int64_t begin, int64_t end) {
                              for (int64_t row = begin; row < end; ++row)
                                result[row] = median_position(values + row * length, length);
                            });
                          });
}

Tensor search_sorted(const Tensor& sorted, const Tensor& values, bool after_equal) {
  const int last = sorted.ndim() - 1;
  EMERY_CHECK(last == 0 || (last > 0 && values.ndim() == sorted.ndim() &&
                            values.shape().slice(0, last) == sorted.shape().slice(0, last)),
              "searchsorted: the sorted tensor ", sorted.shape(),
              " must be a vector, or match the values ", values.shape(),
              " in all but the last dimension");
  const DType dtype = compute_type(result_type({sorted, values}));
  const Tensor haystack = packed(sorted, dtype), needles = packed(values, dtype),
               result = empty(values.shape(), DType::Int64);
  const int64_t length = sorted.size(-1), per_row = last == 0 ? values.numel() : values.size(-1);
  with_computed(dtype, [&]<class T>(T) {
    const T *rows = haystack.data<T>(), *x = needles.data<T>();
    int64_t* positions = result.data<int64_t>();
    parallel_for(values.numel(), 5 + 4 * std::bit_width<uint64_t>(length),
                 [=](int64_t begin, int64_t end) {
                   const T* row = rows + begin / per_row * length;
                   for (int64_t i = begin, left = per_row - begin % per_row; i < end; ++i, --left) {
                     if (left == 0) row += length, left = per_row;
                     const auto precedes = [&](T entry) {
                       return after_equal ? !(entry > x[i]) : !(entry >= x[i]);
                     };
                     int64_t first = 0;
                     for (int64_t span = length; span > 1; span -= span / 2)
                       first += precedes(row[first + span / 2 - 1]) * (span / 2);
                     positions[i] = first + (length > 0 && precedes(row[first]));
                   }
                 });
  });
  return result;
}

}  // namespace emery
