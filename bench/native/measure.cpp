#include "measure.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "core/integer.h"
#include "core/parallel.h"
#include "probes/probes.h"

namespace emery::bench {
namespace {

constexpr int kLeastSamples = 3, kSamples = 25;
constexpr double kProbeSeconds = 0.02;

double seconds_per_call(const Call& call, int64_t calls) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  for (int64_t i = 0; i < calls; ++i) call();
  return std::chrono::duration<double>(Clock::now() - start).count() / calls;
}

void on_every_thread(FunctionRef<void(int64_t)> body) {
  parallel_for(thread_count(), 1e5, [&](int64_t begin, int64_t end) {
    for (int64_t thread = begin; thread < end; ++thread) body(thread);
  });
}

}  // namespace

double median_seconds(const Call& call, double budget) {
  int64_t calls = 1;
  while (seconds_per_call(call, calls) * calls < budget / kSamples / 2) calls *= 2;
  std::vector<double> samples;
  for (double spent = 0; spent < budget || samples.size() < kLeastSamples;) {
    samples.push_back(seconds_per_call(call, calls));
    spent += samples.back() * calls;
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

double fma_peak(bool float64) {
  const auto probe =
      float64 ? kernels<Probes<double>>().multiply_add : kernels<Probes<float>>().multiply_add;
  std::atomic<double> flops;
  const double seconds = median_seconds(
      [&] { on_every_thread([&](int64_t) { flops = probe(200'000); }); }, kProbeSeconds);
  return flops * thread_count() / seconds;
}

double bandwidth(double bytes) {
  // Small arrays are read many times for each start of the threads.
  const int64_t share = round_up(1 + bytes / sizeof(float) / thread_count(), 256);
  const int64_t passes = divide_up(1 << 22, share), count = share * thread_count();
  const auto values = random_array<float>(count);
  const auto read_share = [&](int64_t thread) {
    for (int64_t pass = 0; pass < passes; ++pass) {
      kernels<Probes<float>>().read(values.get() + thread * share, share);
    }
  };
  const double seconds = median_seconds([&] { on_every_thread(read_share); }, kProbeSeconds);
  return static_cast<double>(count * passes * sizeof(float)) / seconds;
}

}  // namespace emery::bench
