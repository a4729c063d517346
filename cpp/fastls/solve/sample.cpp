#include "fastls/solve/sample.hpp"

#include "fastls/solve/refine.hpp"

namespace fastls {

bool sample_rules_out_gram(const Dataset& data, double max_condition) {
  const Index predictors = data.x.cols + data.intercept, count = std::max<Index>(4 * predictors, 32);
  constexpr Index min_entries = 1 << 16;
  if (data.rows.count * predictors < min_entries || data.rows.count < 32 * count || data.drop_missing)
    return false;
  Indices rows(count);
  // Unevenly spaced, so as not to fall in step with a period in the data.
  for (Index i = 0; i < count; ++i) rows[i] = data.rows[data.rows.count / count * i + i * i % 31];
  const Dataset sample{data.x, {}, {0, count, rows.data()}, {}, data.intercept};
  const Census census(sample);
  const Packer packer(sample, census);
  Gram gram = gram_of(packer, 0);
  const Vector squares = gram.column_squares();
  const ColumnSizes sizes = column_sizes(packer.coordinates, squares, gram.lower.data, {});
  // A rare dummy is 0 throughout the sample, which says nothing.
  const Index unseen = std::count(squares.begin(), squares.end(), 0.0);
  Basis basis = gram_basis(std::move(gram), sizes, max_refined(predictors) + unseen);
  if (basis.lower.data == nullptr) return true;
  // Only the triangle tells a dependent column from one that is nearly so.
  if (basis.dependents() > unseen) {
    basis = triangle_basis(packer.coordinates, triangle_of(packer), sizes);
  } else {
    basis.measure(packer.coordinates, sizes);
  }
  return basis.extremes.condition() > 4 * max_condition;
}

}  // namespace fastls
