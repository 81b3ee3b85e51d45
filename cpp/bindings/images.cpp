#include "ops/images.h"

#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {

static const Bindings image_bindings([](py::module_&) {
  def("remap_images(images, rows, columns, fill)", kInternal, remap_images);
  def("resize_images(images, boxes, height, width, cubic)", kInternal, resize_images);
  def("warp_images(images, matrices, bilinear, fill)", kInternal, warp_images);
  def("images_to_planes(images)", kInternal, images_to_planes);
  def("resizing_matrix(inputs, outputs, scale, cubic)", kInternal, resizing_matrix);
});

}  // namespace emery
