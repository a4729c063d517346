#include "fastls/iterative/grid.hpp"

#include <stdexcept>

#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/svd.hpp"
#include "fastls/iterative/path.hpp"
#include "fastls/iterative/ridge_spectrum.hpp"
#include "fastls/iterative/working_set.hpp"

namespace fastls {
namespace {

constexpr double tall_depth = 1e-3, wide_depth = 1e-2, ridge_margin = 100, faint_threshold = 1e-4;

/// The smallest l1 at which no penalised coefficient moves away from 0. Lowers `faint` to suit the target.
double largest_useful_l1(const Design& design, Options options, Index target, double& faint) {
  options.method = Method::automatic, options.tol = Options().tol, options.max_iter = Options().max_iter;
  const Objective objective(design, options, target);
  Sparse u = objective.from_user(nullptr);
  bool all_penalised = true;
  for (Index j = 0; j < design.features; ++j)
    all_penalised &= design.norm[j] == 0 || objective.l1_for(j, 1) > 0;
  if (!all_penalised)
    u = objective.from_user(follow_path(objective, {{infinity, 0}}, u, nullptr, {})[0].coef);
  const Evaluation found = objective.evaluate({&u});
  double largest = 0;
  bool matters = false;
  for (Index j = 0; j < design.features; ++j) {
    if (const double l1 = objective.l1_for(j, faint_threshold); l1 > 0) faint = std::min(faint, l1);
    const Penalty penalty = objective.penalty(j, {0, 0});
    // Less than this is what rounding leaves of a column that the unpenalised ones explain.
    if (const double gain = penalty.gain(penalty.clamp(0), found.products.data[j]); gain > 1e-13) {
      largest = std::max(largest, objective.l1_for(j, gain));
      matters |= objective.root_ridge(j) > 0;
    }
  }
  if (matters && !(largest > 1e-304 && largest < infinity)) {
    throw std::invalid_argument(
        "In the units of X and y, the useful values of l1 lie outside float64's range. Rescale X or y, or "
        "pass "
        "standardize=True.");
  }
  return largest;
}

Span tall_span(const Objective& objective) {
  Indices penalised;
  for (Index j = 0; j < objective.design.features; ++j) {
    if (objective.root_ridge(j) > 0) penalised.push_back(j);
  }
  // With the largest columns first, the small singular values keep most of their digits.
  std::stable_sort(penalised.begin(), penalised.end(),
                   [&](Index a, Index b) { return objective.root_ridge(a) < objective.root_ridge(b); });
  const Index count = length(penalised);
  if (count == 0) return {};
  Matrix lower = Matrix::zeros(count, count);
  objective.design.products(subset_of(penalised), 0, lower);
  // Where there are few rows, rounding can pass for a pivot beyond their number.
  const Index rank = std::min(count - cholesky(lower, Vector(count, gram_pivot_noise).data(), count),
                              std::max<Index>(objective.design.nobs - objective.design.intercept, 1));
  const double least_root = objective.root_ridge(penalised[0]);
  double least_pivot = infinity;
  for (Index i = 0; i < count; ++i) {
    const double size = least_root / objective.root_ridge(penalised[i]);
    for (Index j = 0; j < count; ++j) lower(i, j) = j <= i ? lower(i, j) * size : 0;
    if (lower(i, i) > 0) least_pivot = std::min(least_pivot, lower(i, i));
  }
  const Vector values = singular_values(std::move(lower));
  const double smallest = values[rank - 1] > 1e-14 * values[0] ? values[rank - 1] : least_pivot;
  return {square(smallest / least_root), square(values[0] / least_root)};
}

Span ridge_span(const Design& design, const Options& options) {
  if (design.targets == 0) return {};
  const Objective objective(design, options, 0);
  // The p x p form keeps more digits. It suits a design that only columns of zeros make wide.
  const Index live =
      design.features - std::count(design.norm.begin(), design.norm.end() - design.targets, 0.0);
  const bool wide = design.features > design.rows && live + design.intercept > design.nobs;
  if (has_cheap_spectrum(design)) return wide ? wide_span(objective) : tall_span(objective);
  // The trace bounds the largest value. The smallest is guessed from the smallest column.
  Span span{infinity, 0};
  for (Index j = 0; j < design.features; ++j) {
    if (objective.root_ridge(j) == 0) continue;
    const double size = square(1 / objective.root_ridge(j));
    span = {std::min(span.smallest, size), span.largest + size};
  }
  return span;
}

}  // namespace

void Grid::cover(const Design& design, const Options& options) {
  if (l1_ratio == 0) {
    const Span span = ridge_span(design, options);
    if (span.largest == 0) return;
    first = std::max(first, std::clamp(span.largest * ridge_margin, 1e-300, 1e300));
    faint = last = std::min(last, std::clamp(span.smallest / ridge_margin, 1e-300, 1e300));
    return;
  }
  for (Index t = 0; t < design.targets; ++t)
    first = std::max(first, largest_useful_l1(design, options, t, faint));
  last = first * (design.nobs < design.features ? wide_depth : tall_depth);
}

double Grid::size_at(Index point) const {
  // Where no penalty changes anything, any grid will do.
  const double top = first > 0 ? first : 1, bottom = first > 0 ? last : tall_depth;
  const double share = count > 1 ? double(point) / double(count - 1) : 0;
  const double half_way = std::pow(std::sqrt(bottom) / std::sqrt(top), share);
  return top * half_way * half_way;
}

Strength Grid::operator[](Index point) const {
  const double size = size_at(point);
  return l1_ratio == 0 ? Strength{0, size} : Strength{size, size * (1 - l1_ratio) / (2 * l1_ratio)};
}

Index Grid::points_per_decade() const {
  if (count < 2 || !(last < first)) return 0;
  return Index(std::ceil(double(count - 1) / (std::log10(first) - std::log10(last)) - 1e-9));
}

}  // namespace fastls
