#include "ops/embedding.h"

#include <algorithm>

#include "autograd/history.h"
#include "kernels/resample.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/mixing.h"
#include "ops/reduction.h"
#include "ops/strided/selection.h"
#include "ops/views.h"

namespace emery {
namespace {

// An index of any shape as a contiguous int64 vector.
Tensor checked_positions(const char* op, const Tensor& index, int64_t size) {
  check_index_type(op, index);
  const Tensor positions = packed(index, DType::Int64).alias({index.numel()}, {1});
  check_bounds(op, ErrorKind::Runtime, positions, 0, size, false);
  return positions;
}

Tensor counting(int64_t count) { return arange(0, count, 1, DType::Int64); }

// Checks the table, and returns the row of the padding or else -1.
int64_t padding_row(const char* op, const Tensor& weight, std::optional<int64_t> index) {
  EMERY_CHECK(weight.ndim() == 2, op, ": the weight must be a matrix, but has shape ",
              weight.shape());
  if (!index) return -1;
  const int64_t rows = weight.size(0);
  EMERY_CHECK_AS(Index, *index >= -rows && *index < rows, op, ": padding_idx ", *index,
                 " is out of bounds for ", rows, " rows");
  return *index < 0 ? *index + rows : *index;
}

// Adds each row of `grad`, times a weight, to the rows of the table that it came from.
Tensor table_gradient(const char* op, Mixture uses, const Tensor& grad, bool scales_by_frequency) {
  if (scales_by_frequency) {
    const Tensor counts = zeros({uses.outputs}, uses.weights.dtype());
    index_write_(counts, 0, uses.targets, Operand(1), Write::kAdd);
    uses.weights = uses.weights / index_select(counts, 0, uses.targets);
  }
  return mix_rows(op, uses, cast(grad, uses.weights.dtype()));
}

// Entries from starts[i] up to starts[i + 1] are in bag i. Entry k is the table's row rows[k],
// which is named at places[k] of the input; `places` is undefined if that is always k.
struct Bags {
  int64_t count() const { return std::ssize(starts) - 1; }

  // The bag of each entry.
  Tensor owners() const {
    Tensor result = empty(rows.shape(), DType::Int64);
    for (int64_t bag = 0; bag < count(); ++bag)
      std::fill(result.data<int64_t>() + starts[bag], result.data<int64_t>() + starts[bag + 1],
                bag);
    return result;
  }

  template <class T>
  Taps<T> taps(const Tensor& table, const T* weights = nullptr) const {
    return {table.size(0), count(), starts.data(), rows.data<int64_t>(), weights};
  }

  PoolVector<int64_t> starts;
  Tensor rows, places;
};

Bags fill_bags(const Tensor& rows, const Tensor& given_offsets, bool includes_last) {
  check_index_type("embedding_bag", given_offsets);
  const Tensor kept = packed(given_offsets, DType::Int64);
  const std::span offsets(kept.data<int64_t>(), kept.numel());
  const int64_t size = rows.numel(), count = kept.numel() - includes_last;
  EMERY_CHECK(count >= 0 && (offsets.empty() || (offsets[0] == 0 && offsets.back() <= size &&
                                                 std::ranges::is_sorted(offsets))),
              "embedding_bag: the offsets must rise from 0 to at most the input's length, ", size);
  Bags bags{PoolVector<int64_t>(count + 1, count > 0 ? size : 0)};
  std::ranges::copy(offsets, bags.starts.begin());
  bags.rows = rows.alias({bags.starts.back()}, {1});
  return bags;
}

void drop_padding(Bags& bags, int64_t padding) {
  const Tensor rows = empty_like(bags.rows), places = empty_like(bags.rows);
  const int64_t* const named = bags.rows.data<int64_t>();
  int64_t *const taken = rows.data<int64_t>(), *const found = places.data<int64_t>();
  int64_t entries = 0, place = 0;
  for (int64_t& start : bags.starts) {
    for (const int64_t end = start; place < end; ++place) {
      const int64_t row = named[place];
      taken[entries] = row, found[entries] = place;
      entries += row != padding;
    }
    start = entries;
  }
  bags.rows = rows.alias({entries}, {1}), bags.places = places.alias({entries}, {1});
}

Tensor largest_in_bags(const Bags& bags, const Tensor& weight) {
  const Tensor result = empty({bags.count(), weight.size(1)}, weight.dtype());
  const Tensor winners = tracks(weight) ? empty(result.shape(), DType::Int64) : Tensor();
  if (result.numel() > 0) {
    with_real(weight.dtype(), [&]<class T>(T) {
      kernels<ResampleKernels<T>>().largest_rows(bags.taps<T>(weight), packed(weight).data<T>(),
                                                 result.data<T>(), winners.data_or_null<int64_t>(),
                                                 weight.size(1));
    });
  }
  if (!winners) return result;
  // The same values again, with a history.
  return op::where(op::lt(winners, 0), 0, gather(weight, 0, op::maximum(winners, 0)));
}

Tensor bag_weights(const Bags& bags, BagMode mode, DType dtype) {
  if (mode == BagMode::kSum) return full(bags.rows.shape(), 1, dtype);
  Tensor weights = empty(bags.rows.shape(), dtype);
  with_real(dtype, [&]<class T>(T) {
    for (int64_t bag = 0; bag < bags.count(); ++bag) {
      const int64_t size = bags.starts[bag + 1] - bags.starts[bag];
      std::fill_n(weights.data<T>() + bags.starts[bag], size, T{1} / size);
    }
  });
  return weights;
}

Tensor sums_of_bags(const Bags& bags, const Tensor& table, const Tensor& weights) {
  Tensor result = empty({bags.count(), table.size(1)}, table.dtype());
  if (result.numel() > 0) {
    with_real(table.dtype(), [&]<class T>(T) {
      kernels<ResampleKernels<T>>().mix_rows(bags.taps<T>(table, weights.data<T>()),
                                             packed(table).data<T>(), result.data<T>(),
                                             table.size(1));
    });
  }
  return result;
}

}  // namespace

Tensor embedding(const Tensor& input, const Tensor& weight, EmbeddingOptions options) {
  const int64_t padding = padding_row("embedding", weight, options.padding_index);
  check_index_type("embedding", input);
  Selection selection{"embedding", input.shape(), Dims::filled(input.ndim(), -1),
                      {0},         false,         ErrorKind::Index};
  selection.shape.push_back(weight.size(1));
  selection.walked.push_back(1);
  Tensor result = take(weight.alias(), selection, {unsqueeze(input, -1)});
  if (tracks(weight)) {
    record("embedding", {result}, {weight}, {input}, [padding, options](Backward& pass) {
      const Dims& table = pass.input_shape(0);
      const Tensor rows = checked_positions("embedding", pass.saved(0), table[0]);
      const int64_t count = rows.numel();
      const Mixture uses{count, table[0], rows, counting(count),
                         full({count}, 1, compute_type(pass.grad().dtype()))};
      const Tensor total = table_gradient(
          "embedding", uses, reshape(pass.grad(), {count, table[1]}), options.scales_by_frequency);
      if (padding >= 0) fill_(select(total, 0, padding), 0);
      pass.set(0, total);
    });
  }
  return result;
}

Tensor embedding_bag(const Tensor& input, const Tensor& weight, const Tensor& offsets,
                     bool includes_last_offset, BagMode mode, const Tensor& factors,
                     EmbeddingOptions options) {
  constexpr const char* kOp = "embedding_bag";
  const int64_t padding = padding_row(kOp, weight, options.padding_index);
  const DType dtype = common_real_type(kOp, {weight, factors});
  Bags bags =
      fill_bags(checked_positions(kOp, input, weight.size(0)), offsets, includes_last_offset);
  if (padding >= 0) drop_padding(bags, padding);
  if (mode == BagMode::kMax) return largest_in_bags(bags, weight);

  const Tensor chosen = !factors      ? Tensor()
                        : bags.places ? index_select(factors, 0, bags.places)
                                      : narrow(factors, 0, 0, bags.rows.numel());
  const Tensor weights = chosen ? packed(chosen.alias()) : bag_weights(bags, mode, dtype);
  Tensor result = sums_of_bags(bags, weight, weights);
  if (tracks(weight, chosen)) {
    // The rows are copied, since the gradient trusts them and the input may be NumPy's memory.
    record(kOp, {result}, {weight, chosen},
           {clone(bags.rows), bags.owners(), chosen ? chosen : weights, needed_by(chosen, weight)},
           [options](Backward& pass) {
             const Tensor rows = pass.saved(0), owners = pass.saved(1), scales = pass.saved(2);
             const auto spread = [&] { return index_select(pass.grad(), 0, owners); };
             if (pass.needs(1))
               pass.set(1, sum(spread() * index_select(pass.saved(3), 0, rows), {1}));
             if (!pass.needs(0)) return;
             Mixture uses{pass.grad().size(0), pass.input_shape(0)[0], rows, owners,
                          packed(scales.alias())};
             Tensor grad = pass.grad();
             if (tracks(scales)) {  // A mixture's weights are constants, so apply these beforehand.
               grad = spread() * unsqueeze(scales, 1);
               uses = {rows.numel(), uses.outputs, rows, counting(rows.numel()),
                       full_like(scales, 1)};
             }
             pass.set(0, table_gradient(kOp, uses, grad, options.scales_by_frequency));
           });
  }
  return result;
}

}  // namespace emery
