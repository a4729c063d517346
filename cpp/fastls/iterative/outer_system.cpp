#include "fastls/iterative/outer_system.hpp"

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/iterative/matrix_vector.hpp"

namespace fastls {

void OuterSystem::vacate(const Indices& places) {
  if (weights_.empty()) return;
  Vector kept = weights_;
  kept.resize(columns_.size());
  for (const Index place : places) kept[place] = 0;
  sum_outer_products(kept);
}

/// A step along a path multiplies all ridges alike.
void OuterSystem::rescale_to(const Vector& weights) {
  Index first = 0;
  while (first < length(weights_) && !(weights_[first] > 0 && weights[first] > 0)) ++first;
  if (first == length(weights_) || weights[first] == weights_[first]) return;
  const double ratio = weights[first] / weights_[first];
  scale_outer(ratio);
  for (Index i = 0; i < length(weights); ++i) {
    weights_[i] *= ratio;
    if (std::abs(weights_[i] - weights[i]) <= 16 * epsilon * weights[i]) weights_[i] = weights[i];
  }
}

void OuterSystem::scale_outer(double ratio) {
  for_each_column(outer_, [&](Index j) { multiply(&outer_(j, j), ratio, design_.rows - j); });
  factored_ = false;
}

/// Brings the sum to these weights, by the differences if they are few.
void OuterSystem::sum_outer_products(const Vector& weights) {
  if (!weights_.empty()) weights_.resize(weights.size());
  rescale_to(weights);
  if (weights == weights_) return;
  Index changed = 0, used = 0;
  for (Index i = 0; i < length(weights); ++i)
    changed += weights_.empty() || weights[i] != weights_[i], used += weights[i] > 0;
  if (changed >= used) {
    if (outer_.data == nullptr)
      outer_ = Matrix(design_.rows, design_.rows), hessian_ = Matrix(design_.rows, design_.rows);
    for_each_column(outer_, [&](Index j) { std::fill_n(outer_.column(j), design_.rows, 0.0); });
    weights_.assign(length(weights), 0.0), factored_ = false;
  }
  for (const double sign : {-1.0, 1.0}) {
    Sparse differences;
    for (Index i = 0; i < length(weights); ++i)
      differences.add(columns_[i], std::max(sign * (weights[i] - weights_[i]), 0.0));
    if (differences.support.empty()) continue;
    if (sign < 0) scale_outer(-1);
    design_.add_outer_products(subset_of(differences.support), differences.values.data(), outer_);
    if (sign < 0) scale_outer(-1);
  }
  weights_ = weights, factored_ = false;
}

void OuterSystem::solve(const Vector& weights, Vector& vector) {
  sum_outer_products(weights);
  if (!std::exchange(factored_, true)) {
    for_each_column(outer_, [&](Index j) {
      std::copy_n(outer_.column(j), design_.rows, hessian_.column(j));
      hessian_(j, j) += 1 + 64 * epsilon * std::abs(hessian_(j, j));
    });
    cholesky(hessian_, Vector(design_.rows).data());
  }
  substitute_forward(hessian_, vector.data());
  substitute_backward(hessian_, vector.data());
}

}  // namespace fastls
