#include "fastls/solve/wide_form.hpp"

#include <cmath>

#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/solve/basis.hpp"

namespace fastls {

WideForm::WideForm(const Dataset& data, const Census& census, const RidgePenalty& penalty)
    : data_(data), census_(census), penalty_(penalty) {
  for (Index row = 0; row < data.rows.count; ++row) {
    const double weight = census.weight(data, row);
    if (weight > 0) rows_.push_back(data.rows[row]), roots_.push_back(std::sqrt(weight));
  }
  for (Index j = 0; j < data.x.cols && !penalty.is_uniform(); ++j)
    (penalty.relative_root(j) > 0 ? penalised : free).push_back(j);
}

bool WideForm::needs_survey() const {
  return data_.intercept || length(rows_) < data_.rows.count || !penalty_.is_uniform();
}

double WideForm::unit(Index column) const {
  return penalty_.is_uniform() || penalty_.relative_root(column) == 0 ? 1 : penalty_.relative_root(column);
}

/// (table - mean) * scale on the rows that are present, weighted.
Matrix WideForm::gather(const Table& table, const double* mean, const Vector& scale, Index extra) const {
  const Index n = length(rows_);
  const Rows rows = n == table.rows && data_.rows.list == nullptr ? Rows{0, n} : Rows{0, n, rows_.data()};
  Matrix values(n, table.cols + extra);
  Vector shift(table.cols);
  for (Index j = 0; j < table.cols && data_.intercept; ++j) shift[j] = mean[j] * scale[j];
  parallel_ranges(table.cols, 256, 16.0 * n * table.cols, [&](Index first, Index count) {
    load_block(table.column_range(first, count), rows, values.column_range(first, count), &scale[first],
               &shift[first]);
    for (Index j = first; j < first + count && data_.weighted(); ++j) {
      for (Index i = 0; i < n; ++i) values(i, j) *= roots_[i];
    }
  });
  values.column_range(table.cols, extra).fill(0);
  return values;
}

Matrix WideForm::gather_features(Index extra) const {
  // Only a power of 2 scales before the mean is taken out, so that timestamps lose nothing.
  Vector scales(data_.x.cols, scale_);
  for (const Index j : penalised) scales[j] *= scale_to_one(unit(j));
  Matrix a = gather(data_.x, moments_.mean.data(), scales, extra);
  for (const Index j : penalised) multiply(a.column(j), 1 / (unit(j) * scale_to_one(unit(j))), a.rows);
  return a;
}

void WideForm::pose(bool surveyed) {
  Dataset measured = data_;
  if (!surveyed) measured.x.cols = 0;
  moments_ = column_moments(measured, census_);
  const auto size = [&](Index j) {
    return moments_.deviation[j] + (data_.intercept ? 0 : std::abs(moments_.mean[j]));
  };

  const double root_penalty = std::sqrt(penalty_.l2) * std::sqrt(census_.weight_scale);
  double largest = root_penalty, smallest = infinity;
  for (Index j = 0; j < measured.x.cols; ++j) {
    if (size(j) > 0)
      largest = std::max(largest, size(j) / unit(j)), smallest = std::min(smallest, size(j) / unit(j));
  }
  spans_too_far_ = std::max(smallest, root_penalty) < 1e-100 * largest;
  scale_ = surveyed ? scale_to_one(largest) : 1;
  target_scale_.resize(data_.y.cols);
  for (Index t = 0; t < data_.y.cols; ++t) target_scale_[t] = scale_to_one(size(measured.x.cols + t));

  problem = {data_.x,
             data_.intercept ? moments_.mean.data() : nullptr,
             scale_,
             gather(data_.y, moments_.mean.data() + measured.x.cols, target_scale_),
             penalty_.l2 * scale_ * census_.weight_scale * scale_,
             {}};
  for (Index j = 0; j < data_.x.cols; ++j) {
    problem.precision = std::max(problem.precision, precision_of(data_.x.column(j).dtype));
    if (data_.intercept) problem.offset += census_.total_weight * square(moments_.mean[j] * scale_);
  }
  problem.offset = std::sqrt(problem.offset);
  const Index n = length(rows_);
  if (data_.intercept) {
    problem.centring = roots_;
    multiply(problem.centring.data(), 1 / std::sqrt(squared_norm(roots_.data(), n)), n);
  }
  const bool in_place = !data_.weighted() && n == data_.x.rows && data_.rows.list == nullptr &&
                        data_.x.columns == nullptr && penalty_.is_uniform();
  problem.is_rounded = data_.intercept || data_.weighted() || !penalty_.is_uniform();
  if (in_place) return;
  copy_ = Matrix();
  copy_ = gather_features();
  problem.x = Table::of(copy_), problem.mean = nullptr, problem.scale = 1;
}

void WideForm::measure_columns(double* norms, double* noise) const {
  for (Index j = 0; j < data_.x.cols; ++j) {
    const double factor = std::sqrt(census_.total_weight) * scale_ / unit(j);
    const double whole = std::hypot(moments_.deviation[j], moments_.mean[j]) * factor;
    norms[j] = data_.intercept ? moments_.deviation[j] * factor : whole;
    noise[j] = factorisation_noise * norms[j] + precision_of(data_.x.column(j).dtype) * whole;
  }
}

Solution WideForm::restore(Solution solution) const {
  if (solution.status != Status::ok) return solution;
  const Index p = data_.x.cols, targets = data_.y.cols;
  solution.intercept.assign(targets, 0.0), solution.total_norm.resize(targets);
  for (Index t = 0; t < targets; ++t) {
    double* coef = solution.coef.column(t);
    const int exponent = std::ilogb(scale_) - std::ilogb(target_scale_[t]);
    // In two steps, since the ratio of the scales may overflow where the coefficients do not.
    const double half = std::ldexp(1.0, exponent / 2), rest = std::ldexp(1.0, exponent - exponent / 2);
    for (Index j = 0; j < p; ++j) coef[j] = (coef[j] + 0.0) * half * rest;
    for (const Index j : penalised) coef[j] /= unit(j);
    if (data_.intercept) solution.intercept[t] = moments_.mean[p + t] - dot(moments_.mean.data(), coef, p);
    solution.residual_norm[t] /= target_scale_[t];
    solution.total_norm[t] = std::sqrt(squared_norm(problem.y.column(t), problem.y.rows)) / target_scale_[t];
  }
  multiply(solution.singular_values.data(), 1 / scale_, length(solution.singular_values));
  if (penalty_) solution.rank = -1;
  return solution;
}

}  // namespace fastls
