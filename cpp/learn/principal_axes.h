#pragma once

#include <vector>

#include "kernels/distance.h"

namespace emery {

// `count` rows, orthonormal or zero, that span roughly the directions in which the centred sample
// varies most. Empty if they hold less than `least_share` of its variance.
std::vector<float> rough_principal_axes(Points<float> sample, int64_t count, double least_share);

}  // namespace emery
