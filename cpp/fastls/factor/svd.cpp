#include "fastls/factor/svd.hpp"

#include <Eigen/SVD>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

// Past this order, Jacobi's sweeps take longer than divide and conquer.
constexpr int max_jacobi_order = 4;

auto as_eigen(View view) {
  using Stride = Eigen::OuterStride<>;
  return Eigen::Map<Eigen::MatrixXd, Eigen::Unaligned, Stride>(view.data, view.rows, view.cols,
                                                               Stride(view.stride));
}

}  // namespace

Matrix SingularVectors::dots(Index count, View columns) const {
  const Matrix turned = Matrix::copy_of(columns);
  outer.apply_transposed(turned);
  Matrix products = Matrix::zeros(count, columns.cols);
  add_dots_in_parallel(products, inner, turned);
  return products;
}

Matrix SingularVectors::combine(View weights) const {
  Matrix sums = Matrix::zeros(inner.rows, weights.cols);
  parallel_ranges(
      inner.rows, 64, 2.0 * weights.rows * inner.rows * (weights.cols + 8), [&](Index first, Index size) {
        add_product(sums.row_range(first, size), 1, inner.block(first, 0, size, weights.rows), weights);
      });
  outer.apply(sums);
  return sums;
}

Matrix SingularVectors::range(Index first, Index count) const {
  Matrix vectors = Matrix::copy_of(inner.column_range(first, count));
  outer.apply(vectors);
  return vectors;
}

FactoredSvd::FactoredSvd(Matrix matrix, bool with_u) {
  const Index size = matrix.rows;
  if (size > max_jacobi_order || size == 0) {
    *this = FactoredSvd(Bidiagonalised(std::move(matrix)), with_u);
    return;
  }
  using Small = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, max_jacobi_order, max_jacobi_order>;
  constexpr int options =
      int(Eigen::NoQRPreconditioner) | int(Eigen::ComputeFullU) | int(Eigen::ComputeFullV);
  const Eigen::JacobiSVD<Small, options> jacobi(Small(as_eigen(matrix)));
  as_eigen(u.inner = Matrix(size, size)) = jacobi.matrixU();
  as_eigen(v.inner = std::move(matrix)) = jacobi.matrixV();
  values.assign(jacobi.singularValues().data(), jacobi.singularValues().data() + size);
}

FactoredSvd::FactoredSvd(Bidiagonalised reduced, bool with_u) {
  Svd inner = svd(reduced.middle, with_u);
  if (with_u) u = {std::move(reduced.left), std::move(inner.u)};
  v = {std::move(reduced.right), std::move(inner.v)};
  values = std::move(inner.values);
  multiply(values.data(), reduced.scale, length(values));
}

Matrix FactoredSvd::solve_transposed_rows(View rows, Index rank) const {
  const Matrix weights = v.dots(rank, Matrix::transpose_of(rows));
  for (Index t = 0; t < weights.cols; ++t) {
    for (Index i = 0; i < rank; ++i) weights(i, t) = values[i] > 0 ? weights(i, t) / values[i] : 0;
  }
  return Matrix::transpose_of(u.combine(weights));
}

Vector singular_values(const Bidiagonalised& reduced) {
  Vector values = singular_values(reduced.middle);
  multiply(values.data(), reduced.scale, length(values));
  return values;
}

}  // namespace fastls
