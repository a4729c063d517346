#include "fastls/solve/solve.hpp"

#include "fastls/inference/infer.hpp"
#include "fastls/iterative/dense_design.hpp"
#include "fastls/iterative/descent.hpp"
#include "fastls/iterative/penalised.hpp"
#include "fastls/solve/direct.hpp"

namespace fastls {
namespace {

Solution solve_present(const Dataset& data, const Census& census, const Options& options) {
  if (options.method == Method::gd) return solve_by_descent(data, census, options);
  if (options.is_iterative()) return solve_penalised(*design_for_one_fit(data, census, options), options);
  Solution solution = solve_direct(data, census, options.cov ? for_inference(options, data) : options);
  solution.nobs = census.present;
  if (solution.status == Status::ok) score(solution, data, census);
  return solution;
}

}  // namespace

Solution solve(const Dataset& data, const Options& options) {
  const Census census(data);
  if (census.present == 0) return Solution::failed(Status::no_rows);
  Solution solution = solve_present(data, census, options);
  if (options.cov && solution.has_answer()) solution.uncertainty = infer(solution, data, census, options.cov);
  return solution;
}

}  // namespace fastls
