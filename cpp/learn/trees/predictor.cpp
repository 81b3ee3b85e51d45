#include "learn/trees/predictor.h"

#include "core/parallel.h"
#include "kernels/finite.h"

namespace emery::trees {
namespace {

constexpr double kCyclesPerWalk = 60;
// A tree is fetched into L2 once for this many rows.
constexpr int64_t kRowsPerPass = 8192;

// Calls visit(tree, first row, rows, their leaves), for any one row in the order of the trees.
template <class T>
void visit_leaves(std::span<const Voter> voters, Points<T> x,
                  FunctionRef<void(int64_t, int64_t, int, const uint32_t*)> visit) {
  parallel_for(x.count, kCyclesPerWalk * voters.size(), [&](int64_t begin, int64_t end) {
    uint32_t leaves[Router::kMostRows];
    for (int64_t start = begin; start < end; start += kRowsPerPass) {
      const int64_t stop = std::min(end, start + kRowsPerPass);
      const bool has_missing = !kernels<FiniteKernels<T>>().all_finite(x.data + start * x.features,
                                                                       (stop - start) * x.features);
      for (int64_t tree = 0; tree < std::ssize(voters); ++tree) {
        for (int64_t first = start; first < stop; first += Router::kMostRows) {
          const int rows = std::min<int64_t>(Router::kMostRows, stop - first);
          voters[tree].router->find_leaves(x.data + first * x.features, rows, has_missing, leaves);
          visit(tree, first, rows, leaves);
        }
      }
    }
  });
}

}  // namespace

template <class T>
void add_leaf_values(std::span<const Voter> voters, Points<T> x, double* sums, int64_t columns) {
  visit_leaves(voters, x, [&](int64_t tree, int64_t first, int rows, const uint32_t* leaves) {
    const Voter voter = voters[tree];
    for (int64_t k = 0; k < voter.width; ++k) {
      double* const column = sums + first * columns + voter.first_column + k;
#pragma GCC unroll 4
      for (int row = 0; row < rows; ++row) {
        column[row * columns] += voter.values[leaves[row] * voter.width + k];
      }
    }
  });
}

template <class T>
void list_leaves(std::span<const Voter> voters, Points<T> x, int64_t* leaves) {
  visit_leaves(voters, x, [&](int64_t tree, int64_t first, int rows, const uint32_t* found) {
    for (int row = 0; row < rows; ++row) leaves[(first + row) * voters.size() + tree] = found[row];
  });
}

template void add_leaf_values(std::span<const Voter>, Points<float>, double*, int64_t);
template void add_leaf_values(std::span<const Voter>, Points<double>, double*, int64_t);
template void list_leaves(std::span<const Voter>, Points<float>, int64_t*);
template void list_leaves(std::span<const Voter>, Points<double>, int64_t*);

}  // namespace emery::trees
