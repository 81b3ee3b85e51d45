#include "core/parallel.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>

#include "core/error.h"
#include "core/host.h"
#include "core/scratch.h"

namespace emery {
namespace {

constexpr int kMaxThreads = 1024;
// Shorter work keeps the interpreter's lock: winning it back can take longer than the work.
constexpr double kLongCallCycles = 300'000;
// Work is handed out in pieces of at least this size, so that a slow core takes fewer of them...
constexpr double kPieceCycles = 400'000;
constexpr double kPiecesPerThread = 8;
// ...and at most this size, so that Ctrl-C is noticed.
constexpr double kLargestPieceCycles = 200e6;

// Our own count, since the OpenMP runtime may be shared with another library that sets its own.
std::atomic<int> configured_threads{omp_get_max_threads()};
thread_local bool inside_region = false;

// libgomp's workers do not exist in a forked child, which would wait for them forever.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

using Clock = std::chrono::steady_clock;

// When another process or thread pool holds a core, a team waits far longer for its last member
// than a short loop takes. Once that has cost more than threads have saved, short loops stay on the
// calling thread for a while. Results do not depend on the thread count, so they do not notice.
class Contention {
 public:
  bool keeps_to_caller(double cycles, Clock::time_point now) const {
    return now < alone_until_ && cycles < kShortCycles;
  }

  void record(Clock::time_point start, Clock::duration alone) {
    const Clock::time_point now = Clock::now();
    const Clock::duration lost = now - start - alone;
    // One long stall is a hiccup; it takes several to make a pattern.
    lost_ = std::max(lost_ + std::min(lost, kTolerated / 3), Clock::duration{});
    if (lost_ < kTolerated) return;
    lost_ = {};
    if (start - alone_until_ > kCalm) crowded_since_ = start;
    // Long enough that trying again wastes about a twentieth of the time. But a crowd is often a
    // pool that spins for a moment after its work, so no pause outlasts the crowd so far.
    const Clock::duration pause = std::min(60 * lost, now - crowded_since_);
    alone_until_ = now + std::clamp(pause, kShortestPause, kLongestPause);
  }

 private:
  static constexpr double kShortCycles = 4e6;
  static constexpr Clock::duration kTolerated = std::chrono::microseconds(900);
  static constexpr Clock::duration kShortestPause = std::chrono::milliseconds(5);
  static constexpr Clock::duration kLongestPause = std::chrono::milliseconds(200);
  // After this long without a pause, the next crowd is a new one.
  static constexpr Clock::duration kCalm = std::chrono::milliseconds(50);
  Clock::duration lost_{};
  Clock::time_point alone_until_{}, crowded_since_{};
};

thread_local Contention contention;

// Linux often wakes a sleeping worker on its caller's core although another is idle, and then keeps
// it there, since the two never run at once. Shutting that core out for a moment moves it for good.
#ifdef __linux__
int current_cpu() { return sched_getcpu(); }

void move_away_from(int cpu, int team) {
  cpu_set_t allowed;
  if (cpu < 0 || current_cpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      CPU_COUNT(&allowed) < team)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
int current_cpu() { return -1; }
void move_away_from(int, int) {}
#endif

struct alignas(64) Share {
  std::atomic<int64_t> taken;
};

int64_t count_pieces(int64_t count, double cycles, int threads) {
  const double share = cycles / threads;
  const double balanced = threads > 1 ? std::min(share / kPieceCycles, kPiecesPerThread) : 1;
  const double per_thread = std::max({1.0, balanced, share / kLargestPieceCycles});
  return std::min(count, threads * static_cast<int64_t>(per_thread));
}

}  // namespace

int thread_count() { return configured_threads.load(std::memory_order_relaxed); }

void set_thread_count(int count) {
  EMERY_CHECK(count >= 1 && count <= kMaxThreads, "set_num_threads: the count must be from 1 to ",
              kMaxThreads, ", but is ", count);
  configured_threads = count;
}

int threads_for(double cycles) {
  if (inside_region) return 1;
  return static_cast<int>(std::clamp<double>(cycles / detail::kCyclesPerThread, 1, thread_count()));
}

void detail::run_parallel(int64_t count, double cycles, FunctionRef<void(int64_t, int64_t)> body) {
  const int threads = static_cast<int>(std::min<int64_t>(threads_for(cycles), count));
  const int64_t pieces = count_pieces(count, cycles, threads);
  const auto run_piece = [=](int64_t piece) {
    const int64_t size = count / pieces, larger = count % pieces;
    const int64_t begin = piece * size + std::min(piece, larger);
    body(begin, begin + size + (piece < larger));
    if (cycles >= kLongCallCycles) check_interrupt();
  };
  const LongCall unlocked(cycles >= kLongCallCycles && !inside_region);

  const Clock::time_point start = Clock::now();
  if (threads == 1 || contention.keeps_to_caller(cycles, start)) {
    for (int64_t piece = 0; piece < pieces; ++piece) run_piece(piece);
    return;
  }

  // Each thread owns a consecutive share, the same one in every call, so that the next op finds its
  // data in the same cache. A thread that finishes early takes pieces from the others.
  const bool balances = pieces > threads;
  const Scratch<Share> memory(balances ? threads : 0);
  Share* const shares = memory.data();
  for (int owner = 0; balances && owner < threads; ++owner) new (shares + owner) Share{};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  alignas(64) Clock::duration time_alone{};  // Estimated from the caller's own pieces.
  const int callers_cpu = current_cpu();
  // libgomp ends surplus workers when a team shrinks, so the whole team always starts.
#pragma omp parallel num_threads(thread_count()) \
    firstprivate(run_piece, threads, pieces, balances, shares, callers_cpu)
  {
    const int self = omp_get_thread_num(), team = omp_get_num_threads();
    const Clock::time_point began = self == 0 ? Clock::now() : Clock::time_point{};
    if (self != 0) move_away_from(callers_cpu, team);
    int64_t done = 0;
    inside_region = true;
    try {
      for (int piece = self; !balances && piece < pieces; piece += team, ++done) run_piece(piece);
      for (int turn = 0; balances && self < threads && turn < threads; ++turn) {
        const int owner = (self + turn) % threads;
        const int64_t first = pieces * owner / threads,
                      size = pieces * (owner + 1) / threads - first;
        for (int64_t next;
             !failed.load(std::memory_order_relaxed) && (next = shares[owner].taken++) < size;) {
          run_piece(first + next);
          ++done;
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    inside_region = false;
    if (self == 0) time_alone = (Clock::now() - began) * pieces / std::max<int64_t>(done, 1);
  }
  contention.record(start, time_alone);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace emery
