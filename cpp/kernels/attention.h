#pragma once

#include <cstdint>

#include "core/generator.h"
#include "kernels/dispatch.h"

namespace emery {

// A matrix for each head of each batch item. Columns are adjacent; strides count elements and may
// be zero in an input.
template <class T>
struct Heads {
  T* data = nullptr;
  int64_t batch_stride = 0, head_stride = 0, row_stride = 0;
  int64_t repeats = 1;  // How many consecutive heads share one matrix.
};

// output = dropout(softmax(scale * query key^T + mask)) value
template <class T>
struct Attention {
  int64_t batch, heads, queries, keys, key_width, value_width;
  Heads<const T> query, key, value, mask;  // The mask may be null.
  Heads<T> output;
  // For each query of each head, its largest score and the reciprocal of its sum of weights. One
  // log-sum-exp would lose the sum beside a mask of -1e9. Null if no backward pass follows.
  T *peaks, *normalizers;
  T scale;
  bool causal;  // Query i sees keys 0 to i.
  double dropout;
  RandomStream stream;
};

// Dropout takes one block of the stream for this many queries and keys of a head.
inline constexpr int64_t kDropoutQueries = 16, kDropoutKeys = 8;

// Each head's queries are cut into `shards`. `key` and `value` have a matrix for each shard of each
// head, which the caller adds up. `mask`, unless null, starts as zeros.
template <class T>
struct AttentionGradients {
  Heads<const T> output;
  Heads<T> query, key, value, mask;
  int64_t shards;
};

template <class T>
struct AttentionKernels {
  void (*forward)(const Attention<T>& problem);
  void (*backward)(const Attention<T>& problem, const AttentionGradients<T>& gradients);
};

}  // namespace emery
