#include "ops/linalg.h"

#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {
namespace {

template <TensorVector (*factorise)(const Tensor&, linalg::Vectors)>
TensorVector with_vectors(const Tensor& a, bool vectors, bool complete) {
  using enum linalg::Vectors;
  return factorise(a, !vectors ? kNone : complete ? kComplete : kReduced);
}

const Bindings linalg_bindings([](py::module_&) {
  def("linalg_solve(a, b)", kInternal, linalg::solve);
  def("linalg_inv(a)", kInternal, linalg::invert);
  def("linalg_slogdet(a)", kInternal, linalg::slogdet);
  def("linalg_det(a)", kInternal, linalg::determinant);
  def("linalg_cholesky(a)", kInternal, linalg::cholesky);
  def("linalg_qr(a, vectors=True, complete=False)", kInternal, with_vectors<linalg::qr>);
  def("linalg_eigh(a, vectors=True, complete=False)", kInternal, with_vectors<linalg::eigh>);
  def("linalg_svd(a, vectors=True, complete=False)", kInternal, with_vectors<linalg::svd>);
});

}  // namespace
}  // namespace emery
