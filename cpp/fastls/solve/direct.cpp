#include "fastls/solve/direct.hpp"

#include "fastls/reduce/moments.hpp"
#include "fastls/solve/tall.hpp"
#include "fastls/solve/wide.hpp"

namespace fastls {

Solution solve_direct(const Dataset& data, const Census& census, const Options& options) {
  if (options.l2 == 0) return solve_direct(data, census, options, {});
  const Vector deviations = options.standardize ? column_moments(data, census).deviation : Vector();
  return solve_direct(
      data, census, options,
      {options.l2, options.penalty_factor, options.standardize ? deviations.data() : nullptr});
}

Solution solve_direct(const Dataset& data, const Census& census, const Options& options,
                      const RidgePenalty& penalty) {
  const bool wide = data.rows.count < data.x.cols + data.intercept;
  return wide ? solve_wide(data, census, options, penalty) : solve_tall(data, census, options, penalty);
}

}  // namespace fastls
