#include "ops/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "autograd/history.h"
#include "kernels/attention.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/reduction.h"
#include "ops/strided/map.h"
#include "ops/views.h"

namespace emery {
namespace {

constexpr const char* kName = "scaled_dot_product_attention";

struct Settings {
  double scale, dropout;
  bool causal;
  RandomStream stream;
};

// Each has the axes (batch, head, row, column), with adjacent columns. The key and the value may
// have fewer heads than the query. The mask is added to the scores, and may be undefined.
struct Operands {
  Tensor query, key, value, mask;
};

// `statistics` holds the peaks and then the normalizers.
struct Results {
  Tensor output, statistics;
};

template <class T>
Heads<T> heads_of(const Tensor& tensor, int64_t repeats = 1) {
  if (!tensor) return {};
  return {tensor.data<T>(), tensor.stride(0), tensor.stride(1), tensor.stride(2), repeats};
}

template <class T>
Attention<T> problem_of(const Operands& in, const Results& out, const Settings& settings) {
  const int64_t heads = in.query.size(1);
  T* const peaks = out.statistics.data_or_null<T>();
  return {in.query.size(0),
          heads,
          in.query.size(2),
          in.key.size(2),
          in.key.size(3),
          in.value.size(3),
          heads_of<const T>(in.query),
          heads_of<const T>(in.key, heads / in.key.size(1)),
          heads_of<const T>(in.value, heads / in.value.size(1)),
          heads_of<const T>(in.mask),
          heads_of<T>(out.output),
          peaks,
          peaks ? peaks + out.statistics.stride(0) : nullptr,
          static_cast<T>(settings.scale),
          settings.causal,
          settings.dropout,
          settings.stream};
}

Dims with_size(Dims shape, int axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

Tensor with_adjacent_columns(const Tensor& tensor) {
  return tensor.size(-1) <= 1 || tensor.stride(-1) == 1 ? tensor : contiguous(tensor);
}

// Rows of `width`, ordered in memory like the model's. Heads that were split from one tensor can
// then be joined again without a copy.
Tensor empty_rows_like(const Tensor& model, int64_t width) {
  const Tensor rows = model.alias(model.shape().slice(0, 3), model.strides().slice(0, 3));
  Dims strides = Dims::filled(4, 1);
  int64_t stride = width;
  for (int64_t axis : axes_from_finest(rows.shape(), {rows})) {
    strides[axis] = stride;
    stride *= rows.size(axis);
  }
  return empty_strided(with_size(model.shape(), 3, width), strides, model.dtype());
}

// Adds up the consecutive matrices that belong to each of `heads`.
Tensor sum_copies(const Tensor& grad, int64_t heads) {
  if (grad.size(1) == heads) return grad;
  return sum(reshape(grad, {grad.size(0), heads, grad.size(1) / heads, grad.size(2), grad.size(3)}),
             {2});
}

// Few heads are cut into shards to occupy the threads. Each shard makes its own gradient of the
// keys and values, so their number grows only as the square root of the length.
int64_t count_shards(const Tensor& query) {
  constexpr double kQueriesForOneShard = 32, kMostShards = 16;
  const double affordable =
      std::sqrt(query.size(2) / kQueriesForOneShard / (query.size(0) * query.size(1)));
  return std::bit_floor(static_cast<uint64_t>(std::clamp(affordable, 1.0, kMostShards)));
}

void differentiate(Backward& pass, const Operands& in, const Results& out,
                   const Settings& settings) {
  const int64_t shards = count_shards(in.query), copies = in.query.size(1) * shards;
  const auto room_for_copies = [&](const Tensor& operand) {
    return operand.size(1) == copies
               ? empty_rows_like(operand, operand.size(3))
               : empty(with_size(operand.shape(), 1, copies), operand.dtype());
  };
  const Tensor output_grad = with_adjacent_columns(pass.grad());
  const Operands grads{empty_rows_like(in.query, in.query.size(3)), room_for_copies(in.key),
                       room_for_copies(in.value),
                       pass.needs(3) ? zeros(in.mask.shape(), in.mask.dtype()) : Tensor()};
  with_real(in.query.dtype(), [&]<class T>(T) {
    kernels<AttentionKernels<T>>().backward(
        problem_of<T>(in, out, settings),
        {heads_of<const T>(output_grad), heads_of<T>(grads.query), heads_of<T>(grads.key),
         heads_of<T>(grads.value), heads_of<T>(grads.mask), shards});
  });
  pass.set(0, grads.query);
  pass.set(1, sum_copies(grads.key, in.key.size(1)));
  pass.set(2, sum_copies(grads.value, in.value.size(1)));
  pass.set(3, grads.mask);
}

Tensor attend(const Operands& in, const Settings& settings);

Tensor positions(int64_t count) { return arange(0, count, 1, {}); }

// What dropout multiplied the weights by, read off from even attention to an identity matrix.
Tensor dropout_factors(const Operands& in, Settings settings) {
  const int64_t keys = in.key.size(2);
  const DType dtype = in.query.dtype();
  const Tensor identity = cast(op::eq(unsqueeze(positions(keys), 1), positions(keys)), dtype);
  settings.causal = false;
  return keys * attend({zeros_like(in.query), zeros_like(in.key),
                        expand(identity, {in.query.size(0), 1, keys, keys})},
                       settings);
}

// The same gradients from tensor ops, which can be differentiated again.
void differentiate_by_ops(Backward& pass, const Operands& in, const Tensor& peaks,
                          const Settings& settings) {
  const int64_t heads = in.query.size(1);
  const auto for_each_head = [&](const Tensor& operand) {
    const Tensor copies = expand(unsqueeze(operand, 2), {-1, -1, heads / operand.size(1), -1, -1});
    return flatten(copies, 1, 2);
  };
  const Tensor key = for_each_head(in.key), value = for_each_head(in.value);
  Tensor scores = matmul(in.query * settings.scale, transpose(key));
  if (in.mask) scores = scores + in.mask;
  if (settings.causal) {
    const Tensor future = op::lt(unsqueeze(positions(in.query.size(2)), 1), positions(key.size(2)));
    scores = choose::masked_fill(scores, future, -HUGE_VAL).run();
  }
  const Tensor raw = op::exp(scores - unsqueeze(peaks, 3)), total = sum(raw, {3}, true);
  const Tensor weights = raw / (total + op::eq(total, 0));
  const Operand kept = settings.dropout > 0 ? Operand(dropout_factors(in, settings)) : Operand(1);
  const Tensor shares = weights * kept * matmul(pass.grad(), transpose(value));
  const Tensor score_grad = shares - weights * sum(shares, {3}, true);
  pass.set(0, matmul(score_grad, key) * settings.scale);
  pass.set(1, sum_copies(matmul(transpose(score_grad), in.query) * settings.scale, in.key.size(1)));
  pass.set(2, sum_copies(matmul(transpose(weights * kept), pass.grad()), in.value.size(1)));
  pass.set(3, score_grad);
}

// The query has at least one row.
Tensor attend(const Operands& in, const Settings& settings) {
  const bool tracked = tracks(in.query, in.key, in.value, in.mask);
  Results out{empty_rows_like(in.query, in.value.size(3))};
  if (tracked) {
    out.statistics =
        empty({2, in.query.size(0), in.query.size(1), in.query.size(2)}, in.query.dtype());
  }
  with_real(in.query.dtype(), [&]<class T>(T) {
    kernels<AttentionKernels<T>>().forward(problem_of<T>(in, out, settings));
  });
  if (tracked) {
    record(kName, {out.output}, {in.query, in.key, in.value, in.mask},
           {in.query, in.key, in.value, in.mask, out.output, out.statistics},
           [settings](Backward& pass) {
             const Operands in{pass.saved(0), pass.saved(1), pass.saved(2), pass.saved(3)};
             if (grad_enabled()) {
               differentiate_by_ops(pass, in, select(pass.saved(5), 0, 0), settings);
             } else {
               differentiate(pass, in, {pass.saved(4), pass.saved(5)}, settings);
             }
           });
  }
  return out.output;
}

// When decoding, the heads that share keys and values become the queries of one head, so that the
// cache is read once.
Operands with_groups_as_queries(const Operands& in) {
  const auto regroup = [&](const Tensor& t) {
    return t ? reshape(t, {t.size(0), in.key.size(1), t.size(1) / in.key.size(1), t.size(3)}) : t;
  };
  return {regroup(in.query), in.key, in.value, regroup(in.mask)};
}

Dims leading_axes(const Tensor& tensor) { return tensor.shape().slice(0, tensor.ndim() - 2); }

Dims with_matrix(Dims leading, int64_t rows, int64_t columns) {
  leading.push_back(rows);
  leading.push_back(columns);
  return leading;
}

// Broadcasts to `shape`, and merges or adds leading axes until there are two.
Tensor as_heads(const Tensor& tensor, const Dims& shape) {
  Tensor heads = with_adjacent_columns(tensor);
  if (heads.shape() != shape) heads = expand(heads, shape);
  while (heads.ndim() < 4) heads = unsqueeze(heads, 0);
  return with_adjacent_columns(flatten(heads, 0, -4));
}

Tensor additive_mask(const Tensor& mask, const Dims& scores, DType dtype) {
  EMERY_CHECK(mask.dtype() == DType::Bool || is_floating(mask.dtype()), kName,
              ": attn_mask must be bool or floating, but is ", mask.dtype());
  EMERY_CHECK(broadcasts_to(mask.shape(), scores), kName, ": attn_mask has the shape ",
              mask.shape(), ", which does not broadcast to the scores' ", scores);
  // Axes that the caller has expanded are converted once, unless each copy needs its gradient.
  Dims shape = mask.shape();
  for (int d = 0; d < mask.ndim(); ++d) shape[d] = mask.stride(d) ? shape[d] : shape[d] > 0;
  const Tensor distinct = tracks(mask) ? mask : mask.alias(shape, mask.strides());
  Tensor added = mask.dtype() == DType::Bool
                     ? choose::where(distinct, zeros({}, dtype), -HUGE_VAL).run()
                     : cast(mask.dtype() == dtype ? mask : distinct, dtype);
  if (added.ndim() == 0 || added.size(-1) != scores.back()) {
    added = expand(added, broadcast_shapes(kName, added.shape(), {scores.back()}));
  }
  return as_heads(added, scores);
}

void check_operands(const Tensor& query, const Tensor& key, const Tensor& value, bool grouped) {
  const int fewest = grouped ? 3 : 2;
  EMERY_CHECK(std::min({query.ndim(), key.ndim(), value.ndim()}) >= fewest &&
                  query.size(-1) == key.size(-1) && key.size(-2) == value.size(-2),
              kName, ": needs a query (..., L, E), a key (..., S, E) and a value (..., S, Ev)",
              grouped ? " with an axis of heads" : "", ", but got ", query.shape(), ", ",
              key.shape(), " and ", value.shape());
  EMERY_CHECK(
      is_floating(query.dtype()) && query.dtype() == key.dtype() && query.dtype() == value.dtype(),
      kName, ": query, key and value must have one floating dtype, but got ", query.dtype(), ", ",
      key.dtype(), " and ", value.dtype());
  for (const Tensor* shared : {&key, &value}) {
    EMERY_CHECK(!grouped || (shared->size(-3) > 0 && query.size(-3) % shared->size(-3) == 0), kName,
                ": with enable_gqa, the key's and the value's heads must divide the query's, but "
                "got ",
                query.shape(), ", ", key.shape(), " and ", value.shape());
  }
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const Tensor& mask, double dropout, bool causal,
                                    std::optional<double> scale, bool grouped) {
  check_operands(query, key, value, grouped);
  EMERY_CHECK(dropout >= 0 && dropout <= 1, kName, ": dropout_p must be from 0 to 1, but is ",
              dropout);
  const DType dtype = compute_type(query.dtype());
  const int64_t queries = query.size(-2), keys = key.size(-2), width = query.size(-1);

  Dims leading = leading_axes(query);
  for (const Tensor* shared : {&key, &value}) {
    Dims axes = leading_axes(*shared);
    if (grouped) axes.back() = 1;
    leading = broadcast_shapes(kName, leading, axes);
  }
  const auto prepare_shared = [&](const Tensor& operand) {
    Dims axes = leading;
    if (grouped) axes.back() = operand.size(-3);
    return as_heads(cast(operand, dtype), with_matrix(axes, keys, operand.size(-1)));
  };
  Operands in{as_heads(cast(query, dtype), with_matrix(leading, queries, width)),
              prepare_shared(key), prepare_shared(value),
              mask ? additive_mask(mask, with_matrix(leading, queries, keys), dtype) : mask};
  const Dims shape = with_matrix(leading, queries, value.size(-1));
  if (shape.product() == 0) {
    // Nothing to compute, but the result still has a history.
    const Tensor nothing = sum(query) + sum(key) + sum(value);
    return empty(shape, query.dtype()) * nothing;
  }

  if (grouped && queries == 1 && !causal && key.size(-3) == value.size(-3)) {
    in = with_groups_as_queries(in);
  }
  Settings settings{scale.value_or(1 / std::sqrt(std::max<double>(width, 1))), dropout, causal};
  if (dropout > 0) {
    settings.stream = default_generator().reserve(
        in.query.size(0) * in.query.size(1) * divide_up(in.query.size(2), kDropoutQueries) *
        divide_up(keys, kDropoutKeys) * RandomStream::kBlockBytes);
  }
  const Tensor output = cast(attend(in, settings), query.dtype());
  return output.shape() == shape ? output : reshape(output, shape);
}

}  // namespace emery
