#pragma once

#include "learn/distances.h"
#include "learn/trees/tree.h"

namespace emery::trees {

struct Voter {
  const Router* router;
  const double* values;  // `width` for each node.
  int64_t width;
  int64_t first_column;  // Where they go in a row of the result.
};

// Dense rows or, if there are `starts`, compressed sparse ones, whose stored values are `data`.
template <class T>
struct Queries : Points<T> {
  const int64_t* starts = nullptr;
  const int32_t* indices = nullptr;
};

// Adds the values of each row's leaves, tree by tree, to its row of `sums`.
template <class T>
void add_leaf_values(std::span<const Voter> voters, Queries<T> x, double* sums, int64_t columns);

// Writes each row's leaf in each tree; `leaves` is rows x trees.
template <class T>
void list_leaves(std::span<const Voter> voters, Queries<T> x, int64_t* leaves);

}  // namespace emery::trees
