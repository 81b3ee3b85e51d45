file(GLOB bench_sources CONFIGURE_DEPENDS *.cpp families/*.cpp)
add_kernel_variants(probes probe_objects ${CMAKE_CURRENT_SOURCE_DIR}/probes/probes.cpp)

add_executable(emery_bench ${bench_sources} ${probe_objects})
target_include_directories(emery_bench PRIVATE .)
target_link_libraries(emery_bench PRIVATE emery)
set_target_properties(emery_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
