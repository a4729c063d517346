#include "fastls/iterative/wide_kernel.hpp"

#include <atomic>
#include <numeric>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/eigensystem.hpp"
#include "fastls/factor/householder.hpp"
#include "fastls/factor/svd.hpp"
#include "fastls/iterative/correlations.hpp"

namespace fastls {
namespace {

// A column is heavy if its term of K is this many times that of a typical one.
constexpr double max_light_weight = 1e4;
// The decomposition takes as long as this many inverted factors.
constexpr Index max_inversions = 7;

}  // namespace

Kernel::Kernel(const Objective& objective) : weights(objective.design.features) {
  const Design& design = objective.design;
  Vector roots;
  roots.reserve(design.features);
  for (Index j = 0; j < design.features; ++j) {
    if (objective.root_ridge(j) > 0) roots.push_back(objective.root_ridge(j));
  }
  const auto typical = roots.begin() + std::min(design.nobs, length(roots)) / 2;
  if (!roots.empty()) std::partial_sort(roots.begin(), typical + 1, roots.end());
  unit_root = roots.empty() ? 1 : *typical;
  for (Index j = 0; j < design.features; ++j) {
    if (design.norm[j] == 0) continue;
    weights[j] = square(unit_root / objective.root_ridge(j));
    if (weights[j] > max_light_weight)
      heavy.push_back(j), heavy_ridges.push_back(1 / std::exchange(weights[j], 0));
  }
  matrix = Matrix::zeros(design.rows, design.rows);
  design.add_outer_products(design.all(), weights.data(), matrix);
}

DecomposedKernel::DecomposedKernel(const Objective& objective, const Vector& l2, bool for_errors)
    : Kernel(objective), ones(objective.design.rows, 1), design_(objective.design) {
  design_.load({design_.ones(), 1}, 0, ones);
  // First, so that the rounding of the others' means does not pass for a direction.
  if (design_.intercept)
    heavy.insert(heavy.begin(), design_.ones()), heavy_ridges.insert(heavy_ridges.begin(), 0);
  // A heavy column leaves a typical one's weight in K, where the light ones may leave a null space, as
  // centring does. Without a penalty, that changes no residual.
  design_.add_outer_products(subset_of(heavy), Vector(heavy.size(), 1.0).data(), matrix);
  for (double& ridge : heavy_ridges) ridge /= 1 - ridge;
  // Nor does anything on the diagonal of a row that is absent.
  for (Index i = 0; i < design_.rows; ++i) matrix(i, i) += ones.data[i] == 0;
  mirror(matrix);
  if (length(l2) > max_inversions || !invert_each(l2)) decompose();
  const bool by_root = for_errors && !values_.empty() &&
                       values_.back() + shift_of(l2.back()) < RidgeSpectrum::least_curvature * values_[0];
  if (by_root) decompose_root();
  matrix = {};

  Indices others = heavy;
  for (Index t = 0; t < design_.targets; ++t) others.push_back(design_.features + t);
  const Matrix loaded(design_.rows, length(others));
  design_.load(subset_of(others), 0, loaded);
  for (Basis& basis : bases_) {
    basis.turned = Matrix::zeros(design_.rows, loaded.cols);
    add_dots_in_parallel(basis.turned, basis.vectors, loaded);
  }
  // The heavy columns are part of K, so they have only rounding in the null space of its root.
  if (by_root) bases_[0].turned.block(rank_, 0, design_.rows - rank_, length(heavy)).fill(0);
}

Vector DecomposedKernel::inverses_at(double l2) const {
  Vector inverses(design_.rows, 1.0);
  for (Index i = 0; i < length(values_); ++i)
    inverses[i] =
        1 / (i < rank_ ? values_[i] + shift_of(l2) : std::max({shift_of(l2), least_shift_, 1e-200}));
  return inverses;
}

double DecomposedKernel::curvature(double l2) const {
  // An inverted factor has passed a stricter test than its own curvature would.
  return values_.empty() ? 1 : (std::max(values_.back(), 0.0) + shift_of(l2)) / values_[0];
}

/// Gives up unless Frobenius norms prove every system well conditioned.
bool DecomposedKernel::invert_each(const Vector& l2) {
  const Index rows = design_.rows;
  const auto squares = [rows](View matrix) {
    double sum = 0;
    for (Index j = 0; j < rows; ++j) sum += squared_norm(matrix.column(j), rows);
    return sum;
  };
  const double floor = RidgeSpectrum::least_curvature * std::sqrt(squares(matrix));
  Array<Basis> bases(l2.size());
  std::atomic<bool> proven = true;
  // The least penalty is the likeliest to fail.
  parallel_for(length(l2), length(l2) * square(rows) * (rows + 200), [&](Index task) {
    if (!proven) return;
    const Index s = length(l2) - 1 - task;
    const Matrix lower = Matrix::copy_of(matrix);
    for (Index i = 0; i < rows; ++i) lower(i, i) += shift_of(l2[s]);
    if (cholesky(lower, Vector(rows, std::max(floor, 1e-200)).data()) > 0 ||
        !(squares(bases[s].vectors = transposed_inverse(lower)) * floor < 1))
      proven = false;
  });
  if (proven) bases_ = std::move(bases), inverted_ = l2;
  return proven;
}

void DecomposedKernel::decompose() {
  Eigensystem factors = eigensystem(std::move(matrix));
  bases_.push_back({std::move(factors.vectors), {}}), values_ = std::move(factors.values);

  find_rank(kernel_noise);
  least_shift_ = kernel_noise * values_[0];
}

/// From a triangle of K's factor, whose singular values keep twice the digits of K's small eigenvalues.
void DecomposedKernel::decompose_root() {
  constexpr Index step = 256;
  const Index rows = design_.rows;
  Matrix lower = Matrix::zeros(rows, rows);
  for (Index i = 0; i < rows; ++i) lower(i, i) = ones.data[i] == 0;
  for (const bool light : {false, true}) {
    const Subset set = light ? design_.all() : subset_of(heavy);
    for (Index first = 0; first < set.count; first += step) {
      check_interrupt();
      const Matrix tile(rows, std::min(step, set.count - first));
      design_.load(set.range(first, tile.cols), 0, tile);
      for (Index j = 0; j < tile.cols && light; ++j)
        multiply(tile.column(j), std::sqrt(weights[first + j]), rows);
      absorb(lower, Matrix::transpose_of(tile));
    }
  }
  const FactoredSvd factors(Matrix::transpose_of(lower), false);
  bases_[0].vectors = factors.v.range(0, rows);
  for (Index i = 0; i < rows; ++i) values_[i] = square(factors.values[i]);
  find_rank(square(kernel_noise));
  if (rank_ == 0) return;
  least_shift_ = std::min(kernel_noise * values_[rank_ - 1], square(kernel_noise) * values_[0]);
  clean_null_space();
}

/// Values below this share of the largest belong to null directions.
void DecomposedKernel::find_rank(double noise) {
  rank_ =
      std::count_if(values_.begin(), values_.end(), [&](double value) { return value > noise * values_[0]; });
}

/// Repeated rows make a null space in which the others have no part. A faint penalty would magnify the
/// rounding that they have there.
void DecomposedKernel::clean_null_space() const {
  constexpr double largest_rounding = 1e-10;
  const View null = bases_[0].vectors.column_range(rank_, design_.rows - rank_);
  const double noise = std::min(square(kernel_noise) * values_[0] / values_[rank_ - 1], largest_rounding);
  for (Index i = 0; i < null.rows; ++i) {
    double squares = 0;
    for (Index j = 0; j < null.cols; ++j) squares += square(null(i, j));
    if (squares <= noise) null.row_range(i, 1).fill(0);
  }
}

Span wide_span(const Objective& objective) {
  // Below this share of the largest, a value has under five digits.
  constexpr double least_clear_value = 1e-11;
  const Design& design = objective.design;
  const Kernel kernel(objective);
  Indices heavy;
  Vector weights;
  double largest_weight = 1;
  for (Index h = 0; h < length(kernel.heavy); ++h) {
    if (!(1 / kernel.heavy_ridges[h] < infinity)) continue;
    heavy.push_back(kernel.heavy[h]), weights.push_back(1 / kernel.heavy_ridges[h]);
    largest_weight = std::max(largest_weight, weights.back());
  }
  const auto values_with_heavy = [&](double unit) {
    Matrix matrix = Matrix::copy_of(kernel.matrix);
    Vector scaled = weights;
    for_each_column(matrix, [&](Index j) { multiply(matrix.column(j), 1 / unit, matrix.rows); });
    multiply(scaled.data(), 1 / unit, length(scaled));
    design.add_outer_products(subset_of(heavy), scaled.data(), matrix), mirror(matrix);
    Vector values = eigenvalues(std::move(matrix));
    multiply(values.data(), unit, length(values));
    return values;
  };
  // The trace is the largest value if one column, such as a timestamp, makes up all of it.
  Vector values(design.rows);
  values[0] = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (Index i = 0; i < design.rows; ++i) values[0] += kernel.matrix(i, i);
  if (heavy.empty() || values[0] > (1 + 1e-6) * largest_weight) values = values_with_heavy(largest_weight);
  Span span{values[0], values[0]};
  const Index last = std::max<Index>(design.nobs - design.intercept - 1, 0);
  // Heavy columns that drown the small values hardly change them by growing heavier.
  if (!heavy.empty() && !(values[last] > least_clear_value * values[0]))
    weights.assign(heavy.size(), max_light_weight), values = values_with_heavy(1);
  for (const double value : values) {
    if (value > kernel_noise * values[0]) span.smallest = value;
  }
  const auto in_user_units = [&](double value) { return value / kernel.unit_root / kernel.unit_root; };
  return {in_user_units(span.smallest), in_user_units(span.largest)};
}

}  // namespace fastls
