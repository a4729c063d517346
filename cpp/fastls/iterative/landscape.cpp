#include "fastls/iterative/landscape.hpp"

#include "fastls/core/interrupt.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {

Landscape::Landscape(const Design& of, const Options& options)
    : design(of),
      leans(size()),
      ridges(size()),
      target_leans(of.targets),
      rates_(size()),
      leaning_(of.intercept && options.descent.step) {
  const double root_weight = std::sqrt(design.total_weight);
  objectives_.reserve(design.targets);
  for (Index t = 0; t < design.targets; ++t) {
    Objective& objective = objectives_.emplace_back(design, options, t);
    if (leaning_) target_leans[t] = design.mean[design.features + t] * root_weight / objective.unit;
  }
  for (Index j = 0; j < design.features && design.targets > 0; ++j) {
    const Penalty penalty = objectives_[0].penalty(j, objectives_[0].level({0, options.l2}));
    if (design.norm[j] == 0 || penalty.lower == penalty.upper) continue;
    ridges[j] = penalty.ridge;
    rates_[j] = options.descent.step ? 2 * square(design.norm[j] / root_weight) : 1 / (1 + penalty.ridge);
    if (leaning_) leans[j] = design.mean[j] * root_weight / design.norm[j];
  }
  if (leaning_) rates_.back() = 2, leans.back() = 1;
  if (!design.intercept && !options.descent.step) set_axis();
  for (const double rate : rates_) roots_.push_back(std::sqrt(rate));
}

/// The Hessian is taken to be its centred diagonal plus the outer product of the means.
void Landscape::set_axis() {
  // Less than this of a column is lost in the rounding of its mean.
  constexpr double least_variance = 1e-12;
  const double root_weight = std::sqrt(design.total_weight);
  axis_.resize(size());
  for (Index j = 0; j < design.features; ++j) {
    if (rates_[j] == 0) continue;
    rates_[j] = 1 / (std::max(square(design.deviation[j] * root_weight / design.norm[j]), least_variance) +
                     ridges[j]);
    axis_[j] = design.mean[j] * root_weight / design.norm[j] * std::sqrt(rates_[j]);
  }
  const double squares = squared_norm(axis_.data(), size());
  shortening_ = 1 - 1 / std::sqrt(1 + squares);
  if (squares > 0) multiply(axis_.data(), 1 / std::sqrt(squares), size());
}

void Landscape::shorten_along_axis(double* vector) const {
  add_multiple(vector, -shortening_ * dot(axis_.data(), vector, length(axis_)), axis_.data(), length(axis_));
}

void Landscape::half_precondition(double* vector) const {
  for (Index j = 0; j < size(); ++j) vector[j] *= roots_[j];
  shorten_along_axis(vector);
}

void Landscape::half_precondition_transposed(double* vector) const {
  shorten_along_axis(vector);
  for (Index j = 0; j < size(); ++j) vector[j] *= roots_[j];
}

void Landscape::half_precondition_columns(View columns) const {
  const Matrix along = Matrix::zeros(columns.cols, 1), factors = Matrix::zeros(columns.rows, 3);
  double *roots = factors.column(0), *axis = factors.column(1), *both = factors.column(2);
  std::copy(roots_.begin(), roots_.end(), roots), std::copy(axis_.begin(), axis_.end(), axis);
  for (Index j = 0; j < length(axis_); ++j) both[j] = shortening_ * axis[j] * roots[j];
  if (!axis_.empty()) add_dots(along, columns, factors.column_range(2, 1));
  for (Index i = 0; i < columns.cols; ++i) {
    const Lanes share = Lanes::all(along.data[i]);
    double* column = columns.column(i);
    for (Index j = 0; j < columns.rows; j += Lanes::width)
      subtract_product(share, Lanes::load(axis + j), Lanes::load(column + j) * Lanes::load(roots + j))
          .store(column + j);
  }
}

Matrix Landscape::start() const {
  Matrix position = Matrix::zeros(size(), design.targets);
  for (Index t = 0; t < design.targets; ++t) {
    const double* init = objectives_[t].options.init_of(t);
    if (init == nullptr) continue;
    const Sparse u = objectives_[t].from_user(init);
    for (Index i = 0; i < length(u.support); ++i) position(u.support[i], t) = u.values[i];
    position(design.features, t) = level(position.column(t), t);
  }
  return position;
}

double Landscape::level(const double* position, Index target) const {
  return leaning_ ? target_leans[target] - dot(leans.data(), position, size()) : 0;
}

void Landscape::subtract_gram_times(View vectors, View out) const {
  const Index features = design.features;
  if (!design.has_gram()) {
    Matrix fitted = Matrix::zeros(design.rows, vectors.cols), back(features, vectors.cols);
    design.add_combinations(design.all(), vectors.row_range(0, features), fitted);
    design.correlate(design.all(), fitted, back);
    for (Index t = 0; t < out.cols; ++t) add_multiple(out.column(t), -1, back.column(t), features);
  } else if (features <= line_doubles) {
    // Vector loads would wait for the scalar stores before them, which is most of so small a step.
    for (Index t = 0; t < out.cols; ++t) {
      for (Index j = 0; j < features; ++j) {
        double total = out(j, t);
        for (Index i = 0; i < features; ++i) total -= design.gram(i, j) * vectors(i, t);
        out(j, t) = total;
      }
    }
  } else {
    parallel_ranges(features, 96, 2 * square(features) * (out.cols + 2), [&](Index first, Index count) {
      const View target = out.row_range(first, count);
      const Matrix found = Matrix::zeros(count, out.cols);
      add_dots(found, design.gram.column_range(first, count), vectors.row_range(0, features));
      for (Index t = 0; t < out.cols; ++t) add_multiple(target.column(t), -1, found.column(t), count);
    });
  }
}

void Landscape::survey(View position, View downhill, double* losses, double* optimality) const {
  const Index features = design.features;
  for (Index t = 0; t < design.targets; ++t) {
    for (Index j = 0; j < features; ++j)
      downhill(j, t) = design.correlations(j, t) - ridges[j] * position(j, t);
  }
  subtract_gram_times(position, downhill);
  assess(position, downhill, losses, optimality);
}

void Landscape::assess(View position, View downhill, double* losses, double* optimality) const {
  const Index features = design.features;
  for (Index t = 0; t < design.targets; ++t) {
    const double *u = position.column(t), *linear = design.correlations.column(t), offset = level(u, t);
    double *slopes = downhill.column(t), explained = 0, worst = std::abs(offset);
    for (Index j = 0; j < features; ++j) {
      explained += u[j] * (linear[j] + slopes[j]);
      worst = std::max(worst, rates_[j] > 0 ? std::abs(slopes[j]) : 0);
      slopes[j] += leans[j] * offset;
    }
    slopes[features] = offset;
    losses[t] = std::max(objectives_[t].target_squares() - explained, 0.0) + square(offset);
    optimality[t] = worst;
  }
}

void Landscape::slope_changes(View moves, View out) const {
  for (Index t = 0; t < design.targets; ++t) {
    for (Index j = 0; j < size(); ++j) out(j, t) = -ridges[j] * moves(j, t);
  }
  subtract_gram_times(moves, out);
}

double Landscape::curvature_bound() const {
  double trace = rates_.back();
  for (Index j = 0; j < design.features; ++j) trace += rates_[j] * (1 + ridges[j] + square(leans[j]));
  return trace;
}

double Landscape::steepest_curvature() const {
  const double bound = curvature_bound();
  if (!(bound > 0 && bound < infinity)) return bound;
  Vector vector(size()), scaled(size());
  for (Index j = 0; j < size(); ++j) {
    // No design has a leading direction that is orthogonal to so irregular a start.
    vector[j] = std::fmod(square(double(j + 1)) * 0.6180339887498949, 1.0) - 0.4;
  }
  multiply(vector.data(), 1 / std::sqrt(squared_norm(vector.data(), size())), size());
  double growth = 0;
  for (int step = 0; step < 40; ++step) {
    check_interrupt();
    scaled = vector;
    half_precondition_transposed(scaled.data());
    multiply(scaled.data(), 1 / bound, size());
    const double offset = dot(leans.data(), scaled.data(), size());
    for (Index j = 0; j < size(); ++j) vector[j] = -ridges[j] * scaled[j] - leans[j] * offset;
    subtract_gram_times(as_column(scaled), as_column(vector));
    half_precondition(vector.data());
    const double before = std::exchange(growth, std::sqrt(squared_norm(vector.data(), size())));
    if (growth == 0 || (step >= 10 && growth < 1.001 * before)) break;
    multiply(vector.data(), 1 / growth, size());
  }
  return growth * bound;
}

Point Landscape::to_user(const double* position, Index target) const {
  const Objective& objective = objectives_[target];
  Sparse u;
  for (Index j = 0; j < design.features; ++j) u.add(j, position[j]);
  const double offset = level(position, target);
  Point point = objective.to_user(u, objective.evaluate({&u}, false).squares[0] + square(offset));
  if (leaning_) point.intercept = position[design.features] * objective.unit / std::sqrt(design.total_weight);
  point.method = Method::gd;
  return point;
}

}  // namespace fastls
