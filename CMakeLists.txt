cmake_minimum_required(VERSION 3.24)
project(emery LANGUAGES CXX)

option(EMERY_PYTHON "Build the Python extension" ON)
option(EMERY_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Only the kernels repay -O3's longer build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(oldest_GNU 12)
set(oldest_Clang 16)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_CXX_COMPILER_ID}}")
  message(FATAL_ERROR "Emery needs GCC ${oldest_GNU} or Clang ${oldest_Clang} at the least, but "
    "${CMAKE_CXX_COMPILER} is version ${CMAKE_CXX_COMPILER_VERSION}. Name a newer one in CXX.")
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(emery_options INTERFACE)
target_include_directories(emery_options INTERFACE cpp)
target_link_libraries(emery_options INTERFACE OpenMP::OpenMP_CXX)
target_compile_options(emery_options INTERFACE -Wall -Wextra -Wno-psabi -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # Conditions are joined by & and | to avoid branches, and `omp simd` allows rather than demands.
  target_compile_options(emery_options INTERFACE
    -Wno-bitwise-conditional-parentheses -Wno-bitwise-instead-of-logical -Wno-pass-failed)
endif()
set(kernel_optimisation -O3)
if(EMERY_SANITIZE)
  # Instrumenting unrolled loops takes many times as long to compile, and finds no more.
  set(kernel_optimisation -O1)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=undefined)
  target_compile_options(emery_options INTERFACE ${sanitizers} -O1 -g1 -fno-omit-frame-pointer)
  target_link_options(emery_options INTERFACE ${sanitizers})
  target_compile_definitions(emery_options INTERFACE EMERY_SANITIZE)
endif()

# The kernels: one source, compiled once per instruction set into that set's namespace.
set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2 avx512)
  set(intrinsics <immintrin.h>)
  set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mtune=skylake)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512vl -mavx512bw -mavx512dq -mprefer-vector-width=512)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Off x86, GCC moves loads ahead before it allots registers, and then spills a tile's sums.
  set(baseline_flags -fno-schedule-insns)
endif()
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cpp/kernels/*.cpp)

# Two GCC passes copy the arithmetic after a clamp into each of its branches, which a vectorised loop
# then computes several times over, if it is vectorised at all. Products have no clamps, and gain.
set(branching_sources ${kernel_sources})
list(FILTER branching_sources EXCLUDE REGEX "kernels/(conv|gemm)/")
set_source_files_properties(${branching_sources} PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-pre;-fno-thread-jumps>")

function(add_kernel_variants name objects)
  foreach(isa IN LISTS instruction_sets)
    add_library(${name}_${isa} OBJECT ${ARGN})
    target_link_libraries(${name}_${isa} PRIVATE emery_options)
    target_compile_definitions(${name}_${isa} PRIVATE EMERY_ISA=${isa})
    # Neither flag changes a result: they let loops with sqrt or a conditional be vectorised.
    target_compile_options(${name}_${isa} PRIVATE
      ${kernel_optimisation} -fno-math-errno -fno-trapping-math -ffp-contract=fast ${${isa}_flags})
    # With these precompiled, Clang 16 finds two declarations of __builtin_va_list.
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      target_precompile_headers(${name}_${isa} PRIVATE <cmath> <limits> <numbers> ${intrinsics})
    endif()
    list(APPEND variants $<TARGET_OBJECTS:${name}_${isa}>)
  endforeach()
  set(${objects} ${variants} PARENT_SCOPE)
endfunction()
add_kernel_variants(kernels kernel_objects ${kernel_sources})

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
  cpp/core/*.cpp cpp/autograd/*.cpp cpp/ops/*.cpp cpp/learn/*.cpp)
add_library(emery STATIC ${library_sources} ${kernel_objects})
target_link_libraries(emery PUBLIC emery_options)
if(NOT "avx2" IN_LIST instruction_sets)
  # Round as on x86-64, whose baseline has no fused multiply-add, so that equal splits still tie.
  target_compile_options(emery PRIVATE -ffp-contract=off)
endif()
target_precompile_headers(emery PRIVATE <algorithm> <cmath> <optional> <span> <stdexcept> <string> <vector>)

file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
if(EMERY_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 3.0 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  # Elementwise ops register themselves, so nothing else refers to some object files.
  target_link_libraries(_core PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,emery>)
  target_precompile_headers(_core PRIVATE <pybind11/pybind11.h>)
  # pybind11 costs seconds of code generation in each file, so wheels compile the files in batches.
  if(SKBUILD_STATE STREQUAL "wheel")
    set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  endif()
  install(TARGETS _core LIBRARY DESTINATION emery)
endif()

add_subdirectory(bench/native EXCLUDE_FROM_ALL)
