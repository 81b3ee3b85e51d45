// Attention in blocks with a running softmax, and a backward pass that makes the scores again (Dao
// and others, 2022), so that memory is linear in the sequence length.

#include "core/parallel.h"
#include "kernels/attention/scores.h"
#include "kernels/denormals.h"

namespace emery::EMERY_ISA {
namespace attention {
namespace {

template <class T>
EMERY_INLINE Vec<T> decay_lanes(Vec<T> exponents) {
  T lanes[kLanes<T>];
  store(lanes, exponents);
#pragma omp simd
  for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = math::decay(lanes[lane]);
  return load(lanes);
}

template <class T>
void clear(T* values, int64_t count) {
  __builtin_memset(values, 0, count * sizeof(T));
}

// Multiplies one vector in each of a block's rows.
template <class T>
void scale_lanes(T* column, int64_t rows, Vec<T> factors) {
  for (; rows > 0; --rows, column += kStride<T>) store(column, factors * load(column));
}

template <class T>
class Forward {
 public:
  explicit Forward(const Attention<T>& problem)
      : problem_(problem), scores_(problem), sums_(problem.value_width * kStride<T>) {}

  void run(int64_t head, int64_t turn) {
    scores_.select_queries(head, turn);
    clear(sums_.data(), problem_.value_width * kStride<T>);
    for (int64_t i = 0; i < kBlockQueries; ++i) peaks_[i] = kLowest<T>, totals_[i] = 0;
    for (int64_t first_key = 0; first_key < scores_.key_limit(); first_key += kBlockKeys) {
      scores_.select_keys(first_key);
      for (int i = 0; i < scores_.panel_count; ++i) {
        if (scores_.panels[i].keys > 0) add_panel(scores_.panels[i], first_key);
      }
    }
    finish();
  }

 private:
  void add_panel(const Panel& panel, int64_t first_key) {
    scores_.compute(panel);
    for (int64_t query = panel.first; query < panel.first + panel.queries; query += kLanes<T>) {
      const Vec<T> shrink = weigh(query, panel.keys);
      if (first_key > 0) scale_lanes(&sums_[query], problem_.value_width, shrink);
      for (int64_t key = 0; problem_.dropout > 0 && key < panel.keys; ++key) {
        T* const weights = scores_.at(key, query);
        store(weights, load(weights) * scores_.dropout_factors(key, query));
      }
    }
    multiply<T>({problem_.value_width, panel.queries, panel.keys, scores_.values.row(first_key), 1,
                 scores_.values.stride, scores_.at(0, panel.first), kStride<T>, &sums_[panel.first],
                 kStride<T>, true});
  }

  // Turns a vector of queries' scores into weights relative to their new peaks, and returns the
  // factor by which that shrinks earlier weights.
  Vec<T> weigh(int64_t query, int64_t keys) {
    T *const first = scores_.at(0, query), *const last = scores_.at(keys - 1, query);
    const auto larger = [](Vec<T> a, Vec<T> b) { return a < b ? b : a; };
    const Vec<T> old_peak = load(peaks_ + query);
    Vec<T> peak = larger(old_peak, load(last));
    for (const T* pair = first; pair < last; pair += 2 * kStride<T>)
      peak = larger(peak, larger(load(pair), load(pair + kStride<T>)));

    Vec<T> total{};
#pragma GCC unroll 2
    for (T* score = first; score <= last; score += kStride<T>) {
      const Vec<T> weight = decay_lanes<T>(load(score) - peak);
      store(score, weight);
      total += weight;
    }
    const Vec<T> shrink = decay_lanes<T>(old_peak - peak);
    store(peaks_ + query, peak);
    store(totals_ + query, load(totals_ + query) * shrink + total);
    return shrink;
  }

  void finish() {
    const Attention<T>& p = problem_;
    for (int64_t query = 0; query < scores_.queries; query += kLanes<T>) {
      const Vec<T> normalizers = normalizer_of(load(totals_ + query));
      scale_lanes(&sums_[query], p.value_width, normalizers);
      if (!p.peaks) continue;
      const int count = static_cast<int>(min<int64_t>(kLanes<T>, scores_.queries - query));
      store_first(p.peaks + scores_.position() + query, load(peaks_ + query), count);
      store_first(p.normalizers + scores_.position() + query, normalizers, count);
    }
    transpose_matrix(sums_.data(), kStride<T>, scores_.own_rows(p.output), p.output.row_stride,
                     p.value_width, scores_.queries);
  }

  const Attention<T>& problem_;
  Scores<T> scores_;
  Scratch<T> sums_;  // The output, transposed and not yet normalized.
  T peaks_[kBlockQueries], totals_[kBlockQueries];
};

// The gradient of a head's keys or values, to which each block of queries adds weights^T factors.
// A lone block writes straight to the target, if its rows are whole vectors.
template <class T>
class KeyGradient {
 public:
  KeyGradient(const Attention<T>& problem, const Heads<T>& target, int64_t width)
      : target_(target),
        keys_(problem.keys),
        width_(width),
        direct_(problem.queries <= kBlockQueries && width % kLanes<T> == 0),
        stride_(direct_ ? target.row_stride : round_up(width, kLanes<T>)),
        factor_stride_(padded_stride<T>(width)),
        factors_(kBlockQueries * factor_stride_),
        sums_(direct_ ? 0 : keys_ * stride_) {}

  void begin(int64_t heads, int64_t head) {
    matrix_ = row_of(target_, heads, head);
    written_ = 0;
    if (!direct_) clear(sums_.data(), keys_ * stride_);
  }

  void set_factors(const T* rows, int64_t stride, int64_t queries, T scale) {
    copy_rows(rows, stride, factors_.data(), factor_stride_, queries, width_, scale);
  }

  // The keys that a panel is the first to see are seen by all the queries from there on.
  void add(const Scores<T>& block, const T* weights, int64_t first_key) {
    if (direct_) clear_unseen(first_key);
    T* const sums = (direct_ ? matrix_ : sums_.data()) + first_key * stride_;
    for (int64_t i = 0, key = 0; i < block.panel_count; key = block.panels[i++].keys) {
      const Panel& panel = block.panels[i];
      if (panel.keys == key) continue;
      multiply<T>({panel.keys - key, width_, block.queries - panel.first,
                   weights + key * kStride<T> + panel.first, kStride<T>, 1,
                   &factors_[panel.first * factor_stride_], factor_stride_, sums + key * stride_,
                   stride_, !direct_});
      written_ = first_key + panel.keys;
    }
  }

  void finish() {
    if (direct_) return clear_unseen(keys_);
    copy_rows(sums_.data(), stride_, matrix_, target_.row_stride, keys_, width_);
  }

 private:
  void clear_unseen(int64_t end) {
    for (; written_ < end; ++written_) clear(matrix_ + written_ * stride_, width_);
  }

  const Heads<T>& target_;
  const int64_t keys_, width_;
  const bool direct_;
  const int64_t stride_, factor_stride_;
  Scratch<T> factors_, sums_;
  T* matrix_ = nullptr;
  int64_t written_ = 0;
};

template <class T>
class Backward {
 public:
  Backward(const Attention<T>& problem, const AttentionGradients<T>& grads)
      : problem_(problem),
        grads_(grads),
        scores_(problem),
        key_grad_(problem, grads.key, problem.key_width),
        value_grad_(problem, grads.value, problem.value_width),
        output_grad_(problem.value_width * kStride<T>),
        query_grad_(problem.key_width * kStride<T>),
        score_grad_(kBlockKeys * kStride<T>) {}

  void run(int64_t task) {
    const int64_t shards = grads_.shards, shard = task % shards,
                  blocks = divide_up(problem_.queries, kBlockQueries);
    key_grad_.begin(problem_.heads * shards, task);
    value_grad_.begin(problem_.heads * shards, task);
    for (int64_t turn = blocks * shard / shards; turn < blocks * (shard + 1) / shards; ++turn) {
      scores_.select_queries(task / shards, turn);
      add_queries();
    }
    key_grad_.finish();
    value_grad_.finish();
  }

 private:
  void add_queries() {
    const Attention<T>& p = problem_;
    const int64_t queries = scores_.queries, stride = grads_.output.row_stride;
    const T* const output_grad = scores_.own_rows(grads_.output);
    key_grad_.set_factors(scores_.own_rows(p.query), p.query.row_stride, queries, p.scale);
    value_grad_.set_factors(output_grad, stride, queries, 1);
    transpose_matrix(output_grad, stride, output_grad_.data(), kStride<T>, queries, p.value_width);
    const T* const output = scores_.own_rows(p.output);
    for (int64_t i = 0; i < queries; ++i) {
      means_[i] = mean_weight_gradient(output_grad + i * stride, output + i * p.output.row_stride,
                                       p.value_width);
    }
    clear(query_grad_.data(), p.key_width * kStride<T>);

    for (int64_t first_key = 0; first_key < scores_.key_limit(); first_key += kBlockKeys) {
      scores_.select_keys(first_key);
      for (int i = 0; i < scores_.panel_count; ++i) {
        if (scores_.panels[i].keys > 0) add_panel(scores_.panels[i], first_key);
      }
      value_grad_.add(scores_, scores_.at(0, 0), first_key);
      key_grad_.add(scores_, score_grad_.data(), first_key);
    }

    for (int64_t query = 0; query < queries; query += kLanes<T>)
      scale_lanes(&query_grad_[query], p.key_width, broadcast(p.scale));
    transpose_matrix(query_grad_.data(), kStride<T>, scores_.own_rows(grads_.query),
                     grads_.query.row_stride, p.key_width, queries);
  }

  void add_panel(const Panel& panel, int64_t first_key) {
    T* const score_grad = &score_grad_[panel.first];
    scores_.compute(panel);
    multiply<T>({panel.keys, panel.queries, problem_.value_width, scores_.values.row(first_key),
                 scores_.values.stride, 1, &output_grad_[panel.first], kStride<T>, score_grad,
                 kStride<T>, false});
    for (int64_t query = panel.first; query < panel.first + panel.queries; query += kLanes<T>) {
      problem_.dropout > 0 ? differentiate<true>(query, panel.keys)
                           : differentiate<false>(query, panel.keys);
    }
    multiply<T>({problem_.key_width, panel.queries, panel.keys, scores_.keys.row(first_key), 1,
                 scores_.keys.stride, score_grad, kStride<T>, &query_grad_[panel.first], kStride<T>,
                 true});
    if (const Heads<T>& mask = grads_.mask; mask.data) {
      transpose_matrix(score_grad, kStride<T>,
                       scores_.own_rows(mask) + panel.first * mask.row_stride + first_key,
                       mask.row_stride, panel.keys, panel.queries);
    }
  }

  // For a vector of queries, turns scores into weights, and the weights' gradients into the
  // scores'.
  template <bool Drops>
  void differentiate(int64_t query, int64_t keys) {
    const int count = static_cast<int>(min<int64_t>(kLanes<T>, scores_.queries - query));
    const int64_t position = scores_.position() + query;
    const Vec<T> peak = load_first(problem_.peaks + position, count),
                 normalizer = load_first(problem_.normalizers + position, count),
                 mean = load(means_ + query);
    T *score = scores_.at(0, query), *grad = &score_grad_[query];
    for (int64_t key = 0; key < keys; ++key, score += kStride<T>, grad += kStride<T>) {
      const Vec<T> weight = decay_lanes<T>(load(score) - peak) * normalizer;
      const Vec<T> kept = Drops ? scores_.dropout_factors(key, query) : broadcast(T{1});
      store(score, weight * kept);
      store(grad, weight * (load(grad) * kept - mean));
    }
  }

  const Attention<T>& problem_;
  const AttentionGradients<T>& grads_;
  Scores<T> scores_;
  KeyGradient<T> key_grad_, value_grad_;
  Scratch<T> output_grad_, query_grad_, score_grad_;  // Each has a lane for each query.
  T means_[kBlockQueries] = {};
};

// Rough cycles for one head's forward pass.
template <class T>
double head_cycles(const Attention<T>& p) {
  const double keys = p.causal ? 0.6 * min(p.keys, p.queries) : p.keys;
  return 500 +
         (keys + 16) * divide_up(p.queries, kLanes<T>) * (p.key_width + p.value_width + 16) / 2;
}

template <class T>
void forward(const Attention<T>& p) {
  if (has_few_queries(p)) return attend_with_few_queries(p);
  const int64_t blocks = divide_up(p.queries, kBlockQueries);
  parallel_for(p.batch * p.heads * blocks, head_cycles(p) / blocks,
               [&](int64_t begin, int64_t end) {
                 const FlushDenormals flush;
                 Forward<T> pass(p);
                 for (int64_t task = begin; task < end; ++task)
                   pass.run(task / blocks, task % blocks);
               });
}

template <class T>
void backward(const Attention<T>& p, const AttentionGradients<T>& grads) {
  if (has_few_queries(p) && grads.shards == 1) return differentiate_few_queries(p, grads);
  parallel_for(p.batch * p.heads * grads.shards, 2.5 * head_cycles(p) / grads.shards,
               [&](int64_t begin, int64_t end) {
                 const FlushDenormals flush;
                 Backward<T> pass(p, grads);
                 for (int64_t task = begin; task < end; ++task) pass.run(task);
               });
}

template <class T>
constexpr AttentionKernels<T> kTable{forward<T>, backward<T>};

}  // namespace
}  // namespace attention

EMERY_EXPORT_REAL(AttentionKernels, attention::kTable)

}  // namespace emery::EMERY_ISA
