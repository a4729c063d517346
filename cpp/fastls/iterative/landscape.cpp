#include "fastls/iterative/landscape.hpp"

#include "fastls/core/interrupt.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {

Landscape::Landscape(const Design& of, const Options& options)
    : design(of),
      rates(size()),
      leans(size()),
      ridges(size()),
      target_leans(of.targets),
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
    rates[j] = options.descent.step ? 2 * square(design.norm[j] / root_weight) : 1 / (1 + penalty.ridge);
    if (leaning_) leans[j] = design.mean[j] * root_weight / design.norm[j];
  }
  if (leaning_) rates.back() = 2, leans.back() = 1;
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
  for (Index t = 0; t < design.targets; ++t) {
    const double *u = position.column(t), *linear = design.correlations.column(t), offset = level(u, t);
    double *slopes = downhill.column(t), explained = 0, worst = std::abs(offset);
    for (Index j = 0; j < features; ++j) {
      explained += u[j] * (linear[j] + slopes[j]);
      worst = std::max(worst, rates[j] > 0 ? std::abs(slopes[j]) : 0);
      slopes[j] += leans[j] * offset;
    }
    slopes[features] = offset;
    losses[t] = std::max(objectives_[t].target_squares() - explained, 0.0) + square(offset);
    optimality[t] = worst;
  }
}

double Landscape::curvature_bound() const {
  double trace = rates.back();
  for (Index j = 0; j < design.features; ++j) trace += rates[j] * (1 + ridges[j] + square(leans[j]));
  return trace;
}

double Landscape::steepest_curvature() const {
  const double bound = curvature_bound();
  if (!(bound > 0 && bound < infinity)) return bound;
  Vector roots(size()), vector(size()), scaled(size()), image(size());
  for (Index j = 0; j < size(); ++j) {
    roots[j] = std::sqrt(rates[j] / bound);
    // No design has a leading direction that is orthogonal to so irregular a start.
    vector[j] = std::fmod(square(double(j + 1)) * 0.6180339887498949, 1.0) - 0.4;
  }
  multiply(vector.data(), 1 / std::sqrt(squared_norm(vector.data(), size())), size());
  double growth = 0;
  for (int step = 0; step < 40; ++step) {
    check_interrupt();
    for (Index j = 0; j < size(); ++j) scaled[j] = roots[j] * vector[j];
    const double offset = dot(leans.data(), scaled.data(), size());
    for (Index j = 0; j < size(); ++j) image[j] = -ridges[j] * scaled[j] - leans[j] * offset;
    subtract_gram_times(as_column(scaled), as_column(image));
    for (Index j = 0; j < size(); ++j) vector[j] = roots[j] * image[j];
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
