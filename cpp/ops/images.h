#pragma once

// Batches of 8-bit images (N, H, W, C) with 1 or 3 channels. A table has a row for each image, or
// one row for all. `fill` is a table of the pixel that stands for all outside an image.

#include "core/tensor.h"

namespace emery {

// result[n, y, x] = images[n, rows[n, y], columns[n, x]].
Tensor remap_images(const Tensor& images, const Tensor& rows, const Tensor& columns,
                    const Tensor& fill);

// Resizes each image's box (top, left, height, width), with antialiasing.
Tensor resize_images(const Tensor& images, const Tensor& boxes, int64_t height, int64_t width,
                     bool cubic);

// A row of `matrices` is a float64 2 x 3 map from the result's (x, y, 1) to the image's (x, y).
Tensor warp_images(const Tensor& images, const Tensor& matrices, bool bilinear, const Tensor& fill);

// float32 (N, C, H, W) in [0, 1].
Tensor images_to_planes(const Tensor& images);

// The float64 matrix (outputs, inputs) that resize_images applies along an axis. A positive `scale`
// stands in for outputs / inputs, of which it is the unrounded form.
Tensor resizing_matrix(int64_t inputs, int64_t outputs, double scale, bool cubic);

}  // namespace emery
