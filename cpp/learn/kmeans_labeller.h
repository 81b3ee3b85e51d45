#pragma once

#include <vector>

#include "core/scratch.h"
#include "kernels/kmeans.h"

namespace emery {

// Keeps each point labelled with its nearest centre as the centres move. Bounds from the triangle
// inequality spare most points the search, and never give a label that the search would not.
template <class T>
class Labeller {
 public:
  // Labels the points. `centres` is watched, and must outlive this.
  Labeller(Points<T> points, Points<T> centres, int32_t* labels);

  // Labels them again, given each centre's squared move and each cluster's variance.
  void update(const std::vector<T>& moves, const std::vector<double>& variances);

  // Overrules one label until the next update.
  void reassign(int64_t row, int32_t cluster);

 private:
  std::vector<Neighbourhood<T>> survey(const std::vector<T>& drifts,
                                       const std::vector<double>& variances) const;

  Points<T> points_, centres_;
  int64_t width_;
  Scratch<T> upper_, lower_;
  Nearest<T> known_;
};

}  // namespace emery
