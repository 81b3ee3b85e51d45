#include "ops/images.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/pixels.h"
#include "ops/creation.h"

namespace emery {
namespace {

class ImageStack {
 public:
  explicit ImageStack(const Tensor& images) : tensor(packed(images)) {
    const Dims& shape = images.shape();
    EMERY_CHECK(images.dtype() == DType::UInt8 && shape.size() == 4 && shape[1] > 0 &&
                    shape[2] > 0 && (shape[3] == 1 || shape[3] == 3),
                "transforms: needs uint8 images (N, H, W, 1 or 3) that are not empty, but got ",
                images.dtype(), " of shape ", shape);
    count = shape[0], height = shape[1], width = shape[2], channels = shape[3];
  }

  ImageStack with_size(int64_t new_height, int64_t new_width) const {
    return ImageStack(empty({count, new_height, new_width, channels}, DType::UInt8));
  }

  template <class Byte = const uint8_t>
  Picture<Byte> at(int64_t image) const {
    const int64_t pitch = width * channels;
    return {tensor.data<Byte>() + image * height * pitch, height, width, pitch};
  }

  // Calls body(kernels for these channels, image) for every image.
  template <class Body>
  void for_each(double cycles_per_image, const Body& body) const {
    parallel_for(count, cycles_per_image, [&](int64_t begin, int64_t end) {
      for (int64_t image = begin; image < end; ++image) {
        channels == 1 ? body(kernels<PixelKernels<1>>(), image)
                      : body(kernels<PixelKernels<3>>(), image);
      }
    });
  }

  Tensor tensor;
  int64_t count, height, width, channels;
};

template <class T>
class ImageTable {
 public:
  // A `length` of zero accepts any.
  ImageTable(const Tensor& table, DType dtype, int64_t images, int64_t length = 0)
      : tensor_(packed(table)) {
    const Dims& shape = table.shape();
    EMERY_CHECK(table.dtype() == dtype && shape.size() == 2 &&
                    (shape[0] == 1 || shape[0] == images) && (!length || shape[1] == length),
                "transforms: ", table.dtype(), " parameters of shape ", shape, " do not suit ",
                images, " images");
  }

  int64_t length() const { return tensor_.shape()[1]; }
  const T* operator[](int64_t image) const {
    return tensor_.data<const T>() + (tensor_.shape()[0] > 1) * image * length();
  }

 private:
  Tensor tensor_;
};

// A triangle, or Keys's cubic with a = -1/2, stretched by the factor by which the axis shrinks.
class AntialiasFilter {
 public:
  AntialiasFilter(int64_t inputs, double step, bool cubic)
      : inputs_(inputs),
        cubic_(cubic),
        step_(step),
        stretch_(std::max(step_, 1.0)),
        radius_((cubic ? 2 : 1) * stretch_),
        taps(std::min<int64_t>(std::ceil(2 * radius_), inputs)) {}

  // Writes the output's `taps` weights, and returns the input that the first of them belongs to.
  int64_t weigh(int64_t output, double* weights) const {
    const double centre = (output + 0.5) * step_, squeeze = 1 / stretch_;
    const int64_t first = std::clamp<int64_t>(centre - radius_ + 0.5, 0, inputs_ - taps);
    double total = 0;
    for (int64_t k = 0; k < taps; ++k) {
      total += weights[k] = profile(std::abs((first + k - centre + 0.5) * squeeze));
    }
    for (int64_t k = 0; k < taps; ++k) weights[k] /= total;
    return first;
  }

 private:
  double profile(double x) const {
    if (!cubic_) return std::max(1 - x, 0.0);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
  }

  int64_t inputs_;
  bool cubic_;
  double step_, stretch_, radius_;

 public:
  const int64_t taps;
};

class FixedPointFilter {
 public:
  FixedPointFilter(int64_t inputs, int64_t outputs, bool cubic)
      : filter_(inputs, static_cast<double>(inputs) / outputs, cubic),
        firsts_(outputs),
        weights_(outputs * filter_.taps) {
    const Scratch<double> exact(filter_.taps);
    for (int64_t i = 0; i < outputs; ++i) {
      firsts_[i] = filter_.weigh(i, exact.data());
      for (int64_t k = 0; k < filter_.taps; ++k) {
        weights_[i * filter_.taps + k] =
            exact[k] * (1 << kFilterBits) + std::copysign(.5, exact[k]);
      }
    }
  }

  PixelFilter view() const { return {filter_.taps, firsts_.data(), weights_.data()}; }

 private:
  AntialiasFilter filter_;
  Scratch<int32_t> firsts_, weights_;
};

}  // namespace

Tensor remap_images(const Tensor& images, const Tensor& rows, const Tensor& columns,
                    const Tensor& fill) {
  const ImageStack source(images);
  const ImageTable<int64_t> ys(rows, DType::Int64, source.count);
  const ImageTable<int64_t> xs(columns, DType::Int64, source.count);
  const ImageTable<uint8_t> outside(fill, DType::UInt8, source.count, source.channels);
  const ImageStack target = source.with_size(ys.length(), xs.length());
  source.for_each(2.0 * target.height * target.width, [&](const auto& kernel, int64_t n) {
    kernel.remap(source.at(n), target.at<uint8_t>(n), ys[n], xs[n], outside[n]);
  });
  return target.tensor;
}

Tensor resize_images(const Tensor& images, const Tensor& boxes, int64_t height, int64_t width,
                     bool cubic) {
  const ImageStack source(images), target = source.with_size(height, width);
  const ImageTable<int64_t> table(boxes, DType::Int64, source.count, 4);
  const double cycles = 4.0 * (source.height * source.width + height * width);
  source.for_each(cycles, [&](const auto& kernel, int64_t n) {
    const int64_t top = table[n][0], left = table[n][1], rows = table[n][2], columns = table[n][3];
    EMERY_CHECK(top >= 0 && rows > 0 && rows <= source.height - top && left >= 0 && columns > 0 &&
                    columns <= source.width - left,
                "resize: a box is empty or leaves its image");
    const auto whole = source.at(n);
    const FixedPointFilter vertical(rows, height, cubic), horizontal(columns, width, cubic);
    kernel.resize(
        {whole.data + top * whole.pitch + left * source.channels, rows, columns, whole.pitch},
        target.at<uint8_t>(n), vertical.view(), horizontal.view());
  });
  return target.tensor;
}

Tensor warp_images(const Tensor& images, const Tensor& matrices, bool bilinear,
                   const Tensor& fill) {
  const ImageStack source(images), target = source.with_size(source.height, source.width);
  const ImageTable<double> maps(matrices, DType::Float64, source.count, 6);
  const ImageTable<uint8_t> outside(fill, DType::UInt8, source.count, source.channels);
  const double cycles = (bilinear ? 20.0 : 4.0) * source.height * source.width;
  source.for_each(cycles, [&](const auto& kernel, int64_t n) {
    const auto warp = bilinear ? kernel.warp_bilinear : kernel.warp_nearest;
    warp(source.at(n), target.at<uint8_t>(n), maps[n], outside[n]);
  });
  return target.tensor;
}

Tensor images_to_planes(const Tensor& images) {
  const ImageStack source(images);
  Tensor result =
      empty({source.count, source.channels, source.height, source.width}, DType::Float32);
  float* planes = result.data<float>();
  const int64_t area = source.height * source.width;
  source.for_each(area * source.channels, [&](const auto& kernel, int64_t n) {
    kernel.to_planes(source.at(n).data, area, planes + n * source.channels * area);
  });
  return result;
}

Tensor resizing_matrix(int64_t inputs, int64_t outputs, double scale, bool cubic) {
  EMERY_CHECK(inputs > 0 && outputs > 0, "resize: sizes must be positive, but are ", inputs,
              " and ", outputs);
  Tensor result = empty({outputs, inputs}, DType::Float64);
  double* matrix = result.data<double>();
  std::fill_n(matrix, outputs * inputs, 0);
  const AntialiasFilter filter(
      inputs, scale > 0 ? 1 / scale : static_cast<double>(inputs) / outputs, cubic);
  const Scratch<double> weights(filter.taps);
  for (int64_t i = 0; i < outputs; ++i) {
    const int64_t first = filter.weigh(i, weights.data());
    std::copy_n(weights.data(), filter.taps, matrix + i * inputs + first);
  }
  return result;
}

}  // namespace emery
