#include "core/host.h"

#include <chrono>

namespace emery {

Host host{};

namespace {

using Clock = std::chrono::steady_clock;

// Retaking the lock can cost a 5 ms wait behind a busy Python thread, so look rarely.
constexpr auto kSignalInterval = std::chrono::milliseconds(100);

thread_local void* unlock_token = nullptr;
thread_local Clock::time_point next_signal_check;

void unlock() {
  unlock_token = host.unlock();
  next_signal_check = Clock::now() + kSignalInterval;
}

void lock() {
  void* token = unlock_token;
  unlock_token = nullptr;
  host.lock(token);
}

}  // namespace

LongCall::LongCall(bool enable) : outermost_(enable && host.unlock && !unlock_token) {
  if (outermost_) unlock();
}

LongCall::~LongCall() {
  if (outermost_) lock();
}

void check_interrupt() {
  if (!unlock_token || Clock::now() < next_signal_check) return;
  lock();
  struct UnlockAgain {
    ~UnlockAgain() { unlock(); }
  } on_exit;
  host.raise_pending_signals();
}

}  // namespace emery
