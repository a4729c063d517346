#include "fastls/solve/solve.hpp"

#include "fastls/inference/infer.hpp"
#include "fastls/solve/direct.hpp"

namespace fastls {

Solution solve(const Dataset& data, const Options& options) {
  const Census census(data);
  if (census.present == 0) return Solution::failed(Status::no_rows);
  Solution solution = solve_direct(data, census, options.cov ? for_inference(options, data) : options);
  solution.nobs = census.present;
  if (solution.status == Status::ok) score(solution, data, census);
  if (options.cov && solution.has_answer()) solution.uncertainty = infer(solution, data, census, options.cov);
  return solution;
}

}  // namespace fastls
