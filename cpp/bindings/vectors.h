#pragma once

#include <pybind11/numpy.h>

#include <vector>

namespace emery {

// An array that takes over the vector's memory.
template <class T>
pybind11::array hand_over(std::vector<T>& values) {
  using Vector = std::vector<T>;
  const Vector* const moved = new Vector(std::move(values));
  const pybind11::capsule owner(moved, [](void* vector) { delete static_cast<Vector*>(vector); });
  return pybind11::array_t<T>(std::ssize(*moved), moved->data(), owner);
}

}  // namespace emery
