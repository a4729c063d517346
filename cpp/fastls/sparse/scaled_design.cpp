#include "fastls/sparse/scaled_design.hpp"

#include <cmath>

#include "fastls/sparse/ranges.hpp"

namespace fastls {
namespace {

template <class Body>
void for_each_bundle(Index total, const Body& body) {
  for (Index first = 0; first < total; first += max_bundle) body(first, std::min(max_bundle, total - first));
}

}  // namespace

Matrix ScaledDesign::times(View z, View targets) const {
  Matrix result(problem.rows(), z.cols);
  for_each_bundle(z.cols, [&](Index first, Index count) {
    FusedPass products = pass(count, targets.cols > 0 ? targets.column_range(first, count) : View{});
    products.w().assign(z.column_range(first, count));
    unscale(products.w());
    products.run(for_all_vectors(-1));
    products.get_u(result.column_range(first, count));
  });
  return result;
}

void ScaledDesign::unscale(View z) const {
  for (Index t = 0; t < z.cols; ++t) {
    for_each_index(z.rows, 0.2, [&](Index j) { z(j, t) *= columns[j]; });
  }
}

Misfit measure_misfit(const ScaledDesign& design, View w, View targets) {
  const WorkingProblem& problem = design.problem;
  Misfit misfit;
  for_each_bundle(w.cols, [&](Index first, Index count) {
    FusedPass pass = design.pass(count, targets.column_range(first, count));
    pass.w().assign(w.column_range(first, count));
    const PerVector squares = pass.run(for_all_vectors(-1));
    const Matrix gradient(w.rows, count);
    pass.get_products(gradient);
    for (Index t = 0; t < count; ++t) {
      const auto violation = [&](Index j) {
        const Index column = problem.feature_column(j);
        const double penalty = problem.penalty.empty() ? 0 : problem.penalty[column],
                     norm = problem.norm[column];
        return norm > 0 ? std::abs(gradient(j, t) + penalty * w(j, first + t)) / norm : 0;
      };
      const double worst = fold_indices(w.rows, 2, 0.0, violation, larger_of);
      const double norm = problem.norm[problem.target_column(first + t)];
      misfit.squares.push_back(squares[t]);
      // NaN in a coefficient loses the comparisons above, but shows in the squares.
      misfit.optimality.push_back((norm > 0 ? worst / norm : 0) + 0 * squares[t]);
    }
  });
  return misfit;
}

}  // namespace fastls
