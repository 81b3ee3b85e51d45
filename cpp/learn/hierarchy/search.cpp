#include "learn/hierarchy/search.h"

#include "core/host.h"
#include "core/scratch.h"

namespace emery {

LinkSearch::LinkSearch(GroupedPoints data, std::vector<int32_t> rows)
    : data_(data),
      width_(data.points.features + 1),
      error_((width_ + 8) * double{DistanceBounds<float>::kEpsilon}),
      origin_(rough_centre(data.points, {rows.data(), std::ssize(rows)})),
      rows_(std::move(rows)),
      places_(data.points.count),
      sketches_(rows_.size() * width_),
      norms_(rows_.size()) {
  // Groups stay together, so that a scan can skip its own. Otherwise the order is scrambled, since
  // on sorted data every row would improve on the last.
  const auto scramble = [](uint32_t value) -> uint64_t { return value * 0x9E3779B1u; };
  std::vector<std::pair<uint64_t, int32_t>> order;
  for (const int32_t row : rows_)
    order.emplace_back(scramble(data.groups[row]) << 32 | scramble(row), row);
  std::sort(order.begin(), order.end());
  parallel_for(std::ssize(rows_), 4 * point_cycles(width_), [&](int64_t begin, int64_t end) {
    for (int64_t place = begin; place < end; ++place) {
      rows_[place] = order[place].second;
      places_[rows_[place]] = place;
      update(rows_[place]);
    }
  });
}

void LinkSearch::update(int32_t row) {
  const double *point = data_.points[row], *origin = origin_.data();
  float* sketch = &sketches_[places_[row] * width_];
  double norm = 0;
#pragma omp simd reduction(+ : norm)
  for (int64_t f = 0; f < data_.points.features; ++f) {
    const double offset = point[f] - origin[f];
    sketch[f] = static_cast<float>(-2 * offset);
    norm += offset * offset;
  }
  sketch[width_ - 1] = static_cast<float>(-data_.weights[row]);
  norms_[places_[row]] = static_cast<float>(norm * (1 - error_));
}

void LinkSearch::remove(int32_t row) {
  const int32_t last = rows_.back();
  places_[last] = places_[row];
  rows_[places_[last]] = last;
  update(last);
  rows_.pop_back();
}

void LinkSearch::find(std::span<const int32_t> queries, Link* links) const {
  // Building a tree costs as much as scanning for this many queries.
  constexpr int64_t kLeastTreeQueries = 512, kMostQueries = 128;
  const int64_t count = std::ssize(queries);
  if (count == 0) return;
  if (count >= kLeastTreeQueries && data_.points.features <= std::log2(rows_.size()) - 9)
    return find_links_in_tree(data_, rows_, queries, links);
  const int64_t size = std::min(kMostQueries, round_up(divide_up(count, thread_count()), 16));
  const double cycles = size * point_cycles(width_, rows_.size());
  parallel_for(divide_up(count, size), cycles, [&](int64_t first, int64_t last) {
    for (int64_t begin = first * size; begin < last * size; begin += size)
      scan(queries.subspan(begin, std::min(size, count - begin)), links);
  });
}

// A target y beats the cost c if |x - y|^2 - c w(y) <= c w(x). With c as the query's last feature,
// the screening kernel's score is the left side, less |x|^2.
void LinkSearch::scan(std::span<const int32_t> queries, Link* links) const {
  constexpr int64_t kFirstChunk = 8, kChunk = 256;
  constexpr double kUnderflow = 1e-30;
  const auto [points, weights, groups] = data_;
  const int64_t count = std::ssize(queries), total = std::ssize(rows_);
  const Scratch<float> sketches(count * width_), limits(count);
  const Scratch<ClosePair> pairs(count * kChunk);
  for (int64_t i = 0; i < count; ++i) {
    const float* scaled = &sketches_[places_[queries[i]] * width_];
    for (int64_t f = 0; f < width_; ++f) sketches[i * width_ + f] = scaled[f] / -2;
  }
  // Measuring a pair on its own costs as much as this many within a tile of differences.
  const double lone_cost = 3 + 400.0 / points.features;
  const auto screened_cost = [&](int64_t i) -> float& { return sketches[(i + 1) * width_ - 1]; };
  for (int64_t first = 0, last; first < total; first = last) {
    last = std::min(total, first + std::clamp(first, kFirstChunk, kChunk));
    const int32_t group = groups[rows_[first]];
    const bool one_group = group == groups[rows_[last - 1]];
    for (int64_t i = 0; i < count; ++i) {
      const int32_t own = queries[i];
      const double cost = links[own].cost * (1 + 2 * error_);
      screened_cost(i) = std::isinf(cost) ? 0 : cost;
      limits[i] = one_group && groups[own] == group
                      ? -INFINITY
                      : cost * weights[own] - norms_[places_[own]] + kUnderflow;
    }
    const Targets<float> chunk{
        {nullptr, last - first, width_}, nullptr, &sketches_[first * width_], &norms_[first]};
    const int64_t passed = kernels<ScreeningKernels>().screen({sketches.data(), count, width_},
                                                              limits.data(), chunk, pairs.data());
    int64_t in_vain = 0;
    for (const auto [i, target, score] : std::span(pairs.data(), passed)) {
      const int32_t own = queries[i], other = rows_[first + target];
      if (groups[own] == groups[other]) continue;
      const double weight = weights[own] + weights[other];
      const double least_square =
          double{score} + norms_[places_[own]] + screened_cost(i) * weights[other] * (1 - error_);
      if (least_square > links[own].cost * weight + kUnderflow) continue;
      const double cost = squared_distance(points, own, other) / weight;
      in_vain += cost > links[own].cost;
      links[own].offer(own, {cost, other});
    }
    if (in_vain * lone_cost > count * kChunk)
      return scan_by_differences(queries, std::span(rows_).subspan(last), links);
    check_interrupt();
  }
}

void LinkSearch::scan_by_differences(std::span<const int32_t> queries,
                                     std::span<const int32_t> targets, Link* links) const {
  constexpr int64_t kChunk = 64;
  const auto [points, weights, groups] = data_;
  const int64_t count = std::ssize(queries), features = points.features;
  // A tile adds in another order than `squared_distance`, which has the last word.
  const double slack = 1 + 2 * (features + 8) * DistanceBounds<double>::kEpsilon;
  const Scratch<double> values((count + kChunk) * features), squares(count * kChunk);
  const Points<double> gathered = gather_points(points, queries, values.data());
  for (int64_t first = 0; first < std::ssize(targets); first += kChunk) {
    const auto chunk = targets.subspan(first, std::min(kChunk, std::ssize(targets) - first));
    kernels<DistanceKernels<double>>().pairwise(
        gather_points(points, chunk, &values[count * features]), gathered, squares.data(), 1,
        kChunk);
    double heaviest = 0;
    for (const int32_t other : chunk) heaviest = std::max(heaviest, weights[other]);
    for (int64_t i = 0; i < count; ++i) {
      const int32_t own = queries[i];
      const double reach = links[own].cost * slack, most = reach * (weights[own] + heaviest);
      for (int64_t j = 0; j < std::ssize(chunk); ++j) {
        const double square = squares[i * kChunk + j];
        if (square > most) continue;
        const int32_t other = chunk[j];
        const double weight = weights[own] + weights[other];
        if (groups[own] == groups[other] || square > reach * weight) continue;
        links[own].offer(own, {squared_distance(points, own, other) / weight, other});
      }
    }
    check_interrupt();
  }
}

}  // namespace emery
