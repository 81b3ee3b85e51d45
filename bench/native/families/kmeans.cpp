#include "case.h"
#include "learn/distances.h"

namespace emery::bench {
namespace {

// The search for each row's nearest centre, with nothing pruned.
template <class T = float>
Case assignment(const std::string& kind, int64_t rows, int64_t features, int64_t clusters) {
  const auto prepare = [=]() -> Call {
    const auto points = random_array<T>(rows * features);
    const auto centres = random_array<T>(clusters * features);
    return [=, labels = std::vector<int32_t>(rows)]() mutable {
      find_nearest<T>({points.get(), rows, features}, {centres.get(), clusters, features},
                      {labels.data()});
    };
  };
  return {.name = kind + "/" + std::to_string(rows) + "x" + std::to_string(features) + "x" +
                  std::to_string(clusters),
          .flops = 2.0 * rows * features * clusters,
          .bytes = 1.0 * (rows + clusters) * features * sizeof(T) + rows * sizeof(int32_t),
          .float64 = sizeof(T) == 8,
          .prepare = prepare};
}

// Shapes are named rows x features x clusters.
std::vector<Case> cases() {
  return {assignment("assign", 60'000, 784, 100),  assignment("assign", 500'000, 16, 256),
          assignment("assign", 20'000, 128, 1000), assignment("assign", 20'000, 1000, 2),
          assignment("assign", 100'000, 2, 1000),  assignment("assign", 2'000'000, 2, 8),
          assignment("assign", 150, 4, 3),         assignment<double>("float64", 100'000, 32, 64)};
}

const Family family("kmeans", cases);

}  // namespace
}  // namespace emery::bench
