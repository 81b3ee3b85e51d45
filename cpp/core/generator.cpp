#include "core/generator.h"

#include <random>

namespace emery {

Generator& default_generator() {
  static Generator generator = [] {
    std::random_device entropy;
    return Generator(uint64_t{entropy()} << 31 ^ entropy());
  }();
  return generator;
}

}  // namespace emery
