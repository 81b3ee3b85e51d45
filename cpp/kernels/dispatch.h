#pragma once

// A family of kernels is a struct of function pointers, declared in a header that knows no
// instruction set. Its source is compiled once per set and exports that set's table; callers reach
// the right one through kernels<Family>().
//
// Everything that a kernel source defines belongs in namespace emery::EMERY_ISA. An inline function
// or template instance outside it (the standard library's too) that the compiler does not inline is
// shared between the sets, and the linker may hand the AVX-512 copy to an older CPU.

#include "core/isa.h"

namespace emery {

namespace baseline {
template <class Family>
const Family& table();
}
namespace avx2 {
template <class Family>
const Family& table();
}
namespace avx512 {
template <class Family>
const Family& table();
}

#ifndef EMERY_ISA

template <class Family>
const Family& kernels() {
#ifdef __x86_64__
  static const Family& chosen = active_isa() == Isa::avx512 ? avx512::table<Family>()
                                : active_isa() == Isa::avx2 ? avx2::table<Family>()
                                                            : baseline::table<Family>();
  return chosen;
#else
  return baseline::table<Family>();
#endif
}

#endif

}  // namespace emery

// Exports `initializer` as this instruction set's table. Use it inside namespace emery::EMERY_ISA.
#define EMERY_EXPORT(Family, ...)                  \
  template <>                                      \
  const Family& table<Family>() {                  \
    static constexpr Family entries = __VA_ARGS__; \
    return entries;                                \
  }

// The same for a family that is a template on the real type; `make<T>` is its table.
#define EMERY_EXPORT_REAL(Family, make)    \
  EMERY_EXPORT(Family<float>, make<float>) \
  EMERY_EXPORT(Family<double>, make<double>)
