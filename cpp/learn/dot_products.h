#pragma once

#include "kernels/distance.h"
#include "kernels/gemm.h"

namespace emery {

// Fills the row-major points x targets matrix of dot products.
template <class T>
void dot_products(Points<T> points, Points<T> targets, T* products) {
  kernels<GemmKernels<T>>().gemm({points.count,
                                  targets.count,
                                  points.features,
                                  {points.data, points.features, 1},
                                  {targets.data, 1, targets.features},
                                  products,
                                  targets.count});
}

}  // namespace emery
