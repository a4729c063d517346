#include "fastls/inference/infer.hpp"

#include "fastls/inference/classical.hpp"
#include "fastls/solve/tall.hpp"

namespace fastls {
namespace {

/// Nothing refines a covariance, so a Gram's error of eps * cond^2 stays in it. This keeps 10 digits,
/// and 13 where the triangle costs next to nothing.
double max_condition(const Dataset& data) { return data.rows.count < 1000 ? 30 : 500; }

}  // namespace

Options for_inference(Options options, const Dataset& data) {
  options.keep_factorization = true;
  options.max_gram_condition = max_condition(data);
  return options;
}

Uncertainty infer(const Solution& solution, const Dataset& data, const Census& census,
                  const CovarianceRequest&) {
  std::shared_ptr<const FactoredDesign> design = solution.factored;
  if (design == nullptr || (design->factorization.method == Method::cholesky &&
                            design->factorization.basis.extremes.condition() > max_condition(data))) {
    design = solve_tall(data, census, for_inference({}, data), {}).factored;
  }
  // Where `rcond` cut off a real direction, every coefficient is biased by an unknown amount.
  if (solution.rank >= 0 && solution.rank + data.intercept != design->factorization.basis.rank())
    return unknown_uncertainty(design->coordinates.predictors, data.y.cols);
  return classical_uncertainty(design->coordinates, design->factorization, solution);
}

}  // namespace fastls
