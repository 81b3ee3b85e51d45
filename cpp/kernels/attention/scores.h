#pragma once

// Scores are made a block at a time, transposed: a row for each key and a lane for each query.
// The softmax then never combines lanes, and keys and values are only ever broadcast, so that any
// head width is as good as another. Lanes past the last query hold junk that nothing uses.

#include "core/scratch.h"
#include "kernels/attention/common.h"
#include "kernels/attention/product.h"
#include "kernels/padding.h"
#include "kernels/threefry.h"
#include "kernels/transpose.h"

namespace emery::EMERY_ISA::attention {

// One panel's scores and queries fit a 32 KB L1 cache, and a block's operands the L2.
inline constexpr int64_t kBlockQueries = 64, kBlockKeys = 96;

// The row stride of everything that has a lane for each query.
template <class T>
inline constexpr int64_t kStride = padded_stride<T>(kBlockQueries);

// target = factor * source, which may be the same matrix.
template <class T>
void copy_rows(const T* source, int64_t source_stride, T* target, int64_t target_stride,
               int64_t rows, int64_t width, T factor = 1) {
  const int tail = static_cast<int>(width % kLanes<T>);
  const int64_t whole = width - tail;
  for (; rows > 0; --rows, source += source_stride, target += target_stride) {
    for (int64_t j = 0; j < whole; j += kLanes<T>) store(target + j, factor * load(source + j));
    if (tail) store_first(target + whole, factor * load_first(source + whole, tail), tail);
  }
}

// A head's keys or values. Heads are usually interleaved at a stride that would crowd a few of the
// cache's sets, so they are copied if more than one panel will read them.
template <class T>
class HeadRows {
 public:
  HeadRows(const Attention<T>& problem, const Heads<const T>& source, int64_t width)
      : source_(source),
        heads_(problem.heads),
        rows_(problem.causal ? min(problem.keys, problem.queries) : problem.keys),
        width_(width),
        copies_(problem.queries > kTileColumns<T>),
        stride(copies_ ? padded_stride<T>(width) : source.row_stride),
        copy_(copies_ ? rows_ * stride : 0) {}

  void select(int64_t head) {
    const T* const matrix = row_of(source_, heads_, head);
    if (copies_ && matrix != selected_)
      copy_rows(matrix, source_.row_stride, copy_.data(), stride, rows_, width_);
    selected_ = matrix;
  }

  const T* row(int64_t index) const {
    return (copies_ ? copy_.data() : selected_) + index * stride;
  }

 private:
  const Heads<const T>& source_;
  const int64_t heads_, rows_, width_;
  const bool copies_;
  const T* selected_ = nullptr;

 public:
  const int64_t stride;

 private:
  Scratch<T> copy_;
};

// As many of a block's queries as a register tile spans, and the block's keys that they may see.
struct Panel {
  int64_t first, queries, keys;
};

template <class T>
class Scores {
 public:
  explicit Scores(const Attention<T>& problem)
      : keys(problem, problem.key, problem.key_width),
        values(problem, problem.value, problem.value_width),
        problem_(problem),
        scaled_queries_(problem.key_width * kStride<T>),
        scores_(kBlockKeys * kStride<T>),
        draws_(kBlockKeys * kBlockQueries),
        threshold_(keep_threshold(problem.dropout)),
        boost_(problem.dropout < 1 ? static_cast<T>(1 / (1 - problem.dropout)) : 0) {}

  // Blocks are numbered from both ends in turn, so that any run of them is a fair share of causal
  // work.
  void select_queries(int64_t head, int64_t turn) {
    const Attention<T>& p = problem_;
    const int64_t blocks = divide_up(p.queries, kBlockQueries);
    head_ = head;
    first_query = (turn % 2 ? blocks - 1 - turn / 2 : turn / 2) * kBlockQueries;
    queries = min(kBlockQueries, p.queries - first_query);
    keys.select(head);
    values.select(head);
    T* const scaled = scaled_queries_.data();
    transpose_matrix(own_rows(p.query), p.query.row_stride, scaled, kStride<T>, queries,
                     p.key_width);
    copy_rows(scaled, kStride<T>, scaled, kStride<T>, p.key_width, round_up(queries, kLanes<T>),
              p.scale);
  }

  // The selected queries' rows of an operand.
  template <class Element>
  Element* own_rows(const Heads<Element>& operand) const {
    return row_of(operand, problem_.heads, head_, first_query);
  }

  // The selected queries' place among the peaks and normalizers.
  int64_t position() const { return head_ * problem_.queries + first_query; }

  // No selected query sees a key from here on.
  int64_t key_limit() const {
    return problem_.causal ? min(problem_.keys, first_query + queries) : problem_.keys;
  }

  // Cuts the block into panels. Each sees at least the keys that the one before it sees.
  void select_keys(int64_t first) {
    first_key_ = first;
    const int64_t count = min(kBlockKeys, key_limit() - first);
    if (problem_.mask.data) load_mask(count);
    panel_count = 0;
    for (int64_t start = 0, seen = 0; start < queries; start += kTileColumns<T>) {
      const int64_t width = min<int64_t>(kTileColumns<T>, queries - start);
      int64_t last = problem_.causal ? min(count, first_query + start + width - first) : count;
      while (problem_.mask.data && last > seen && is_hidden(at(last - 1, start), width)) --last;
      seen = max(seen, last);
      panels[panel_count++] = {start, width, seen};
    }
    if (problem_.dropout > 0) draw();
  }

  void compute(const Panel& panel) {
    multiply<T>({panel.keys, panel.queries, problem_.key_width, keys.row(first_key_), keys.stride,
                 1, &scaled_queries_[panel.first], kStride<T>, at(0, panel.first), kStride<T>,
                 problem_.mask.data != nullptr});
    if (problem_.causal) hide_future(panel);
  }

  T* at(int64_t key, int64_t query) const { return &scores_[key * kStride<T> + query]; }

  // What dropout multiplies the vector at(key, query) by.
  [[gnu::always_inline]] Vec<T> dropout_factors(int64_t key, int64_t query) const {
    typename VectorOf<uint16_t, 2 * kLanes<T>>::type draws;
    __builtin_memcpy(&draws, draws_at(key, query), sizeof draws);
    using Wide = Vec<std::make_signed_t<math::Bits<T>>>;
    return __builtin_convertvector(draws, Wide) < threshold_ ? Vec<T>{} : broadcast(boost_);
  }

  HeadRows<T> keys, values;
  int64_t first_query = 0, queries = 0;
  Panel panels[kBlockQueries / kTileColumns<T>];
  int panel_count = 0;

 private:
  void load_mask(int64_t count) {
    const T* const mask = own_rows(problem_.mask) + first_key_;
    if (const int64_t stride = problem_.mask.row_stride) {
      return transpose_matrix(mask, stride, at(0, 0), kStride<T>, queries, count);
    }
    for (int64_t key = 0; key < count; ++key) {
      for (int64_t query = 0; query < queries; query += kLanes<T>)
        store(at(key, query), broadcast(mask[key]));
    }
  }

  static bool is_hidden(const T* mask, int64_t width) {
    math::Bits<T> difference = 0;
#pragma omp simd reduction(| : difference)
    for (int64_t i = 0; i < width; ++i)
      difference |= math::to_bits(mask[i]) ^ math::to_bits(-math::kInfinity<T>);
    return difference == 0;
  }

  void hide_future(const Panel& panel) {
    Vec<T> lanes;
    for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = static_cast<T>(lane);
    for (int64_t query = panel.first; query < panel.first + panel.queries; query += kLanes<T>) {
      const int64_t own_key = first_query + query - first_key_;
      for (int64_t key = max<int64_t>(own_key + 1, 0); key < panel.keys; ++key) {
        store(at(key, query), lanes < static_cast<T>(key - own_key) ? broadcast(-math::kInfinity<T>)
                                                                    : load(at(key, query)));
      }
    }
  }

  uint16_t* draws_at(uint64_t key, uint64_t query) const {
    const uint64_t group = query / kDropoutQueries, lane = query % kDropoutQueries;
    return &draws_[(group * kBlockKeys + key) * kDropoutQueries + lane];
  }

  void draw() {
    const int64_t groups = divide_up(problem_.queries, kDropoutQueries),
                  blocks_per_group = divide_up(problem_.keys, kDropoutKeys);
    for (int64_t query = 0; query < queries; query += kDropoutQueries) {
      const Panel& last = panels[(min(query + kDropoutQueries, queries) - 1) / kTileColumns<T>];
      const int64_t group = head_ * groups + (first_query + query) / kDropoutQueries;
      random_blocks(problem_.stream, group * blocks_per_group + first_key_ / kDropoutKeys,
                    divide_up(last.keys, kDropoutKeys), draws_at(0, query));
    }
  }

  const Attention<T>& problem_;
  Scratch<T> scaled_queries_, scores_;
  Scratch<uint16_t> draws_;
  const int32_t threshold_;
  const T boost_;
  int64_t head_ = 0, first_key_ = 0;
};

}  // namespace emery::EMERY_ISA::attention
