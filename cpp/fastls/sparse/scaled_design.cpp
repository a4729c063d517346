#include "fastls/sparse/scaled_design.hpp"

#include <cmath>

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
    for (Index j = 0; j < z.rows; ++j) z(j, t) *= columns[j];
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
    pass.get_products(0, gradient);
    for (Index t = 0; t < count; ++t) {
      double worst = 0;
      for (Index j = 0; j < w.rows; ++j) {
        const Index column = problem.feature_column(j);
        const double penalty = problem.penalty.empty() ? 0 : problem.penalty[column],
                     norm = problem.norm[column];
        if (norm > 0) worst = std::max(worst, std::abs(gradient(j, t) + penalty * w(j, first + t)) / norm);
      }
      const double norm = problem.norm[problem.target_column(first + t)];
      misfit.squares.push_back(squares[t]);
      // NaN in a coefficient loses the comparisons above, but shows in the squares.
      misfit.optimality.push_back((norm > 0 ? worst / norm : 0) + 0 * squares[t]);
    }
  });
  return misfit;
}

}  // namespace fastls
