#pragma once

// What a file in families/ needs: it lists its cases and registers them with one Family object.

#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "core/allocator.h"

namespace emery::bench {

using Call = std::function<void()>;

struct Case {
  std::string name;  // Without spaces, so that a filter can name it.
  double flops = 0;  // For one call; a multiply-add counts as two.
  double bytes = 0;  // What one call must read or write at the least.
  bool float64 = false;
  // Allocates the inputs and returns the call to time. Runs only if the case is selected.
  std::function<Call()> prepare;
};

struct Family {
  Family(std::string name, std::vector<Case> (*cases)()) : name(std::move(name)), cases(cases) {
    all().push_back(this);
  }
  static std::vector<const Family*>& all() {
    static std::vector<const Family*> families;
    return families;
  }

  std::string name;
  std::vector<Case> (*cases)();
};

// Values uniform in [-1, 1), allocated as a tensor's are. Copies share them, so a Call can own it.
template <class T>
std::shared_ptr<T[]> random_array(int64_t count) {
  static std::minstd_rand generator;
  const size_t bytes = count * sizeof(T);
  std::shared_ptr<T[]> values(static_cast<T*>(system_allocate(bytes)),
                              [bytes](T* block) { system_free(block, bytes); });
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(generator() * 0x1p-30 - 1);
  return values;
}

}  // namespace emery::bench
