#include "core/generator.h"

#include <forward_list>
#include <random>

#include "core/generator_forks.h"

namespace emery {
namespace {

thread_local std::forward_list<Generator> generator_forks;  // The innermost comes first.

}  // namespace

Generator& default_generator() {
  return generator_forks.empty() ? shared_generator() : generator_forks.front();
}

void fork_default_generator() { generator_forks.push_front(default_generator()); }

void drop_generator_fork() {
  if (!generator_forks.empty()) generator_forks.pop_front();
}

Generator& shared_generator() {
  static Generator generator = [] {
    std::random_device entropy;
    return Generator(uint64_t{entropy()} << 31 ^ entropy());
  }();
  return generator;
}

}  // namespace emery
