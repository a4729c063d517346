#include "fastls/iterative/held_columns.hpp"

#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/matrix_vector.hpp"

namespace fastls {

void HeldColumns::update(const Indices& replaced) {
  const Index size = length(columns_), rows = design_.rows;
  const auto limit = Index(std::max(design_.entries / 4, negligible_entries) / double(rows));
  if (size > limit || design_.sweeps) {
    storage_ = {}, held_ = 0;
    return;
  }
  if (!replaced.empty() && held_ > 0) {
    Indices set;
    for (const Index place : replaced) set.push_back(columns_[place]);
    const Matrix loaded(rows, length(set));
    design_.load(subset_of(set), 0, loaded);
    for (Index j = 0; j < loaded.cols; ++j) std::copy_n(loaded.column(j), rows, storage_.column(replaced[j]));
  }
  if (size > storage_.cols) {
    Matrix larger(rows, std::min({size + size / 2, limit, design_.features}));
    larger.column_range(0, held_).assign(storage_.column_range(0, held_));
    storage_ = std::move(larger);
  }
  parallel_ranges(size - held_, 128, 16.0 * rows * (size - held_), [&](Index first, Index count) {
    design_.load(subset_of(columns_).range(held_ + first, count), 0,
                 storage_.column_range(held_ + first, count));
  });
  held_ = size;
}

Vector HeldColumns::combination(Sparse coefficients) const {
  Vector result(design_.rows);
  if (is_packed()) {
    multiply(coefficients.values.data(), -1, length(coefficients.values));
    subtract_columns(result.data(), storage_.column_range(0, held_), coefficients);
  } else if (!coefficients.support.empty()) {
    for (Index& place : coefficients.support) place = columns_[place];
    design_.add_combinations(subset_of(coefficients.support), as_column(coefficients.values),
                             as_column(result));
  }
  return result;
}

Vector HeldColumns::correlations(const Vector& vector) const {
  Vector result(columns_.size());
  const View in = as_column(const_cast<Vector&>(vector)), out = as_column(result);
  if (!is_packed()) return design_.correlate(subset_of(columns_), in, out), result;
  add_column_dots(out.data, storage_.column_range(0, held_), in.data);
  return result;
}

Approximation HeldColumns::solve_outer(const Vector& weights, Vector vector, double reduction,
                                       Index max_steps) const {
  const Index rows = design_.rows;
  if (!design_.sweeps) {
    const auto times = [&](const Vector& direction) { return outer_times(weights, direction); };
    return conjugate_gradients(times, Vector(rows, 1.0), std::move(vector), reduction, max_steps);
  }
  Sparse used;
  for (Index i = 0; i < length(columns_); ++i) used.add(columns_[i], weights[i]);
  const Subset set = subset_of(used.support);
  if (set.count == 0) return {std::move(vector)};
  // Sparse rows differ in size. But scaling them would spread the eigenvalues of 1 that few columns leave.
  Vector scales(rows, 1.0), inner(set.count);
  if (set.count > rows) design_.add_row_squares(set, used.values.data(), scales.data());
  for (double& scale : scales) scale = 1 / std::sqrt(scale);
  const auto scaled = [&](Vector values) {
    for (Index i = 0; i < rows; ++i) values[i] *= scales[i];
    return values;
  };
  const auto times = [&](const Vector& direction) {
    Vector image = scaled(direction);
    design_.correlate(set, as_column(image), as_column(inner));
    for (Index j = 0; j < set.count; ++j) inner[j] *= used.values[j];
    design_.add_combinations(set, as_column(inner), as_column(image));
    return scaled(std::move(image));
  };
  Approximation found =
      conjugate_gradients(times, Vector(rows), scaled(std::move(vector)), reduction, max_steps);
  return {scaled(std::move(found.x)), found.steps};
}

Vector HeldColumns::outer_times(const Vector& weights, const Vector& vector) const {
  const Index rows = design_.rows, parts = std::clamp<Index>(held_ / 128, 4, 16) * 2;
  const Matrix sums = Matrix::zeros(rows, parts);
  parallel_for(parts, 8.0 * rows * held_, [&](Index part) {
    for (Index j = held_ * part / parts; j < held_ * (part + 1) / parts; ++j) {
      const double* column = storage_.column(j);
      if (weights[j] > 0)
        add_multiple(sums.column(part), weights[j] * dot(column, vector.data(), rows), column, rows);
    }
  });
  Vector result(rows);
  for (Index part = 0; part < parts; ++part) add_multiple(result.data(), 1, sums.column(part), rows);
  return result;
}

}  // namespace fastls
