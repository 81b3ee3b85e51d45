#include "learn/trees/predictor.h"

#include <algorithm>
#include <vector>

#include "core/integer.h"
#include "core/parallel.h"
#include "kernels/finite.h"

namespace emery::trees {
namespace {

constexpr double kCyclesPerWalk = 60;
// A pass takes its rows through one tree after another, and so fetches each tree into L2 once. It
// is as long as sharing the work allows, up to rows that would outgrow L3 or delay Ctrl-C.
constexpr int64_t kMostValuesPerPass = 1 << 20, kMostWalksPerPass = 1 << 22;
// Sparse rows are spread out over zeros, a pass at a time. For one tree those should stay in L2.
constexpr int64_t kSpreadValuesPerTree = 1 << 16;

// Calls visit(a stored value, its place among the dense rows from `start` on).
template <class T>
void each_stored(Queries<T> x, int64_t start, int64_t stop, auto visit) {
  for (int64_t row = start; row < stop; ++row) {
    for (int64_t at = x.starts[row]; at < x.starts[row + 1]; ++at) {
      visit(x.data[at], (row - start) * x.features + x.indices[at]);
    }
  }
}

// Calls visit(trees, first row, rows, their leaves in each of those trees), for any one row in the
// order of the trees. Few rows go through several trees at once, to have as many walks under way.
template <class T>
void visit_leaves(std::span<const Voter> voters, Queries<T> x,
                  FunctionRef<void(std::span<const Voter>, int64_t, int, const uint32_t*)> visit) {
  const double cycles =
      kCyclesPerWalk * voters.size() * x.count + (x.starts ? 4.0 * x.starts[x.count] : 0);
  const int64_t most_values = std::min(
      kMostValuesPerPass, x.starts ? kSpreadValuesPerTree * std::ssize(voters) : INT64_MAX);
  const int64_t needed = std::max(divide_up(x.count * x.features, most_values),
                                  divide_up(x.count * voters.size(), kMostWalksPerPass));
  const int64_t passes = std::min(x.count, round_up(needed, threads_for(cycles)));
  parallel_for(passes, cycles / passes, [&](int64_t begin, int64_t end) {
    uint32_t leaves[Router::kMostWalks];
    const Router* routers[Router::kMostWalks];
    std::vector<T> spread(x.starts ? divide_up(x.count, passes) * x.features : 0);
    for (int64_t pass = begin; pass < end; ++pass) {
      const int64_t start = x.count * pass / passes, stop = x.count * (pass + 1) / passes;
      const auto offset = [&](int64_t row) { return x.starts ? x.starts[row] : row * x.features; };
      const T* const stored = x.data + offset(start);
      const bool has_missing =
          !kernels<FiniteKernels<T>>().all_finite(stored, offset(stop) - offset(start));
      if (x.starts) each_stored(x, start, stop, [&](T value, int64_t at) { spread[at] = value; });
      const T* const values = x.starts ? spread.data() : stored;
      const size_t together = std::max<int64_t>(Router::kMostWalks / (stop - start), 1);
      for (size_t tree = 0; tree < voters.size(); tree += together) {
        const auto group = voters.subspan(tree, std::min(together, voters.size() - tree));
        std::ranges::transform(group, routers, &Voter::router);
        for (int64_t first = start; first < stop; first += Router::kMostWalks) {
          const int rows = std::min<int64_t>(Router::kMostWalks, stop - first);
          Router::find_leaves({routers, group.size()}, values + (first - start) * x.features, rows,
                              has_missing, leaves);
          visit(group, first, rows, leaves);
        }
      }
      if (x.starts) each_stored(x, start, stop, [&](T, int64_t at) { spread[at] = 0; });
    }
  });
}

}  // namespace

template <class T>
void add_leaf_values(std::span<const Voter> voters, Queries<T> x, double* sums, int64_t columns) {
  visit_leaves(voters, x,
               [&](std::span<const Voter> group, int64_t first, int rows, const uint32_t* leaves) {
                 for (const Voter voter : group) {
                   for (int64_t k = 0; k < voter.width; ++k) {
                     double* const column = sums + first * columns + voter.first_column + k;
#pragma GCC unroll 4
                     for (int row = 0; row < rows; ++row) {
                       column[row * columns] += voter.values[leaves[row] * voter.width + k];
                     }
                   }
                   leaves += rows;
                 }
               });
}

template <class T>
void list_leaves(std::span<const Voter> voters, Queries<T> x, int64_t* leaves) {
  visit_leaves(
      voters, x, [&](std::span<const Voter> group, int64_t first, int rows, const uint32_t* found) {
        for (const Voter& voter : group) {
          int64_t* const column = leaves + first * voters.size() + (&voter - voters.data());
          for (int row = 0; row < rows; ++row) column[row * voters.size()] = *found++;
        }
      });
}

template void add_leaf_values(std::span<const Voter>, Queries<float>, double*, int64_t);
template void add_leaf_values(std::span<const Voter>, Queries<double>, double*, int64_t);
template void list_leaves(std::span<const Voter>, Queries<float>, int64_t*);
template void list_leaves(std::span<const Voter>, Queries<double>, int64_t*);

}  // namespace emery::trees
