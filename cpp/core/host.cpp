#include "core/host.h"

#include <pthread.h>

#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "core/turns.h"

namespace emery {

Host host{};

namespace {

using Clock = std::chrono::steady_clock;

// Retaking the lock can cost a 5 ms wait behind a busy Python thread, so look rarely.
constexpr auto kSignalInterval = std::chrono::milliseconds(100);
constexpr auto kTurnInterval = std::chrono::microseconds(50);

struct Caller {
  void* unlock_token = nullptr;
  // Runs on from one LongCall to the next, since an op may be a long series of short ones.
  std::optional<Clock::time_point> next_signal_check;
  int tensor_calls = 0, indivisibles = 0;
  int unlocked_tensor_calls = 0;  // This thread's part of the count below.
  bool is_waiting = false;
};

constinit thread_local Caller caller;

// Over all threads, and guarded by the lock.
int unlocked_tensor_calls = 0, waiting_threads = 0;

[[maybe_unused]] const int forget_other_threads = pthread_atfork(nullptr, nullptr, [] {
  unlocked_tensor_calls = caller.unlocked_tensor_calls;
  waiting_threads = 0;
});

void unlock() {
  caller.unlock_token = host.unlock();
  if (!caller.next_signal_check) caller.next_signal_check = Clock::now() + kSignalInterval;
}

void lock() {
  void* token = caller.unlock_token;
  caller.unlock_token = nullptr;
  host.lock(token);
}

void count_unlocked_call(int change) {
  if (caller.tensor_calls == 0) return;
  caller.unlocked_tensor_calls += change;
  unlocked_tensor_calls += change;
}

void let_others_run() {
  unlock();
  std::this_thread::sleep_for(kTurnInterval);
  lock();
  host.raise_pending_signals();
}

}  // namespace

LongCall::LongCall(bool enable)
    : outermost_(enable && host.unlock && !caller.unlock_token && caller.indivisibles == 0) {
  if (!outermost_) return;
  count_unlocked_call(1);
  unlock();
}

LongCall::~LongCall() {
  if (!outermost_) return;
  lock();
  count_unlocked_call(-1);
}

void check_interrupt() {
  if (!caller.unlock_token || Clock::now() < *caller.next_signal_check) return;
  caller.next_signal_check.reset();
  lock();
  struct UnlockAgain {
    ~UnlockAgain() { unlock(); }
  } on_exit;
  host.raise_pending_signals();
}

TensorCall::TensorCall() {
  // A signal handler may run in the middle of the wait, or of the very call that is waited for.
  while (waiting_threads > 0 && !caller.is_waiting && caller.unlocked_tensor_calls == 0)
    let_others_run();
  ++caller.tensor_calls;
  caller.next_signal_check.reset();  // A short op is never left half done.
}

TensorCall::~TensorCall() { --caller.tensor_calls; }

void wait_for_tensor_calls() {
  struct Waiting {
    Waiting() { ++waiting_threads; }
    ~Waiting() {
      --waiting_threads;
      caller.is_waiting = was_waiting;
    }
    const bool was_waiting = std::exchange(caller.is_waiting, true);
  } waiting;
  while (unlocked_tensor_calls > caller.unlocked_tensor_calls) let_others_run();
}

Indivisible::Indivisible() { ++caller.indivisibles; }
Indivisible::~Indivisible() { --caller.indivisibles; }

}  // namespace emery
