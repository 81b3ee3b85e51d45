#include "core/dtype.h"

#include <algorithm>

#include "core/error.h"

namespace emery {
namespace {
DType default_floating = DType::Float32;
}

DType promote(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::UInt8 && high == DType::Int8) return DType::Int16;
  if (low == DType::Float16 && high == DType::BFloat16) return DType::Float32;
  return high;
}

std::string describe(DType dtype) {
  constexpr const char* kNames[kDTypeCount] = {"bool",    "uint8",  "int8",    "int16",
                                               "int32",   "int64",  "float16", "bfloat16",
                                               "float32", "float64"};
  return kNames[static_cast<int>(dtype)];
}

DType default_dtype() { return default_floating; }

void set_default_dtype(DType dtype) {
  EMERY_CHECK_AS(Type, dtype == DType::Float32 || dtype == DType::Float64,
                 "set_default_dtype: needs float32 or float64, but got ", dtype);
  default_floating = dtype;
}

}  // namespace emery
