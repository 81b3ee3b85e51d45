#pragma once

#include <vector>

#include "core/scratch.h"
#include "kernels/kmeans.h"
#include "learn/sparse_distances.h"

namespace emery {

// Keeps each point labelled with its nearest centre as the centres move.
template <template <class> class Rows, class T>
class Labeller;

// Bounds from the triangle inequality spare most points the search, and never give a label that the
// search would not.
template <class T>
class Labeller<Points, T> {
 public:
  // Labels the points. `centres` is watched, and must outlive this.
  Labeller(Points<T> points, Points<T> centres, int32_t* labels);

  // Labels them again, given each centre's squared move and each cluster's variance.
  void update(const std::vector<T>& moves, const std::vector<double>& variances);

  // Overrules one label until the next update.
  void reassign(int64_t row, int32_t cluster);

  // The squared distance from each point in a range to its centre.
  void measure(int64_t begin, int64_t end, T* squares) const {
    paired_squares(points_.slice(begin, end), centres_, known_.labels + begin, squares);
  }

 private:
  void measure_all();
  std::vector<ClusterDrifts<T>> survey(const std::vector<T>& drifts,
                                       const std::vector<double>& variances) const;

  Points<T> points_, centres_;
  int64_t width_;  // Lower bounds for each point: none, one, or one for each centre.
  Scratch<T> upper_, lower_;
  Nearest<T> known_;
};

// Searches every time: sparse points are nearly as far from all centres, so bounds prove little.
template <class T>
class Labeller<SparsePoints, T> {
 public:
  Labeller(SparsePoints<T> points, Points<T> centres, int32_t* labels)
      : points_(points), centres_(centres), labels_(labels), squares_(points.count) {
    update({}, {});
  }

  void update(const std::vector<T>&, const std::vector<double>&) {
    find_nearest(points_, centres_, labels_, squares_.data());
  }
  void reassign(int64_t row, int32_t cluster) { labels_[row] = cluster; }
  void measure(int64_t begin, int64_t end, T* squares) const {
    std::copy_n(&squares_[begin], end - begin, squares);
  }

 private:
  SparsePoints<T> points_;
  Points<T> centres_;
  int32_t* labels_;
  Scratch<T> squares_;
};

}  // namespace emery
