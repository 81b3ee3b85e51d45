#pragma once

// Threefry-4x32 with 13 rounds (Salmon, Moraes, Dror and Shaw, 2011), one more than passes
// BigCrush. It needs only 32-bit additions, rotations and xors, so it is quick at any vector width.

#include "core/generator.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {

// Writes `blocks` blocks of the stream, from `first` blocks past its start. A block is word 0 of
// 16 consecutive counters, then word 1 and so on, whatever the instruction set.
inline void random_blocks(RandomStream stream, int64_t first, int64_t blocks, void* output) {
  using Words = Vec<uint32_t>;
  constexpr int kCounters = 16, kRounds = 13, kWidth = kLanes<uint32_t>;
  constexpr int kRotations[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5},
                                    {6, 20},  {17, 11}, {25, 10}, {18, 20}};
  const uint32_t low = static_cast<uint32_t>(stream.seed),
                 high = static_cast<uint32_t>(stream.seed >> 32);
  const uint32_t key[5] = {low, high, 0, 0, 0x1BD11BDA ^ low ^ high};
  const auto mix = [](Words& a, Words& b, int bits) {
    a += b;
    b = (b << bits | b >> (32 - bits)) ^ a;
  };
  Words lanes;
  for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = lane;

  uint32_t* words = static_cast<uint32_t*>(output);
  for (uint64_t block = stream.block + first; blocks > 0;
       --blocks, ++block, words += 4 * kCounters) {
#pragma GCC unroll 2
    for (int start = 0; start < kCounters; start += kWidth) {
      Words x[4] = {lanes + (start + key[0]),
                    broadcast<uint32_t>(block + key[1]),
                    broadcast<uint32_t>(block >> 32),
                    {}};
#pragma GCC unroll 13
      for (int round = 0; round < kRounds; ++round) {
        mix(x[0], x[round % 2 ? 3 : 1], kRotations[round % 8][0]);
        mix(x[2], x[round % 2 ? 1 : 3], kRotations[round % 8][1]);
        if (round % 4 != 3) continue;
        const uint32_t injection = round / 4 + 1;
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) x[i] += key[(injection + i) % 5] + (i == 3 ? injection : 0);
      }
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) store(words + i * kCounters + start, x[i]);
    }
  }
}

// Dropout spends 16 bits on an element, and keeps it if they reach this.
inline uint32_t keep_threshold(double drop_probability) {
  return static_cast<uint32_t>(drop_probability * 65536 + 0.5);
}

}  // namespace emery::EMERY_ISA
