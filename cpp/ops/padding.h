#pragma once

#include "ops/creation.h"

namespace emery {

// Surrounds the input with `value`. The amounts are for the last dimensions, from the last back,
// and negative ones crop.
Tensor pad_with(const Tensor& input, const Dims& before, const Dims& after, const Operand& value);

}  // namespace emery
