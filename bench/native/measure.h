#pragma once

#include "case.h"

namespace emery::bench {

// The median time of one call, in seconds, from about `budget` seconds of calls.
double median_seconds(const Call& call, double budget);

// Floating-point operations a second, on all threads.
double fma_peak(bool float64);

// Bytes a second that all threads read from an array of this size, whichever cache holds it.
double bandwidth(double bytes);

}  // namespace emery::bench
