#include "probes.h"

#include "kernels/simd.h"

namespace emery::EMERY_ISA {
namespace {

// Enough to hide the latency of every multiply-add unit, while leaving registers for the operands.
constexpr int kChains = kRegisters - 4;

template <class T>
void keep(Vec<T> vector) {
  [[maybe_unused]] volatile T sink = sum_lanes(vector);
}

template <class T>
double multiply_add(int64_t rounds) {
  volatile T unknown = 0.5;
  const Vec<T> half = broadcast<T>(unknown);
  Vec<T> chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = broadcast<T>(i + 2);
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 32
    for (Vec<T>& chain : chains) chain = chain * half + half;
  }
  for (const Vec<T>& chain : chains) keep<T>(chain);
  return 2.0 * kChains * kLanes<T> * rounds;
}

template <class T>
void read(const T* values, int64_t count) {
  constexpr int kStreams = 8;
  const int64_t length = count / kStreams;
  Vec<T> sums[kStreams] = {};
  for (int64_t i = 0; i < length; i += kLanes<T>) {
#pragma GCC unroll 8
    for (int stream = 0; stream < kStreams; ++stream) {
      sums[stream] += load(values + stream * length + i);
    }
  }
  for (const Vec<T>& sum : sums) keep<T>(sum);
}

template <class T>
constexpr Probes<T> kTable{multiply_add<T>, read<T>};

}  // namespace

EMERY_EXPORT_REAL(Probes, kTable)

}  // namespace emery::EMERY_ISA
