#include "kernels/gemm.h"

#include <string_view>

#include "case.h"

namespace emery::bench {
namespace {

// `layout` has a letter for each of a and b: n if its rows are contiguous, t if its columns are.
template <class T = float>
Case product(const std::string& group, int64_t m, int64_t k, int64_t n,
             std::string_view layout = "nn", int64_t batch = 1) {
  const auto prepare = [=]() -> Call {
    const auto a = random_array<T>(batch * m * k), b = random_array<T>(batch * k * n);
    const auto c = random_array<T>(batch * m * n);
    const auto matrix = [](const T* data, int64_t rows, int64_t columns, char letter) {
      return letter == 'n' ? MatrixRef{data, columns, 1} : MatrixRef{data, 1, rows};
    };
    const Gemm<T> first{
        m, n, k, matrix(a.get(), m, k, layout[0]), matrix(b.get(), k, n, layout[1]), c.get(), n};
    std::vector<GemmOffsets> offsets;
    for (int64_t i = 0; i < batch; ++i) offsets.push_back({i * m * k, i * k * n, i * m * n});
    return [a, b, c, first, offsets, batch] {
      const auto& table = kernels<GemmKernels<T>>();
      batch == 1 ? table.gemm(first) : table.gemm_batch(first, offsets.data(), batch);
    };
  };
  using std::to_string;
  return {group + "/" + (batch > 1 ? to_string(batch) + "*" : "") + to_string(m) + "x" +
              to_string(k) + "x" + to_string(n) + "-" + std::string(layout),
          2.0 * batch * m * n * k, 1.0 * batch * (m * k + k * n + m * n) * sizeof(T),
          sizeof(T) == 8, prepare};
}

// Shapes are named m x k x n.
std::vector<Case> cases() {
  std::vector<Case> all;
  for (int size : {16, 32, 64, 100, 128, 256, 511, 512, 1024, 2048}) {
    all.push_back(product("square", size, size, size));
  }
  for (int size : {64, 256, 1024}) all.push_back(product<double>("float64", size, size, size));

  struct Layer {
    int batch, inputs, outputs;
  };
  for (const auto [batch, inputs, outputs] : {Layer{32, 8, 64},
                                              {32, 64, 64},
                                              {32, 64, 4},
                                              {128, 784, 256},
                                              {128, 256, 128},
                                              {128, 128, 10},
                                              {512, 1024, 2048},
                                              {512, 2048, 10},
                                              {64, 9216, 128},
                                              {1, 1024, 1024},
                                              {8, 1024, 1024},
                                              {16, 500, 300},
                                              {32, 1024, 1024}}) {
    all.push_back(product("linear", batch, inputs, outputs, "nt"));
    all.push_back(product("linear", batch, outputs, inputs, "nn"));
    all.push_back(product("linear", outputs, batch, inputs, "tn"));
  }

  for (const char* layout : {"nn", "tn"}) {
    all.push_back(product("skinny", 1024, 1024, 1, layout));
    all.push_back(product("skinny", 100'000, 16, 3, layout));
    all.push_back(product("skinny", 100'000, 32, 32, layout));
    all.push_back(product("deep", 4, 500'000, 4, layout));
    all.push_back(product("deep", 64, 100'000, 64, layout));
  }
  all.push_back(product("deep", 1, 1'000'000, 1));
  for (const char* layout : {"nn", "nt", "tn"}) {
    all.push_back(product("batched", 64, 32, 64, layout, 48));
    all.push_back(product("batched", 4, 4, 4, layout, 10'000));
  }
  return all;
}

const Family family("gemm", cases);

}  // namespace
}  // namespace emery::bench
