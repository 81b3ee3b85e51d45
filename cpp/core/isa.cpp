#include "core/isa.h"

#include <algorithm>
#include <cstdlib>

#include "core/error.h"

namespace emery {
namespace {

constexpr std::string_view kNames[] = {"baseline", "avx2", "avx512"};

Isa choose_isa() {
  const char* requested = std::getenv("EMERY_ISA");
  if (!requested || !*requested) return best_supported_isa();
  const auto* found = std::find(std::begin(kNames), std::end(kNames), requested);
  EMERY_CHECK_AS(Value, found != std::end(kNames),
                 "EMERY_ISA must be baseline, avx2 or avx512, but is '", requested, "'");
  return std::min(static_cast<Isa>(found - kNames), best_supported_isa());
}

}  // namespace

std::string_view name_of(Isa isa) { return kNames[static_cast<int>(isa)]; }

Isa best_supported_isa() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return avx512 ? Isa::avx512 : Isa::avx2;
  }
#endif
  return Isa::baseline;
}

Isa active_isa() {
  static const Isa isa = choose_isa();
  return isa;
}

}  // namespace emery
