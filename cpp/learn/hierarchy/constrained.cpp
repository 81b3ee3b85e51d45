// Merging along the edges of a graph. A merge can bring a cheaper pair into contact, so the linkage
// is not reducible, and the cheapest edge is taken each time.

#include <queue>
#include <tuple>
#include <utility>

#include "core/host.h"
#include "learn/hierarchy/hierarchy.h"

namespace emery {
namespace {

// An edge belongs to its later node, and the queue holds only each node's cheapest.
class ClusterGraph {
 public:
  ClusterGraph(Points<double> points, std::span<const Merge> edges, Linkage linkage)
      : linkage_(linkage), features_(points.features), nodes_(points.count) {
    nodes_.reserve(2 * points.count);
    if (linkage == Linkage::ward) centroids_.assign(points[0], points[points.count]);
    for (int32_t row = 0; row < points.count; ++row) nodes_[row].row = row;
    for (const auto [first, second, height] : edges) {
      const double cost = linkage == Linkage::ward ? ward_height(first, second) : height;
      nodes_[first].links.push_back({cost, second});
      nodes_[second].links.push_back({cost, first});
    }
    for (int32_t row = 0; row < points.count; ++row) {
      std::ranges::sort(nodes_[row].links, {}, &Link::other);
      enqueue(row);
    }
  }

  Merges merge_all() {
    Merges tree;
    for (; !queue_.empty(); check_interrupt()) {
      const auto [height, later, earlier] = queue_.top();
      queue_.pop();
      if (merged(later)) continue;
      if (merged(earlier)) {
        enqueue(later);
      } else {
        tree.push_back({earlier, later, height});
        join(earlier, later);
      }
    }
    return tree;
  }

 private:
  struct Node {
    int32_t row = 0;          // Where its centroid is.
    int32_t size = 1;         // 0 once it has merged.
    std::vector<Link> links;  // In order of node.
  };
  using Entry = std::tuple<double, int32_t, int32_t>;

  bool merged(int32_t node) const { return nodes_[node].size == 0; }

  double ward_height(int32_t first, int32_t second) const {
    const Node &a = nodes_[first], &b = nodes_[second];
    const Points<double> centroids{centroids_.data(), std::ssize(centroids_) / features_,
                                   features_};
    return root(squared_distance(centroids, a.row, b.row) /
                (ward_weight(a.size) + ward_weight(b.size)));
  }

  void enqueue(int32_t node) {
    Link best;
    for (const Link& link : nodes_[node].links) {
      if (link.other < node && link.cost < best.cost && !merged(link.other)) best = link;
    }
    if (best.other != Link::kNone) queue_.emplace(best.cost, node, best.other);
  }

  void join(int32_t first, int32_t second) {
    const Node a = std::exchange(nodes_[first], {0, 0, {}});
    const Node b = std::exchange(nodes_[second], {0, 0, {}});
    const int32_t node = nodes_.size();
    const double share = static_cast<double>(b.size) / (a.size + b.size);
    std::vector<Link>& links = nodes_.emplace_back(Node{a.row, a.size + b.size, {}}).links;
    std::vector<Link> both(a.links.size() + b.links.size());
    std::ranges::merge(a.links, b.links, both.begin(), {}, &Link::other, &Link::other);
    for (const Link& link : both) {
      if (merged(link.other)) continue;
      if (links.empty() || links.back().other != link.other) {
        links.push_back(link);
      } else {
        links.back().cost = combine_distances(linkage_, links.back().cost, link.cost, share);
      }
    }
    if (linkage_ == Linkage::ward) {
      blend_centroids(&centroids_[a.row * features_], &centroids_[b.row * features_], features_,
                      share);
      for (Link& link : links) link.cost = ward_height(node, link.other);
    }
    for (const Link& link : links) {
      std::vector<Link>& theirs = nodes_[link.other].links;
      if (theirs.size() == theirs.capacity())  // Dropping dead links here keeps memory linear.
        std::erase_if(theirs, [&](const Link& old) { return merged(old.other); });
      theirs.push_back({link.cost, node});
    }
    enqueue(node);
  }

  Linkage linkage_;
  int64_t features_;
  std::vector<Node> nodes_;
  std::vector<double> centroids_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
};

}  // namespace

Merges constrained_tree(Points<double> points, std::span<const Merge> edges, Linkage linkage) {
  return ClusterGraph(points, edges, linkage).merge_all();
}

}  // namespace emery
