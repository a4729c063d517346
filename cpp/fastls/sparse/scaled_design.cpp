#include "fastls/sparse/scaled_design.hpp"

namespace fastls {

Matrix ScaledDesign::times(View z, View targets) const {
  Matrix result(problem.rows(), z.cols);
  for_each_bundle(z.cols, [&](auto width, Index first, Index count) {
    using Entry = Bundle<width>;
    Array<Entry> w(z.rows);
    Entry start = Entry::Zero();
    for (Index j = 0; j < z.rows; ++j) {
      w[j] = bundle_of<width>(z.column_range(first, count), j) * columns[j];
      start -= w[j] * means()[j];
    }
    LineRuns(problem.x).for_each([&](Index, Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const Entry value = line_product(problem.x.line(i), w.data(), start) * (rows.empty() ? 1 : rows[i]);
        for (Index t = 0; t < std::min<Index>(count, width); ++t)
          result(i, first + t) = value[t] - (targets.cols > 0 ? targets(i, first + t) : 0);
      }
    });
  });
  return result;
}

Misfit measure_misfit(const ScaledDesign& design, View w, View targets) {
  const WorkingProblem& problem = design.problem;
  Misfit misfit;
  for_each_bundle(w.cols, [&](auto width, Index first, Index count) {
    using Entry = Bundle<width>;
    Array<Entry> coefficients(w.rows), residuals(targets.rows);
    Entry offset = Entry::Zero(), worst = offset;
    for (Index j = 0; j < w.rows; ++j) {
      coefficients[j] = bundle_of<width>(w.column_range(first, count), j);
      offset += coefficients[j] * design.means()[j];
    }
    for (Index i = 0; i < targets.rows; ++i)
      residuals[i] = bundle_of<width>(targets.column_range(first, count), i);
    FusedPass<width> pass(design);
    const Entry squares = pass.run(coefficients.data(), offset, Entry::Constant(-1), residuals.data());
    const Entry* gradient = pass.products(0, w.rows);
    for (Index j = 0; j < w.rows; ++j) {
      const Index column = problem.feature_column(j);
      if (problem.norm[column] == 0) continue;
      const double penalty = problem.penalty.empty() ? 0 : problem.penalty[column];
      worst = worst.max((gradient[j] + penalty * coefficients[j]).abs() / problem.norm[column]);
    }
    for (Index t = 0; t < std::min<Index>(count, width); ++t) {
      const double norm = problem.norm[problem.target_column(first + t)];
      misfit.squares.push_back(squares[t]);
      // NaN in a coefficient may lose the comparisons above, but not this sum.
      misfit.optimality.push_back((norm > 0 ? worst[t] / norm : 0) + 0 * squares[t]);
    }
  });
  return misfit;
}

}  // namespace fastls
