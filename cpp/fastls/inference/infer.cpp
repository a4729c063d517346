#include "fastls/inference/infer.hpp"

#include "fastls/inference/classical.hpp"
#include "fastls/inference/sandwich.hpp"
#include "fastls/solve/tall.hpp"

namespace fastls {

Options for_inference(Options options, const Dataset& data) {
  options.keep_factorization = true;
  options.max_gram_condition = max_inference_condition(data);
  return options;
}

Uncertainty infer(const Solution& solution, const Dataset& data, const Census& census,
                  const CovarianceRequest& request) {
  std::shared_ptr<const FactoredDesign> design = solution.factored;
  if (design == nullptr ||
      (design->factorization.method == Method::cholesky &&
       design->factorization.basis.extremes.condition() > max_inference_condition(data))) {
    design = solve_tall(data, census, for_inference({}, data), {}).factored;
  }
  // Where `rcond` cut off a real direction, every coefficient is biased by an unknown amount.
  if (solution.rank >= 0 && solution.rank + data.intercept != design->factorization.basis.rank())
    return unknown_uncertainty(design->coordinates.predictors, data.y.cols);
  if (request.kind != CovarianceRequest::classical)
    return sandwich_uncertainty(*design, solution, data, census, request);
  return classical_uncertainty(design->coordinates, design->factorization, solution);
}

}  // namespace fastls
