#pragma once

#include <cstdint>

namespace emery::EMERY_ISA {

// Treats denormal numbers as zero on this thread for one scope: some CPUs take a hundred times
// longer over them. Open it inside a parallel_for body, since the mode belongs to the thread.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(read_mode()) {
    if ((saved_ & kFlushBits) != kFlushBits) write_mode(saved_ | kFlushBits);
  }
  ~FlushDenormals() {
    if ((saved_ & kFlushBits) != kFlushBits) write_mode(saved_);
  }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlushBits = 0x8040;  // Flush-to-zero and denormals-are-zero.
  static uint64_t read_mode() { return __builtin_ia32_stmxcsr(); }
  static void write_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlushBits = 1 << 24;
  static uint64_t read_mode() {
    uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write_mode(uint64_t mode) { asm volatile("msr fpcr, %0" ::"r"(mode) : "memory"); }
#else
  static constexpr uint64_t kFlushBits = 0;
  static uint64_t read_mode() { return 0; }
  static void write_mode(uint64_t) {}
#endif
  uint64_t saved_;
};

}  // namespace emery::EMERY_ISA
