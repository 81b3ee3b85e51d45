#pragma once

#include <atomic>

#include "core/host.h"

namespace emery::trees {

// Only the calling thread sees Ctrl-C. This tells those that are growing other trees.
class Cancellation {
 public:
  struct Cancelled {};

  void request() { is_requested_ = true; }
  // Throws Ctrl-C's own exception, or Cancelled after a request.
  void check() const {
    if (is_requested_) throw Cancelled{};
    check_interrupt();
  }

 private:
  std::atomic<bool> is_requested_{false};
};

}  // namespace emery::trees
