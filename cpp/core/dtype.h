#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

namespace emery {

// In order of promotion.
enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64
};
inline constexpr int kDTypeCount = 10;

constexpr int64_t item_size(DType dtype) {
  constexpr uint8_t kSizes[kDTypeCount] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<int>(dtype)];
}

constexpr bool is_floating(DType dtype) { return dtype >= DType::Float16; }

// Arithmetic is compiled for float32, float64 and int64; narrower types are widened on the way.
constexpr DType compute_type(DType dtype) {
  if (!is_floating(dtype)) return DType::Int64;
  return dtype == DType::Float64 ? DType::Float64 : DType::Float32;
}

// Whether a result may be stored in place without changing its kind (bool, integer or floating).
constexpr bool can_store(DType result, DType target) {
  if (is_floating(result)) return is_floating(target);
  return result == DType::Bool || target != DType::Bool;
}

DType promote(DType a, DType b);
std::string describe(DType dtype);

// The type that Python floats and factories take.
DType default_dtype();
void set_default_dtype(DType dtype);

// Calls body(float{}) or body(double{}). The op has checked that `dtype` is one of the two.
template <class Body>
decltype(auto) with_real(DType dtype, const Body& body) {
  return dtype == DType::Float64 ? body(double{}) : body(float{});
}

}  // namespace emery
