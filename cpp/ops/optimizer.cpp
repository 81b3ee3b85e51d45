#include "ops/optimizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "autograd/history.h"
#include "core/parallel.h"
#include "ops/creation.h"

namespace emery {
namespace {

// Presents tensors to the kernels as segments. One that is strided or of 16 bits goes through a
// packed copy.
class SegmentList {
 public:
  SegmentList(const char* op, size_t count) : op_(op) {
    segments_.reserve(count);
    in_use_.reserve(count * (2 + kMostBuffers));
  }

  Segment& add(const Tensor& like) {
    return segments_.emplace_back(
        Segment{.count = like.numel(), .float64 = like.dtype() == DType::Float64});
  }

  void* read(const Tensor& tensor) {
    if (is_ready(tensor)) return hold(tensor);
    return hold(packed(tensor, compute_type(tensor.dtype())));
  }

  void* write(const Tensor& tensor) {
    begin_write(op_, tensor);
    if (is_ready(tensor)) return hold(tensor);
    return copies_.emplace_back(tensor, packed(tensor, compute_type(tensor.dtype()))).second.data();
  }

  std::span<Segment> segments() { return segments_; }

  void update(ApplyRule apply) {
    if (would_race()) {
      for (const Segment& segment : segments_) apply(&segment, 1);
    } else {
      apply(segments_.data(), segments_.size());
    }
    for (const auto& [tensor, copy] : copies_) copy_(tensor, copy);
  }

 private:
  static bool is_ready(const Tensor& tensor) {
    return tensor.is_contiguous() && tensor.dtype() >= DType::Float32;
  }

  // Another thread may replace a tensor's data while the kernel runs.
  void* hold(const Tensor& tensor) {
    in_use_.push_back(tensor->storage);
    return tensor.data();
  }

  // Whether threads could meet in a parameter that is listed twice, or tied through its data.
  bool would_race() const {
    const auto bytes = [](const Segment& segment) {
      return segment.count * (4 << segment.float64);
    };
    int64_t total = 0;
    for (const Segment& segment : segments_) total += bytes(segment);
    // No kernel is rated above a cycle for each float.
    if (threads_for(total / 4.0) == 1) return false;
    PoolVector<std::pair<uintptr_t, int64_t>> ranges;
    for (const Segment& segment : segments_)
      ranges.emplace_back(reinterpret_cast<uintptr_t>(segment.values), bytes(segment));
    std::ranges::sort(ranges);
    const auto meet = [](const auto& a, const auto& b) { return a.first + a.second > b.first; };
    return std::ranges::adjacent_find(ranges, meet) != ranges.end();
  }

  const GradMode untracked_{false};
  const char* op_;
  PoolVector<Segment> segments_;
  PoolVector<Ref<Storage>> in_use_;
  PoolVector<std::pair<Tensor, Tensor>> copies_;
};

void check_matches(const char* op, const Tensor& parameter, const char* name, const Tensor& other) {
  EMERY_CHECK(other.shape() == parameter.shape() && other.dtype() == parameter.dtype(), op,
              ": a parameter is ", parameter.dtype(), " of shape ", parameter.shape(), ", but its ",
              name, " is ", other.dtype(), " of shape ", other.shape());
}

void check(const char* op, const Trainee& trainee, const BufferNames& names) {
  const auto& [parameter, grad, buffers, step, is_new] = trainee;
  EMERY_CHECK(is_floating(parameter.dtype()), op,
              ": parameters must be floating-point, but one is ", parameter.dtype());
  check_matches(op, parameter, "gradient", grad);
  for (int i = 0; i < kMostBuffers; ++i) {
    if (names[i]) check_matches(op, parameter, names[i], buffers[i]);
  }
  EMERY_CHECK(!step || (step.numel() == 1 && step.dtype() >= DType::Float32), op,
              ": a step count must be one float32 or float64 number, but is ", step.dtype(),
              " of shape ", step.shape());
}

double count_step(const char* op, const Trainee& trainee) {
  if (!trainee.step) return trainee.is_new ? 1 : 2;
  begin_write(op, trainee.step);
  return with_real(trainee.step.dtype(),
                   [&]<class T>(T) -> double { return ++*trainee.step.data<T>(); });
}

template <class Rule>
void update_grads(const char* op, Tensors parameters, const Rule& rule) {
  SegmentList list(op, parameters.size());
  for (const Tensor& parameter : parameters) {
    if (const Tensor grad = parameter->grad) list.add(grad).values = list.write(grad);
  }
  list.update([&](const Segment* segments, int64_t count) {
    kernels<UpdateKernel<Rule>>().apply(rule, segments, count);
  });
}

}  // namespace

void optimizer_step(const char* op, std::span<const Trainee> trainees, const BufferNames& names,
                    ApplyRule apply) {
  for (const Trainee& trainee : trainees) check(op, trainee, names);
  SegmentList list(op, trainees.size());
  for (const Trainee& trainee : trainees) {
    Segment& segment = list.add(trainee.parameter);
    segment.values = list.write(trainee.parameter);
    segment.grad = list.read(trainee.grad);
    for (int i = 0; i < kMostBuffers; ++i) {
      if (names[i]) segment.buffers[i] = list.write(trainee.buffers[i]);
    }
  }
  // Only now is it certain that the step will be taken.
  for (size_t i = 0; i < trainees.size(); ++i)
    list.segments()[i].step = count_step(op, trainees[i]);
  list.update(apply);
}

void zero_grads(Tensors parameters, bool set_to_none) {
  for (const Tensor& parameter : parameters) {
    if (set_to_none) {
      parameter->grad = {};
    } else if (const Tensor grad = parameter->grad) {
      detach_in_place(grad);
      fill_(grad, 0);
    }
  }
}

Tensor grad_norm(Tensors parameters) {
  SegmentList list("clip_grad_norm_", parameters.size());
  std::optional<DType> dtype;
  int64_t blocks = 0;
  for (const Tensor& parameter : parameters) {
    const Tensor grad = parameter->grad;
    if (!grad) continue;
    list.add(grad).values = list.read(grad);
    blocks += (grad.numel() + NormKernel::kBlock - 1) / NormKernel::kBlock;
    dtype = promote(dtype.value_or(grad.dtype()), grad.dtype());
  }
  PoolVector<double> sums(blocks);
  kernels<NormKernel>().sum_squares(list.segments().data(), list.segments().size(), sums.data());
  const Tensor norm = empty({}, DType::Float64);
  *norm.data<double>() = std::sqrt(std::accumulate(sums.begin(), sums.end(), 0.0));
  return cast(norm, dtype.value_or(default_dtype()));
}

void scale_grads(Tensors parameters, double factor) {
  update_grads("clip_grad_norm_", parameters, Scale{factor});
}

void clamp_grads(Tensors parameters, double limit) {
  update_grads("clip_grad_value_", parameters, Clamp{limit});
}

}  // namespace emery
