// Linkages that need the distance between every two clusters.

#include <numeric>

#include "core/host.h"
#include "core/scratch.h"
#include "learn/hierarchy/hierarchy.h"

namespace emery {
namespace {

// The matrix is far larger than any cache, so each pass goes along its rows as far as it can.
class ClusterDistances final : public ReducibleClusters {
 public:
  ClusterDistances(Condensed distances, Linkage linkage)
      : distances_(distances),
        linkage_(linkage),
        active_(distances.count),
        sizes_(distances.count, 1) {
    std::iota(active_.begin(), active_.end(), 0);
  }

  const std::vector<int32_t>& active() const { return active_; }

  void find_nearest(std::span<const int32_t> queries, Link* links) override {
    parallel_for(std::ssize(queries), kEntryCycles * active_.size(), [&](int64_t i, int64_t end) {
      for (; i < end; i += kColumns) {
        search(queries.subspan(i, std::min(kColumns, end - i)), links);
        check_interrupt();
      }
    });
  }

  // Each task writes its own row, and reads that and the entries of absorbed clusters.
  void merge(std::span<const Merge> pairs) override {
    std::vector<Union> unions;
    for (const auto [first, second, height] : pairs) {
      sizes_[first] += sizes_[second];
      unions.push_back({first, second, static_cast<double>(sizes_[second]) / sizes_[first]});
      sizes_[second] = 0;
    }
    const std::vector<int32_t> before = active_;
    std::erase_if(active_, [&](int32_t row) { return sizes_[row] == 0; });
    parallel_for(std::ssize(active_), 4 * kEntryCycles * pairs.size(), [&](int64_t i, int64_t end) {
      const Scratch<double> row(distances_.count);
      for (; i < end; ++i) {
        const int32_t own = active_[i];
        const auto next = std::ranges::lower_bound(unions, own, {}, &Union::kept);
        if (next == unions.end() || next->kept != own) {
          for (const auto [kept, absorbed, share] : std::span(next, unions.end()))
            combine(distances_.above(own, kept), distances_.above(own, absorbed), share);
          continue;
        }
        read_union(*next, {std::ranges::upper_bound(before, own), before.end()}, row.data());
        for (const auto [kept, absorbed, share] : std::span(next + 1, unions.end()))
          combine(row[kept], row[absorbed], share);
        for (const int32_t other : std::span(active_).subspan(i + 1))
          distances_.above(own, other) = row[other];
        check_interrupt();
      }
    });
  }

 private:
  struct Union {
    int32_t kept, absorbed;
    double share;  // The absorbed cluster's share of the rows.
  };
  static constexpr double kEntryCycles = 8;
  static constexpr int64_t kColumns = 512;  // Read together, they share pages and cache lines.

  // Each query's column, in step with the others', and then its row.
  void search(std::span<const int32_t> queries, Link* links) const {
    constexpr int64_t kRowsAhead = 4;
    auto later = queries.begin();
    for (auto row = active_.begin(); later != queries.end(); ++row) {
      const int32_t own = *row;
      if (own == *later) {
        Link link = links[own];
        for (const int32_t other : std::span(row + 1, active_.end()))
          link.offer(own, {distances_.above(own, other), other});
        links[own] = link;
        ++later;
      }
      const int64_t start = distances_.offset(own);
      const int64_t ahead =
          distances_.offset(row[std::min<int64_t>(kRowsAhead, active_.end() - row - 1)]);
      for (const int32_t query : std::span(later, queries.end())) {
        __builtin_prefetch(distances_.values + (ahead + query));
        links[query].offer(query, {distances_.values[start + query], own});
      }
    }
  }

  void combine(double& kept, double absorbed, double share) const {
    kept = combine_distances(linkage_, kept, absorbed, share);
  }

  // Sets row[other] to the union's distance from each of the others, among which is its second
  // part.
  void read_union(Union parts, std::span<const int32_t> others, double* row) const {
    const auto [kept, absorbed, share] = parts;
    const auto middle = std::ranges::lower_bound(others, absorbed);
    // Every entry of a column misses the cache, and a bare loop has the most misses in flight.
    for (const int32_t other : std::span(others.begin(), middle))
      row[other] = distances_.above(other, absorbed);
    row[absorbed] = 0;
    for (const int32_t other : std::span(middle + 1, others.end()))
      row[other] = distances_.above(absorbed, other);
    for (const int32_t other : others)
      row[other] = combine_distances(linkage_, distances_.above(kept, other), row[other], share);
  }

  Condensed distances_;
  Linkage linkage_;
  std::vector<int32_t> active_, sizes_;
};

}  // namespace

Merges matrix_merges(Condensed distances, Linkage linkage) {
  Merges merges;
  ClusterDistances clusters(distances, linkage);
  merge_reciprocal_pairs(clusters, clusters.active(), merges);
  return merges;
}

void fill_condensed(Points<double> points, Minkowski metric, bool squared, Condensed distances) {
  constexpr int64_t kRows = 48, kColumns = 256;  // A tile stays in the L2 cache.
  const int64_t count = points.count, bands = divide_up(count, kRows);
  const auto fill_band = [&](int64_t top) {
    const Scratch<double> tile(kRows * kColumns);
    const Points<double> band = points.slice(top, std::min(top + kRows, count));
    for (int64_t left = top; left < count; left += kColumns) {
      const int64_t right = std::min(left + kColumns, count), width = right - left;
      pairwise_powers(band, points.slice(left, right), metric, tile.data());
      if (metric.p == 2 && !squared)
        kernels<DistanceKernels<double>>().take_roots(tile.data(), band.count * width);
      for (int64_t i = 0; i < band.count; ++i) {
        const int64_t first = std::max(left, top + i + 1);
        if (first >= right) break;
        std::copy_n(&tile[i * width + first - left], right - first,
                    &distances.above(top + i, first));
      }
      check_interrupt();
    }
  };
  // Long and short bands alternate, which evens out the threads' shares.
  parallel_for(bands, kRows * 2 * point_cycles(points.features, count),
               [&](int64_t i, int64_t end) {
                 for (; i < end; ++i) fill_band(kRows * (i % 2 ? bands - 1 - i / 2 : i / 2));
               });
}

}  // namespace emery
