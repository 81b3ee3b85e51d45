#pragma once

#include "core/generator.h"

namespace emery {

// Until the matching drop, default_generator() gives this thread a copy of its own. Seeding the
// copy or drawing on it disturbs no other thread, and none disturbs it.
void fork_default_generator();
void drop_generator_fork();

// The default generator of every thread that has no fork.
Generator& shared_generator();

// The shared generator stands for this thread's default; any other stands for itself.
inline Generator& in_this_thread(Generator& generator) {
  return &generator == &shared_generator() ? default_generator() : generator;
}

}  // namespace emery
