#include "fastls/inference/classical.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"

namespace fastls {
namespace {

// A new row obeys a relation among the columns if it does so to this share of a typical row's terms,
// which allows for float32.
constexpr double relation_tolerance = 1e-6;

/// F with F F' = (A'A)^-1, for the independent predictors A in exact form. Other rows are zero.
void invert_triangle(View root, const Coordinates& coordinates, const Basis& basis) {
  const Index rank = basis.rank();
  const Matrix inverse = Matrix::zeros(rank, rank);
  for (Index j = 0; j < rank; ++j) inverse(j, j) = 1;
  solve_lower_transposed_rows(basis.triangle(), inverse);
  for (Index j = 1; j < rank && coordinates.intercept; ++j)
    add_multiple(inverse.data, -coordinates.shift[basis.order[j]], inverse.column(j), rank);
  for (Index j = 0; j < rank; ++j) {
    for (Index i = 0; i < rank; ++i) root(basis.order[j], i) = inverse(i, j);
  }
}

/// A null vector for each dependent predictor, in exact form. An entry is left at zero if the columns'
/// rounding could account for it: that moves entry j by at most its norm times sensitivity[j].
void find_null_space(View null_space, const Coordinates& coordinates, const Factorization& factorization,
                     Index rows) {
  const Basis& basis = factorization.basis;
  const Matrix root = Matrix::zeros(coordinates.predictors, basis.rank());
  invert_triangle(root, coordinates, basis);
  const Vector sensitivity = row_norms(root);
  const Matrix relations = basis.coefficients(coordinates, basis.rank(), basis.dependents());
  const double gram_error =
      factorization.method == Method::cholesky ? 8 * epsilon * working_condition(factorization) : 0;
  const auto noise_of = [&](Index column) {
    return factorization.sizes[column].noise + gram_error * factorization.sizes[column].norm;
  };
  for (Index d = 0; d < relations.rows; ++d) {
    const Index dependent = basis.order[basis.rank() + d];
    double squares = square(noise_of(dependent));
    double terms = factorization.sizes[dependent].bound;
    for (Index j = 0; j < basis.rank(); ++j) {
      squares += square(relations(d, j) * noise_of(basis.order[j]));
      terms += std::abs(relations(d, j)) * factorization.sizes[basis.order[j]].bound;
    }
    const double tolerance = terms > 0 ? relation_tolerance * terms / std::sqrt(double(rows)) : 1e-100;
    null_space(dependent, d) = 1 / tolerance;
    for (Index j = 0; j < basis.rank(); ++j) {
      if (std::abs(relations(d, j)) > std::sqrt(squares) * sensitivity[basis.order[j]])
        null_space(basis.order[j], d) = -relations(d, j) / tolerance;
    }
  }
}

}  // namespace

Vector row_norms(View matrix) {
  Vector largest(matrix.rows, std::numeric_limits<double>::min()), norms(matrix.rows);
  for (Index j = 0; j < matrix.cols; ++j) {
    for (Index i = 0; i < matrix.rows; ++i) largest[i] = std::max(largest[i], std::abs(matrix(i, j)));
  }
  for (Index j = 0; j < matrix.cols; ++j) {
    for (Index i = 0; i < matrix.rows; ++i) norms[i] += square(matrix(i, j) / largest[i]);
  }
  for (Index i = 0; i < matrix.rows; ++i) norms[i] = std::sqrt(norms[i]) * largest[i];
  return norms;
}

double working_condition(const Factorization& factorization) {
  const Basis& basis = factorization.basis;
  double offset = 1;
  for (Index i = 0; i < basis.rank(); ++i) {
    const ColumnSize& size = factorization.sizes[basis.order[i]];
    offset = std::max(offset, size.norm / size.centred);
  }
  return offset * basis.extremes.condition();
}

Uncertainty unknown_uncertainty(Index parameters, Index targets) {
  Uncertainty result{Matrix(parameters + Uncertainty::extras, targets), Matrix(parameters * parameters, 1)};
  result.errors.fill(not_a_number), result.roots.fill(not_a_number);
  return result;
}

Uncertainty classical_uncertainty(const Coordinates& coordinates, const Factorization& factorization,
                                  const Solution& solution) {
  const Index size = coordinates.predictors, rank = factorization.basis.rank();
  Uncertainty result{Matrix(size + Uncertainty::extras, length(solution.residual_norm)),
                     Matrix::zeros(size * size, 1)};
  const View root = result.root(0), null_space = root.column_range(rank, size - rank);
  invert_triangle(root, coordinates, factorization.basis);
  Vector norms = row_norms(root.column_range(0, rank));
  if (rank < size)
    find_null_space(null_space, coordinates, factorization.levelled ? *factorization.levelled : factorization,
                    solution.nobs);

  const double weight_root = std::sqrt(coordinates.weight_scale);
  for (Index i = 0; i < size; ++i) {
    const double unit = coordinates.scale[i] * weight_root;
    norms[i] *= unit;
    for (Index j = 0; j < rank; ++j) root(i, j) *= unit;
    for (Index d = 0; d < null_space.cols; ++d) {
      if (null_space(i, d) != 0) norms[i] = not_a_number;
      null_space(i, d) *= coordinates.scale[i];
    }
  }
  const double freedom = double(solution.nobs - rank);
  for (Index t = 0; t < result.errors.cols; ++t) {
    const double sigma =
        freedom > 0 ? solution.residual_norm[t] / std::sqrt(freedom) / weight_root : not_a_number;
    double* errors = result.errors.column(t);
    for (Index i = 0; i < size; ++i) errors[i] = sigma * norms[i];
    errors[size + Uncertainty::sigma] = sigma;
    errors[size + Uncertainty::degrees_of_freedom] = freedom;
    errors[size + Uncertainty::rank] = double(rank);
  }
  return result;
}

}  // namespace fastls
