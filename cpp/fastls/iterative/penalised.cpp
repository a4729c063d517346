#include "fastls/iterative/penalised.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/iterative/working_set.hpp"

namespace fastls {

Solution solve_penalised(const Design& design, const Options& options) {
  Array<Point> points(design.targets);
  Array<Vector> histories(options.keep_history ? design.targets : 0);
  // Without a Gram, the threads have enough to share within each fit.
  const double flops = design.has_gram() ? design.targets * (1e4 + 100 * square(design.features)) : 0;
  parallel_for(design.targets, flops, [&](Index t) {
    const Objective objective(design, options, t);
    points[t] =
        std::move(follow_path(objective, {{options.l1, options.l2}}, objective.from_user(options.init_of(t)),
                              options.keep_history ? &histories[t] : nullptr, {})[0]);
  });
  Solution solution = to_solution(design, points, histories);
  solution.method = options.method == Method::admm ? Method::admm : Method::active_set;
  return solution;
}

}  // namespace fastls
