#pragma once

#include <string_view>

namespace emery {

// Each includes the ones before it. The baseline is SSE2 on x86-64 and NEON on Arm.
enum class Isa { baseline, avx2, avx512 };

std::string_view name_of(Isa isa);
Isa best_supported_isa();

// The best that the CPU has, or the lower one that EMERY_ISA names. Fixed at the first call.
Isa active_isa();

}  // namespace emery
