#include "fastls/many/predict_members.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/reduce/predict.hpp"

namespace fastls {

bool predict_each_row(const Table& x, Rows rows, Rows fits, Coefficients coefficients, double* out) {
  const Index targets = coefficients.targets, features = x.cols;
  const Matrix tile(std::min<Index>(rows.count, features > 32 ? 32 : 128), features);
  double poison = 0;
  for (Index first = 0; first < rows.count; first += tile.rows) {
    const Rows part = rows.range(first, std::min(tile.rows, rows.count - first));
    load_block(x, part, tile);
    for (Index i = 0; i < part.count; ++i) {
      const Index fit = fits[first + i];
      for (Index t = 0; t < targets; ++t) {
        const double* coef = coefficients.coef + fit * features * targets + t;
        double sum = coefficients.intercept != nullptr ? coefficients.intercept[fit * targets + t] : 0;
        for (Index j = 0; j < features; ++j) sum += tile(i, j) * coef[j * targets];
        out[part[i] * targets + t] = sum;
        poison += sum * 0;
      }
    }
  }
  return poison == 0;
}

void predict_members(const Members& members, const Index* fits, const Index* codes, Index code_step,
                     Coefficients coefficients, double* out) {
  const Index rows = members.data.rows.count, features = members.data.x.cols, targets = coefficients.targets;
  const double each = 1e3 + 16.0 * rows * (features + 1) * targets;
  const Index step = Index(min_parallel_flops / each) + 1;
  parallel_ranges(members.count(), step, each * members.count(), [&](Index first, Index count) {
    const Matrix coef(features, targets);
    for (Index member = first; member < first + count; ++member) {
      const Dataset data = members[member];
      double* const result = out + member * rows * targets;
      if (codes == nullptr) {
        const double* source = coefficients.coef + fits[member] * features * targets;
        transpose_into(coef, {const_cast<double*>(source), targets, features, targets});
        predict(data.x, data.rows, coef, coefficients.intercept + fits[member] * targets, data.drop_missing,
                result);
        continue;
      }
      constexpr Index rows_per_task = 2048;
      parallel_ranges(rows, rows_per_task, each, [&](Index start, Index size) {
        Index row_fits[rows_per_task];
        for (Index i = 0; i < size; ++i) row_fits[i] = fits[member] + codes[start + i] * code_step;
        if (!predict_each_row(data.x, {start, size}, {0, size, row_fits}, coefficients, result))
          find_missing({data.x, {}, {start, size}, {}, false, data.drop_missing});
      });
    }
  });
}

}  // namespace fastls
