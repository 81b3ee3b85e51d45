#include "ops/ordering.h"

#include <algorithm>
#include <bit>

#include "core/parallel.h"
#include "core/scratch.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/masks.h"
#include "ops/sorting.h"
#include "ops/views.h"

namespace emery {
namespace {

using namespace sorting;

// Calls body(row, keys) for each row.
template <class T, class Body>
void for_each_row(const T* values, int64_t rows, int64_t length, bool descending,
                  double cycles_per_element, const Body& body) {
  parallel_for(rows, 30 + cycles_per_element * length, [&](int64_t begin, int64_t end) {
    // Short rows are converted several at a time.
    const int64_t batch = std::max<int64_t>(1024 / length, 1);
    const Scratch<Key<T>> memory(batch * length);
    Key<T>*const keys = memory.data(), flip = descending ? -1 : 0;
    for (int64_t first = begin; first < end; first += batch) {
      const int64_t count = std::min(batch, end - first), elements = count * length;
      const T* x = values + first * length;
#pragma omp simd
      for (int64_t i = 0; i < elements; ++i) keys[i] = key_of(x[i]) ^ flip;
      for (int64_t row = 0; row < count; ++row) body(first + row, keys + row * length);
    }
  });
}

// The last position of the first of the longest runs of equal keys.
template <class K>
int64_t commonest_position(const K* keys, int64_t length) {
  const Scratch<int64_t> order(length);
  sort_keys(keys, length, order.data());
  int64_t best = 0, longest = 1;
  for (int64_t i = 1, run = 1; i < length; ++i) {
    run = 1 + run * (keys[order[i]] == keys[order[i - 1]]);
    best = run > longest ? i : best;
    longest = std::max(longest, run);
  }
  return order[best];
}

double search_cycles(int64_t length) { return 5 + 2 * std::bit_width<uint64_t>(length); }

// Each step of a binary search waits for a load, so several run side by side.
template <bool AfterEqual, class T>
void search_row(const T* row, int64_t length, const T* values, int64_t count, int64_t* positions) {
  constexpr int kTogether = 8;
  const auto precedes = [](T entry, T value) {
    return AfterEqual ? !(entry > value) : !(entry >= value);
  };
  for (int64_t done = 0; done < count; done += kTogether) {
    T x[kTogether];
    int64_t first[kTogether] = {};
    for (int j = 0; j < kTogether; ++j) x[j] = values[std::min(done + j, count - 1)];
    for (int64_t span = length; span > 1; span -= span / 2) {
      const T* const middle = row + span / 2 - 1;
#pragma GCC unroll 8
      for (int j = 0; j < kTogether; ++j)
        first[j] += -int64_t{precedes(middle[first[j]], x[j])} & span / 2;
    }
    for (int j = 0; j < std::min<int64_t>(kTogether, count - done); ++j)
      positions[done + j] = first[j] + (length > 0 && precedes(row[first[j]], x[j]));
  }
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
  const auto fill = [=](const auto* values, int64_t rows, int64_t length, int64_t* result) {
    const int64_t wanted = count < 0 ? length : count;
    for_each_row(values, rows, length, descending, wanted * kHeapRatio <= length ? 3 : 20,
                 [=](int64_t row, const auto* keys) {
                   order_first(keys, length, wanted, result + row * wanted);
                 });
  };
  return positions_by_row(op, input, dim, count, fill);
}

Tensor ranked_positions(const char* op, const Tensor& input, int64_t dim,
                        std::optional<int64_t> rank) {
  const auto fill = [=]<class T>(const T* values, int64_t rows, int64_t length, int64_t* result) {
    for_each_row(values, rows, length, false, 10, [=](int64_t row, const Key<T>* keys) {
      constexpr Key<T> kNan = std::numeric_limits<Key<T>>::max();
      const bool gives_nan =
          !rank && !std::is_integral_v<T> && range_of(keys, length).second == kNan;
      const Key<T> key =
          gives_nan ? kNan : nth_key(keys, length, rank.value_or((length - 1) / 2)).key;
      result[row] = std::find(keys, keys + length, key) - keys;
    });
  };
  return positions_by_row(op, input, dim, 1, fill);
}

Tensor commonest_positions(const Tensor& input, int64_t dim) {
  const auto fill = [](const auto* values, int64_t rows, int64_t length, int64_t* result) {
    for_each_row(values, rows, length, false, 20, [=](int64_t row, const auto* keys) {
      result[row] = commonest_position(keys, length);
    });
  };
  return positions_by_row("mode", input, dim, 1, fill);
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
    const auto search = after_equal ? search_row<true, T> : search_row<false, T>;
    parallel_for(values.numel(), search_cycles(length), [=](int64_t at, int64_t end) {
      for (int64_t row = at / per_row; at < end; at = ++row * per_row) {
        search(rows + row * length, length, x + at, std::min(end, (row + 1) * per_row) - at,
               positions + at);
      }
    });
  });
  return result;
}

Tensor is_among(const Tensor& elements, const Tensor& candidates, bool invert) {
  const DType dtype = compute_type(result_type({elements, candidates}));
  Tensor known = packed(candidates, dtype).alias({candidates.numel()}, {1});
  if (is_floating(dtype)) known = masked_select(known, op::eq(known, known));
  known = gather(known, 0, sorted_positions("isin", known, 0, false));
  const Tensor values = packed(elements, dtype), result = empty(elements.shape(), DType::Bool);
  const int64_t length = known.numel();
  with_computed(dtype, [&]<class T>(T) {
    const T *row = known.data<T>(), *x = values.data<T>();
    uint8_t* const found = result.data<uint8_t>();
    parallel_for(values.numel(), search_cycles(length), [=](int64_t begin, int64_t end) {
      constexpr int64_t kChunk = 256;
      int64_t positions[kChunk];
      for (int64_t at = begin; at < end; at += kChunk) {
        const int64_t count = std::min(kChunk, end - at);
        // Leaving the last candidate out keeps every position inside the row.
        search_row<false>(row, length - 1, x + at, count, positions);
        for (int64_t i = 0; i < count; ++i)
          found[at + i] = (length > 0 && row[positions[i]] == x[at + i]) != invert;
      }
    });
  });
  return result;
}

}  // namespace emery
