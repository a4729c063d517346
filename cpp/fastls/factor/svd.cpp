#include "fastls/factor/svd.hpp"

#include <Eigen/SVD>

namespace fastls {
namespace {

// Jacobi's sweeps take several times as long as LAPACK's divide and conquer past this order.
constexpr Index max_jacobi_order = 32;

Svd (*large_svd)(View) = nullptr;

auto as_eigen(View view) {
  using Stride = Eigen::OuterStride<>;
  return Eigen::Map<Eigen::MatrixXd, Eigen::Unaligned, Stride>(view.data, view.rows, view.cols,
                                                               Stride(view.stride));
}

}  // namespace

void set_large_svd(Svd (*decompose)(View)) { large_svd = decompose; }

Svd svd(View matrix) {
  const Index size = matrix.rows;
  if (size > max_jacobi_order) return large_svd(matrix);
  Svd result{Matrix(size, size), Vector(size), Matrix(size, size)};
  if (size == 0) return result;
  constexpr int options =
      int(Eigen::NoQRPreconditioner) | int(Eigen::ComputeFullU) | int(Eigen::ComputeFullV);
  const Eigen::JacobiSVD<Eigen::MatrixXd, options> jacobi(Eigen::MatrixXd(as_eigen(matrix)));
  as_eigen(result.u) = jacobi.matrixU();
  as_eigen(result.v) = jacobi.matrixV();
  std::copy_n(jacobi.singularValues().data(), size, result.values.data());
  return result;
}

}  // namespace fastls
