#pragma once

#include <unistd.h>

namespace emery {

// Runs a function of Python's C interface that may wait for the interpreter's lock. If Python is
// exiting, that unwinds a daemon thread, whose objects must not be freed without the lock. The
// thread is parked instead; the process ends in a moment.
template <class Call>
auto parking_at_exit(Call call) {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

}  // namespace emery
