#include "fastls/solve/dual_factoring.hpp"

#include <atomic>
#include <cmath>
#include <numeric>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/solve/basis.hpp"
#include "fastls/solve/cutoff.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/solve/tall.hpp"
#include "fastls/solve/weak_columns.hpp"

namespace fastls {
namespace {

/// Calls `body(first, tile, products)` on all threads, for tiles of A' and their products with
/// `directions`.
template <class Body>
void for_each_projection(const Packer& tiles, View directions, const Body& body) {
  parallel_ranges(tiles.rows(), 64, 2.0 * tiles.rows() * directions.rows * (directions.cols + 8),
                  [&](Index first, Index count) {
                    const Matrix storage(count, directions.rows),
                        products = Matrix::zeros(count, directions.cols);
                    const View tile = tiles.pack(tiles.stripe(first, count), 0, storage).row_range(0, count);
                    add_product(products, 1, tile, directions);
                    body(first, tile, products);
                  });
}

}  // namespace

Packer DualTiles::packer(View coefficients) const {
  Dataset data = data_;
  data.y = Table::of(coefficients);
  Packer packer(data, census_);
  std::fill_n(packer.coordinates.scale.begin(), problem_.x.rows, problem_.scale);
  packer.row_shift = problem_.mean;
  return packer;
}

Vector DualTiles::column_squares() const {
  Vector squares(problem_.x.cols);
  for_each_projection(packer(), {nullptr, problem_.x.rows, 0}, [&](Index first, View tile, View) {
    for (Index j = 0; j < tile.cols; ++j) {
      for (Index i = 0; i < tile.rows; ++i) squares[first + i] += square(tile(i, j));
    }
  });
  return squares;
}

std::optional<Triangle> DualFactoring::complete_spare_gram() {
  if (problem_.spare_gram == nullptr || !*problem_.spare_gram) return {};
  SpareGram gram = std::exchange(*problem_.spare_gram, {});
  Vector squares(n_);
  for (Index i = 0; i < n_; ++i) squares[i] = gram.diagonal(i);
  measure(std::move(squares));
  std::optional<CompletedGram> completed = complete_gram(tiles_.packer(), std::move(gram), options_);
  if (!completed) return {};
  factors_.order = completed->basis.order, factors_.gram_condition = completed->condition;
  return completed->triangle();
}

void DualFactoring::add_stand_in(Triangle& triangle) const {
  if (!problem_.is_centred()) return;
  Vector row(n_);
  for (Index i = 0; i < n_; ++i) row[i] = stand_in_ * problem_.centring[factors_.row_at(i)];
  triangle.absorb({row.data(), 1, n_, 1});
}

Vector DualFactoring::take_singular_values() {
  Vector values = std::move(singular_values_);
  const auto nearer = [&](double a, double b) { return std::abs(a - stand_in_) < std::abs(b - stand_in_); };
  if (problem_.is_centred() && !values.empty())
    values.erase(std::min_element(values.begin(), values.end(), nearer));
  return values;
}

bool DualFactoring::measure(Vector squares) {
  factors_.squares = std::move(squares);
  const double mean = std::accumulate(factors_.squares.begin(), factors_.squares.end(), 0.0) / double(n_);
  stand_in_ = problem_.is_centred() ? std::sqrt(mean) : 0;
  return mean + problem_.l2 < safe_squares && mean + problem_.l2 > 1 / safe_squares;
}

double DualFactoring::noise(Index row) const {
  return problem_.min_noise +
         problem_.precision *
             (std::sqrt(factors_.squares[row]) +
              (problem_.is_centred() ? problem_.offset * std::abs(problem_.centring[row]) : 0));
}

/// Up to this, a penalty keeps rounding in the null space from passing for data.
double DualFactoring::max_harmless_condition() const {
  return problem_.is_rounded ? max_ridge_condition : max_dual_condition;
}

bool DualFactoring::by_cholesky(Gram&& gram) {
  factors_.method = Method::cholesky;
  for (Index j = 0; j < n_; ++j) {
    gram.lower(j, j) += problem_.l2;
    if (problem_.is_centred())
      add_multiple(&gram.lower(j, j), square(stand_in_) * problem_.centring[j], &problem_.centring[j],
                   n_ - j);
  }
  factors_.lower = gram_basis(std::move(gram), {}, 0).lower;
  return factors_.lower.data != nullptr && has_full_rank(gram_condition_limit(options_, n_));
}

bool DualFactoring::by_qr(const Triangle& triangle, double max_condition) {
  factors_.method = Method::qr;
  Triangle penalised = triangle.copy();
  if (problem_.l2 > 0) penalised.absorb_penalty(Vector(n_, problem_.l2).data());
  factors_.lower = std::move(penalised.lower);
  return has_full_rank(max_condition);
}

bool DualFactoring::has_full_rank(double max_condition) {
  Vector norms(n_);
  double worst_noise = 0;
  for (Index i = 0; i < n_; ++i) {
    const Index row = factors_.row_at(i);
    norms[i] = std::sqrt(factors_.squares[row] + problem_.l2 +
                         (problem_.is_centred() ? square(stand_in_ * problem_.centring[row]) : 0));
    worst_noise = std::max(worst_noise, noise(row) / norms[i]);
  }
  const Extremes extremes = estimate_extremes(factors_.lower, norms.data());
  factors_.cond = extremes.condition();
  factors_.rank = n_ - problem_.is_centred();
  if (!(factors_.cond <= max_condition)) return false;
  if (problem_.l2 > 0) {
    // Where the penalty may be all of the smallest value, the SVD must look for a null space.
    const bool may_be_singular =
        square(extremes.smallest * *std::min_element(norms.begin(), norms.end())) < 4 * problem_.l2;
    const bool has_svd = options_.method == Method::automatic && problem_.may_use_svd;
    return !(may_be_singular && has_svd && factors_.cond > max_harmless_condition());
  }
  if (!options_.rcond && !(extremes.smallest > 8 * worst_noise)) return false;
  if (options_.rcond || options_.with_singular_values)
    singular_values_ = singular_values(Matrix::copy_of(factors_.lower));
  return !options_.rcond || rank_by_cutoff(singular_values_, *options_.rcond) == n_;
}

bool DualFactoring::by_svd(const Triangle& triangle) {
  factors_.method = Method::svd;
  Matrix rows(n_, n_);
  for (Index i = 0; i < n_; ++i)
    transpose_into(rows.column_range(factors_.row_at(i), 1), triangle.lower.row_range(i, 1));
  factors_.svd = FactoredSvd(std::move(rows), false);
  const Vector& values = singular_values_ = factors_.svd.values;
  double cutoff = options_.rcond.value_or(factorisation_noise) * values[0];
  const auto condition = [&](Index count) {
    return count > 0
               ? std::sqrt((square(values[0]) + problem_.l2) / (square(values[count - 1]) + problem_.l2))
               : 1;
  };

  const bool by_noise = !options_.rcond && (problem_.l2 == 0 || condition(n_) > max_harmless_condition());
  for (Index i = 0; i < n_ && by_noise; ++i) cutoff = std::max(cutoff, noise(i));
  const Index kept = options_.rcond || by_noise ? count_above(values, cutoff) : n_;
  factors_.svd.values.resize(kept);
  factors_.rank = kept - (stand_in_ > cutoff);
  factors_.cond = condition(kept);
  if (!options_.rcond && kept < n_) {
    // By Wedin's theorem, the noise can turn the null space this far.
    const double angle = kept > 0 ? 16 * cutoff / values[kept - 1] : infinity;
    // A wider angle could hide, by chance, the one small column that adds to the rank. Then, as where the
    // values fall without a gap, no column may lose more than its own rounding.
    const double max_angle = std::max(1e-6, 4096 * problem_.precision),
                 rounding = 8 * (factorisation_noise + problem_.precision);
    if (!is_null_for_each_column(factors_.svd.v.range(kept, n_ - kept), angle < max_angle ? angle : rounding))
      return false;
  }
  if (factors_.cond <= max_dual_condition) return true;
  if (problem_.may_whiten) whiten();
  return problem_.may_whiten;
}

/// Combines the rows of [A, stand-in, sqrt(l2) I] into nearly orthonormal ones, which have the same
/// shortest solution. Each column is rounded only by its own size.
void DualFactoring::whiten() {
  const Index p = problem_.x.cols, kept = length(factors_.svd.values), slack = problem_.l2 > 0 ? kept : 0;
  const Matrix directions = factors_.svd.v.range(0, kept);
  const View whitened = factors_.whitened = Matrix(p + 1 + slack, kept);
  whitened.row_range(p, 1 + slack).fill(0);
  for (Index i = 0; i < kept; ++i) {
    multiply(directions.column(i), factors_.whitening_factor(i, problem_.l2), n_);
    if (problem_.is_centred())
      whitened(p, i) = stand_in_ * dot(directions.column(i), problem_.centring.data(), n_);
    if (slack > 0)
      whitened(p + 1 + i, i) = std::sqrt(problem_.l2) * factors_.whitening_factor(i, problem_.l2);
  }
  for_each_projection(tiles_.packer(), directions, [&](Index first, View, View products) {
    whitened.row_range(first, products.rows).assign(products);
  });
  factors_.of_whitened = std::make_unique<DualFactors>();
}

/// A column that is tiny beside the others may add to the rank without showing in the singular values.
bool DualFactoring::is_null_for_each_column(View directions, double angle) const {
  std::atomic<bool> null{true};
  for_each_projection(tiles_.packer(), directions, [&](Index, View tile, View products) {
    // Largest entries and not norms, whose squares could underflow.
    Vector allowed(tile.rows);
    for (Index j = 0; j < n_; ++j) {
      for (Index i = 0; i < tile.rows; ++i) allowed[i] = std::max(allowed[i], angle * std::abs(tile(i, j)));
    }
    for (Index j = 0; j < products.cols; ++j) {
      for (Index i = 0; i < tile.rows; ++i) {
        if (std::abs(products(i, j)) > allowed[i]) null = false;
      }
    }
  });
  return null;
}

}  // namespace fastls
