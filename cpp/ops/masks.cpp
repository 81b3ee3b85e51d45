#include "ops/masks.h"

#include <algorithm>

#include "autograd/history.h"
#include "core/integer.h"
#include "core/parallel.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/join.h"
#include "ops/strided/map.h"
#include "ops/strided/traversal.h"
#include "ops/views.h"

namespace emery {
namespace {

// Whether a mask's byte is set, as a number. A comparison would write part of a register, and so
// make each step of a loop wait for whatever the step before left in the rest.
int64_t one_if(uint8_t byte) { return (byte + 255) >> 8; }

// A mask whose chunks have been counted, so that threads know where their part of a list starts.
class CountedMask {
 public:
  CountedMask(const Dims& shape, const Tensor& mask)
      : mask_(packed_as(shape, mask, DType::Bool)),
        set_(mask_.data<uint8_t>()),
        size_(mask_.numel()),
        starts_(divide_up(size_, kChunk) + 1) {
    parallel_for(chunks(), 0.2 * std::min(size_, kChunk), [&](int64_t begin, int64_t end) {
      for (int64_t chunk = begin; chunk < end; ++chunk) {
        const uint8_t* const set = set_ + chunk * kChunk;
        const int64_t length = std::min(size_ - chunk * kChunk, kChunk);
        uint16_t found = 0;
#pragma omp simd reduction(+ : found)
        for (int64_t i = 0; i < length; ++i) found += one_if(set[i]);
        starts_[chunk + 1] = found;
      }
    });
    for (int64_t chunk = 0; chunk < chunks(); ++chunk) starts_[chunk + 1] += starts_[chunk];
  }

  int64_t count() const { return starts_.back(); }

  // Calls body(set, begin, end, found) on ranges that hold all the chosen elements, `found` of
  // which come before `begin`. A range ends in a chosen element, so a loop may touch the list's
  // next place before it tests the mask, which avoids an unpredictable branch.
  template <class Body>
  void for_each_range(const Body& body) const {
    parallel_for(chunks(), 1.5 * std::min(size_, kChunk), [&](int64_t begin, int64_t end) {
      for (int64_t chunk = begin; chunk < end; ++chunk) {
        if (starts_[chunk] == starts_[chunk + 1]) continue;
        int64_t last = std::min(size_, (chunk + 1) * kChunk);
        while (!set_[last - 1]) --last;
        body(set_, chunk * kChunk, last, starts_[chunk]);
      }
    });
  }

 private:
  static constexpr int64_t kChunk = 4096;

  int64_t chunks() const { return starts_.size() - 1; }

  const Tensor mask_;
  const uint8_t* const set_;
  const int64_t size_;
  PoolVector<int64_t> starts_;
};

Dims masked_shape(const char* op, const Tensor& input, const Tensor& mask) {
  EMERY_CHECK(mask.dtype() == DType::Bool, op, ": the mask must be a bool tensor, but is ",
              mask.dtype());
  return broadcast_shapes(op, input.shape(), mask.shape());
}

}  // namespace

Tensor nonzero(const Tensor& input) {
  const Dims shape = input.shape();
  const CountedMask chosen(shape, input);
  // Stored by column, so that each coordinate is a contiguous index.
  const int64_t total = chosen.count(), ndim = shape.size();
  const Tensor result =
      empty_strided({total, ndim}, {1, std::max<int64_t>(total, 1)}, DType::Int64);
  if (result.numel() == 0) return result;
  int64_t* const columns = result.data<int64_t>();
  chosen.for_each_range([&](const uint8_t* set, int64_t at, int64_t end, int64_t found) {
    int64_t* const finest = columns + (ndim - 1) * total;
    const int64_t width = shape.back();
    Dims place = shape;
    for (int64_t d = ndim - 1, rest = at; d >= 0; rest /= shape[d--]) place[d] = rest % shape[d];
    // One run of the last axis at a time.
    for (int64_t first = place.back(); at < end; first = 0) {
      const int64_t first_found = found, last = std::min(width, first + end - at);
#pragma GCC unroll 4
      for (int64_t column = first; column < last; ++column) {
        finest[found] = column;
        found += one_if(set[at++]);
      }
      for (int64_t d = 0; d < ndim - 1; ++d) {
        int64_t *const coordinates = columns + d * total, coordinate = place[d];
#pragma omp simd
        for (int64_t i = first_found; i < found; ++i) coordinates[i] = coordinate;
      }
      for (int64_t d = ndim - 2; d >= 0 && ++place[d] == shape[d]; --d) place[d] = 0;
    }
  });
  return result;
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  const Dims shape = masked_shape("masked_select", input, mask);
  const CountedMask chosen(shape, mask);
  const Tensor whole = packed_as(shape, input, input.dtype()),
               result = empty({chosen.count()}, input.dtype());
  with_item_size(input.item_size(), [&]<class T>(T) {
    chosen.for_each_range([from = whole.data<T>(), list = result.data<T>()](
                              const uint8_t* set, int64_t begin, int64_t end, int64_t found) {
#pragma GCC unroll 4
      for (int64_t i = begin; i < end; ++i) {
        list[found] = from[i];
        found += one_if(set[i]);
      }
    });
  });
  if (tracks(input)) {
    record("masked_select", {result}, {input}, {mask}, [shape](Backward& pass) {
      const Tensor nothing = expand(zeros({}, pass.grad().dtype()), shape);
      pass.set(0, masked_scatter(nothing, pass.saved(0), pass.grad()));
    });
  }
  return result;
}

Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source) {
  const Dims shape = masked_shape("masked_scatter", input, mask);
  const CountedMask chosen(shape, mask);
  EMERY_CHECK(source.dtype() == input.dtype() && source.numel() >= chosen.count(),
              "masked_scatter: the source must have at least ", chosen.count(), " elements of ",
              input.dtype(), ", but has ", source.numel(), " of ", source.dtype());
  const Tensor values = packed(source), result = empty(shape, input.dtype());
  copy_elements(result, input);
  with_item_size(input.item_size(), [&]<class T>(T) {
    chosen.for_each_range([list = values.data<T>(), to = result.data<T>()](
                              const uint8_t* set, int64_t begin, int64_t end, int64_t found) {
#pragma GCC unroll 4
      for (int64_t i = begin; i < end; ++i) {
        const int64_t is_set = one_if(set[i]);
        to[i] ^= (to[i] ^ list[found]) & static_cast<T>(-is_set);
        found += is_set;
      }
    });
  });
  if (tracks(input, source)) {
    record("masked_scatter", {result}, {input, source}, {mask}, [](Backward& pass) {
      const Tensor mask = pass.saved(0);
      if (pass.needs(0)) pass.set(0, op::where(mask, 0, pass.grad()));
      if (!pass.needs(1)) return;
      const Tensor used = masked_select(pass.grad(), mask);
      const Dims& shape = pass.input_shape(1);
      const Tensor unused = expand(zeros({}, used.dtype()), {shape.product() - used.numel()});
      pass.set(1, reshape(cat({used, unused}, 0), shape));
    });
  }
  return result;
}

}  // namespace emery
