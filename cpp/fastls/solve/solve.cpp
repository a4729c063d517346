#include "fastls/solve/solve.hpp"

#include "fastls/solve/direct.hpp"

namespace fastls {

Solution solve(const Dataset& data, const Options& options) {
  const Census census(data);
  if (census.present == 0) return Solution::failed(Status::no_rows);
  Solution solution = solve_direct(data, census, options);
  solution.nobs = census.present;
  if (solution.status == Status::ok) score(solution, data, census);
  return solution;
}

}  // namespace fastls
