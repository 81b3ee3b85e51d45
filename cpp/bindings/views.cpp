#include "ops/views.h"

#include "autograd/history.h"
#include "autograd/relayout.h"
#include "bindings/module.h"
#include "bindings/op.h"
#include "core/integer.h"
#include "ops/creation.h"
#include "ops/join.h"

namespace emery {
namespace {

using Self = const Tensor&;

Tensor reverse_axes(Self input) {
  Dims order;
  for (int d = input.ndim() - 1; d >= 0; --d) order.push_back(d);
  return permute(input, order);
}

int64_t size_to_split(const char* op, Self input, int64_t dim) {
  EMERY_CHECK(input.ndim() > 0, op, ": the tensor has no dimensions");
  return input.size(wrap_dim(op, dim, input.ndim()));
}

TensorVector split_evenly(Self input, int64_t total, int64_t size, int64_t dim) {
  PoolVector<int64_t> sizes(total / size, size);
  if (total % size != 0 || total == 0) sizes.push_back(total % size);
  return split(input, sizes, dim);
}

TensorVector split_by(Self input, py::handle size_or_sizes, int64_t dim) {
  const int64_t total = size_to_split("split", input, dim);
  if (int64_t size; load(size_or_sizes.ptr(), size)) {
    EMERY_CHECK(size > 0 || (size == 0 && total == 0), "split: the size must be positive, but is ",
                size);
    return split_evenly(input, total, std::max<int64_t>(size, 1), dim);
  }
  PoolVector<int64_t> sizes;
  EMERY_CHECK_AS(Type, load(size_or_sizes.ptr(), sizes),
                 "split: the size must be an int or a sequence of ints");
  return split(input, sizes, dim);
}

TensorVector chunk(Self input, int64_t chunks, int64_t dim) {
  const int64_t total = size_to_split("chunk", input, dim);
  EMERY_CHECK(chunks > 0, "chunk: the number of chunks must be positive, but is ", chunks);
  if (total == 0) return split(input, PoolVector<int64_t>(chunks, 0), dim);
  return split_evenly(input, total, divide_up(total, std::min(chunks, total)), dim);
}

TensorVector broadcast_together(Tensors tensors) {
  Dims shape;
  for (Self tensor : tensors) shape = broadcast_shapes("broadcast_tensors", shape, tensor.shape());
  TensorVector results;
  for (Self tensor : tensors)
    results.push_back(tensor.shape() == shape ? tensor : expand(tensor, shape));
  return results;
}

// Gives a tensor the layout and history of a view of itself.
template <auto make_view, class... Args>
Tensor in_place(Self self, Args... args) {
  begin_relayout(self);
  EMERY_CHECK(!self->leaf_requires_grad || !grad_enabled(),
              "a leaf tensor that requires grad cannot be reshaped by an in-place operation");
  const GradMode mode(static_cast<bool>(grad_fn(self)));
  const Tensor view = make_view(self, args...);
  self->share_elements_of(*view);
  self->grad_fn = view->grad_fn;
  self->output_index = 0;
  self->accumulator = nullptr;
  if (self->retains_grad) retain_grad(self);
  return self;
}

template <bool Upper>
void def_triangle(const std::string& name) {
  def(name + "(input, diagonal=0)\nA copy of each matrix with zeros " +
          (Upper ? "below" : "above") + " the given diagonal.",
      kBoth, [](Self input, int64_t diagonal) { return triangle(input, diagonal, Upper); });
  def(name + "_(self, diagonal=0)", kMethod,
      [](Self self, int64_t diagonal) { return copy_(self, triangle(self, diagonal, Upper)); });
}

const Bindings views_bindings([](py::module_&) {
  def("view(self, *size)\n"
      "The same memory in another shape, if the strides allow it. One size may be -1.",
      kMethod, view);
  def("view_as(self, other)\n"
      "`view` with the shape of `other`.",
      kMethod, [](Self self, Self other) { return view(self, other.shape()); });
  def("reshape(input, *shape)\n"
      "The elements in another shape: a view if possible, or else a copy. One size may be -1.",
      kBoth, reshape);
  def("reshape_as(self, other)\n"
      "`reshape` to the shape of `other`.",
      kMethod, [](Self self, Self other) { return reshape(self, other.shape()); });
  def("flatten(input, start_dim=0, end_dim=-1)\n"
      "Merges the dimensions from `start_dim` to `end_dim` into one.",
      kBoth, flatten);
  def("squeeze(input, *dim=None)\n"
      "A view without the dimensions of size 1, or without those of them in `dim`.",
      kBoth, squeeze);
  def("unsqueeze(input, dim)\n"
      "A view with a new dimension of size 1 at `dim`.",
      kBoth, unsqueeze);
  def("unflatten(input, dim, sizes)\n"
      "A view in which `dim` becomes several dimensions of the given sizes.",
      kBoth, unflatten);
  def("swapaxes(input, axis0, axis1)\n"
      "Another name for `transpose`.",
      kBoth, transpose);
  def("movedim(input, source, destination)\n"
      "A view with the dimensions `source` at the places `destination`.",
      kBoth, movedim);
  def("moveaxis(input, source, destination)\n"
      "Another name for `movedim`.",
      kBoth, movedim);
  def("permute(input, *dims)\n"
      "A view with the dimensions in the given order.",
      kBoth, permute);
  def("transpose(input, dim0, dim1)\n"
      "A view with two dimensions exchanged.",
      kBoth, transpose);
  def("squeeze_(self, *dim=None)", kMethod, in_place<squeeze, const Dims&>);
  def("unsqueeze_(self, dim)", kMethod, in_place<unsqueeze, int64_t>);
  def("transpose_(self, dim0, dim1)", kMethod, in_place<transpose, int64_t, int64_t>);
  def("t_(self)", kMethod, in_place<reverse_axes>);
  def("t(input)\n"
      "A view of a matrix's transpose.",
      kBoth, [](Self input) {
        EMERY_CHECK(input.ndim() <= 2, "t: needs at most 2 dimensions, but the shape is ",
                    input.shape());
        return reverse_axes(input);
      });
  property(
      "T(self)\n"
      "A view with the dimensions in reverse order.",
      reverse_axes);
  property(
      "mT(self)\n"
      "A view with the last two dimensions exchanged.",
      [](Self self) { return transpose(self); });
  def("expand(self, *size)\n"
      "A view that repeats dimensions of size 1 without copying. A size of -1 keeps the old one.",
      kMethod, expand);
  def("expand_as(self, other)\n"
      "`expand` to the shape of `other`.",
      kMethod, [](Self self, Self other) { return expand(self, other.shape()); });
  def("broadcast_to(input, *size)\n"
      "A view broadcast to the given shape.",
      kBoth, expand);
  def("broadcast_together(tensors)", kInternal, broadcast_together);
  def("narrow(input, dim, start, length)\n"
      "A view of `length` consecutive slices along `dim`.",
      kBoth, narrow);
  def("select(input, dim, index)\n"
      "A view of one slice along `dim`, without that dimension.",
      kBoth, [](Self input, int64_t dim, int64_t index) { return select(input, dim, index); });
  def("diagonal(input, offset=0, dim1=0, dim2=1)\n"
      "A view whose last dimension is a diagonal of `dim1` and `dim2`.",
      kBoth, diagonal);
  def("unfold(self, dimension, size, step)\n"
      "The windows of `size` elements, `step` apart, along a new last dimension.",
      kMethod, unfold);
  def("split(tensor, split_size_or_sections, dim=0)\n"
      "Cuts `dim` into views of one size, the last perhaps shorter, or of the listed sizes.",
      kFunction, split_by);
  def("split(self, split_size, dim=0)\n"
      "`emery.split` of this tensor.",
      kMethod, split_by);
  def("chunk(input, chunks, dim=0)\n"
      "Cuts `dim` into at most `chunks` views of one size, the last perhaps shorter.",
      kBoth, chunk);
  def("unbind(input, dim=0)\n"
      "A view of each slice along `dim`.",
      kBoth, unbind);

  for (const std::string name : {"cat", "concat", "concatenate"})
    def(name +
            "(tensors, dim=0)\n"
            "Joins tensors along a dimension that they have.",
        kFunction, cat);
  def("stack(tensors, dim=0)\n"
      "Joins tensors of one shape along a new dimension.",
      kFunction, stack);
  def_triangle<false>("tril");
  def_triangle<true>("triu");
  def("flip(input, *dims)\n"
      "A copy with the given dimensions reversed.",
      kBoth, flip);
});

}  // namespace
}  // namespace emery
