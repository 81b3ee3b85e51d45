// Under a reducible linkage, two clusters that are each other's nearest will merge, whatever the
// others do. So all such pairs merge in one round, and searches come in batches that fill register
// tiles and threads. A link stays true until one of its ends merges.

#include "core/host.h"
#include "learn/hierarchy/hierarchy.h"

namespace emery {
namespace {

// One cluster may be nearest to nearly all, and absorb them one by one. Renewing all their links
// each time would take cubic time, so a round's searches are limited by the last one's merges.
constexpr size_t kLeastSearches = 16, kSearchesPerMerge = 8;

// The clusters with no link. If there are too many, those that others wait for come first, as in a
// nearest-neighbour chain, and then those whose lost links were cheapest.
std::vector<int32_t> choose_searches(std::span<const int32_t> active, std::span<Link> links,
                                     size_t most) {
  std::vector<int32_t> chosen;
  for (const int32_t own : active) {
    if (links[own].other == Link::kNone) chosen.push_back(own);
  }
  if (chosen.size() <= most) return chosen;
  for (const int32_t own : active) {
    const int32_t other = links[own].other;
    if (other != Link::kNone && links[other].other == Link::kNone) links[other].cost = -1;
  }
  std::nth_element(chosen.begin(), chosen.begin() + most, chosen.end(), [&](int32_t a, int32_t b) {
    return std::pair(links[a].cost, a) < std::pair(links[b].cost, b);
  });
  chosen.resize(most);
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

}  // namespace

void merge_reciprocal_pairs(ReducibleClusters& clusters, std::vector<int32_t> active,
                            Merges& merges) {
  enum class Fate : char { unchanged, grown, absorbed };
  std::vector<Link> links(active.back() + 1);
  std::vector<Fate> fates(links.size());
  std::vector<double> heights(links.size(), -DistanceBounds<double>::kInfinity);
  for (size_t most = active.size(); active.size() > 1; check_interrupt()) {
    const std::vector<int32_t> queries = choose_searches(active, links, most);
    for (const int32_t own : queries) links[own] = {};
    if (!queries.empty()) clusters.find_nearest(queries, links.data());

    Merges pairs;
    for (const int32_t own : active) {
      const auto [cost, other] = links[own];
      if (other > own && links[other].other == own) pairs.push_back({own, other, cost});
    }
    if (pairs.empty() && queries.empty()) {  // Tied links of different ages have formed a cycle.
      const int32_t own = std::ranges::min(active, {}, [&](int32_t i) { return links[i].cost; });
      const auto [cost, other] = links[own];
      pairs.push_back({std::min(own, other), std::max(own, other), cost});
    }
    most = kLeastSearches + kSearchesPerMerge * pairs.size();
    if (pairs.empty()) continue;

    clusters.merge(pairs);
    for (const auto [first, second, cost] : pairs) {
      // Rounding must not sort a merge before those of its parts.
      heights[first] = std::max({cost, heights[first], heights[second]});
      merges.push_back({first, second, heights[first]});
      fates[first] = Fate::grown, fates[second] = Fate::absorbed;
      links[first].other = Link::kNone;
    }
    std::erase_if(active, [&](int32_t own) { return fates[own] == Fate::absorbed; });
    for (const int32_t own : active) {
      int32_t& other = links[own].other;
      if (other != Link::kNone && fates[other] != Fate::unchanged) other = Link::kNone;
    }
    for (const Merge& pair : pairs) fates[pair.first] = Fate::unchanged;
  }
}

}  // namespace emery
