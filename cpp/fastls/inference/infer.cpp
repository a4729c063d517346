#include "fastls/inference/infer.hpp"

#include <cmath>
#include <numeric>

#include "fastls/core/products.hpp"
#include "fastls/inference/classical.hpp"
#include "fastls/inference/sandwich.hpp"
#include "fastls/reduce/residuals.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/solve/tall.hpp"

namespace fastls {
namespace {

using Design = std::shared_ptr<const FactoredDesign>;

// Polishing takes 16 n p^2 flops. It is for small data, where a triangle leaves fewer than 13 digits.
constexpr double max_polished_products = 1e6, min_polished_condition = 300;

Packer packer_for(const FactoredDesign& design, const Dataset& data, const Census& census) {
  Packer packer(data, census);
  packer.coordinates = design.coordinates;
  return packer;
}

Design accurate_design(Design design, const Dataset& data, const Census& census) {
  if (design == nullptr ||
      (design->factorization.method == Method::cholesky &&
       design->factorization.basis.extremes.condition() > max_inference_condition(data))) {
    design = solve_tall(data, census, for_inference({}, data), {}).factored;
  }
  const Factorization& weighted = design->factorization;
  if (!needs_grading(census, weighted)) return design;
  FactoredDesign graded{design->coordinates, {}};
  solve_graded(packer_for(*design, data, census), weighted, &graded.factorization);
  return graded.factorization.sizes.empty() ? design : std::make_shared<FactoredDesign>(std::move(graded));
}

/// A variance is sigma^2 over what the other predictors leave of that one's squares. The root gives
/// those regressions, and their residuals, in doubled precision, square its error.
void polish(const Uncertainty& classical, const Packer& packer, const ColumnSizes& sizes) {
  const Coordinates& coordinates = packer.coordinates;
  const Index size = coordinates.predictors;
  const Matrix root = Matrix::copy_of(classical.root(0)), regressions = Matrix::zeros(size, size);
  const double weight_root = std::sqrt(coordinates.weight_scale);
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < size; ++i) root(i, j) /= coordinates.scale[i] * weight_root;
  }
  add_product(regressions, 1, root, transposed(root));
  Vector bounds;
  for (const ColumnSize& column : sizes) bounds.push_back(column.bound);
  Indices columns(size);
  std::iota(columns.begin(), columns.end(), 0);
  for (Index j = 0; j < size; ++j) {
    const double pivot = std::exchange(regressions(j, j), 0);
    for (Index i = 0; i < size; ++i) regressions(i, j) /= -pivot;
  }
  const Vector squares = exact_residuals(packer, regressions, columns.data(), bounds.data()).squares;
  for (Index t = 0; t < classical.errors.cols; ++t) {
    double* errors = classical.errors.column(t);
    for (Index j = 0; j < size; ++j)
      errors[j] =
          errors[size + Uncertainty::sigma] * (coordinates.scale[j] * weight_root / std::sqrt(squares[j]));
  }
}

}  // namespace

Options for_inference(Options options, const Dataset& data) {
  options.keep_factorization = true;
  options.max_gram_condition = max_inference_condition(data);
  return options;
}

Uncertainty infer(const Solution& solution, const Dataset& data, const Census& census,
                  const CovarianceRequest& request) {
  const Design design = accurate_design(solution.factored, data, census);
  const Factorization& factorization = design->factorization;
  const Index size = design->coordinates.predictors, rank = factorization.basis.rank();
  // Where `rcond` cut off a real direction, every coefficient is biased by an unknown amount.
  if (solution.rank >= 0 && solution.rank + data.intercept != rank)
    return unknown_uncertainty(size, data.y.cols);
  if (request.is_sandwich()) return sandwich_uncertainty(*design, solution, data, census, request);
  Uncertainty classical = classical_uncertainty(design->coordinates, factorization, solution);
  if (rank == size && data.rows.count * square(size) <= max_polished_products &&
      census.weight_spread <= stiff_weight_spread &&
      working_condition(factorization) > min_polished_condition) {
    polish(classical, packer_for(*design, data, census), factorization.sizes);
  }
  return classical;
}

}  // namespace fastls
