#include "ops/linalg.h"

#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {
namespace {

const Bindings linalg_bindings([](py::module_&) {
  def("linalg_solve(a, b)", kInternal, linalg::solve);
  def("linalg_inv(a)", kInternal, linalg::invert);
  def("linalg_slogdet(a)", kInternal, linalg::slogdet);
  def("linalg_det(a)", kInternal, linalg::determinant);
  def("linalg_cholesky(a)", kInternal, linalg::cholesky);
  def("linalg_qr(a, with_q=True, complete=False)", kInternal, linalg::qr);
});

}  // namespace
}  // namespace emery
