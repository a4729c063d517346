#include "fastls/inference/sandwich.hpp"

#include <cmath>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/inference/classical.hpp"
#include "fastls/inference/corrections.hpp"
#include "fastls/inference/meat.hpp"
#include "fastls/solve/graded.hpp"

namespace fastls {
namespace {

using Kind = CovarianceRequest;

/// Turns a Gram into its triangle, unless that would lose too many digits.
bool factor_gram(View lower, double max_condition) {
  Vector norms(lower.cols), floors(lower.cols);
  for (Index j = 0; j < lower.cols; ++j) norms[j] = std::sqrt(lower(j, j));
  if (cholesky(lower, floors.data()) > 0) return false;
  for (Index j = 0; j < lower.cols; ++j) std::fill_n(lower.column(j), j, 0.0);
  return estimate_extremes(lower, norms.data()).condition() <= max_condition;
}

class Sandwich {
 public:
  Sandwich(const FactoredDesign& design, const Solution& solution, const Dataset& data, const Census& census,
           const CovarianceRequest& request)
      : factorization_(design.factorization),
        solution_(solution),
        request_(request),
        packer_(data, census),
        classical_(classical_uncertainty(design.coordinates, factorization_, solution)) {
    packer_.coordinates = design.coordinates;
    const auto is_present = [&](Index i) {
      return census.present == data.rows.count || census.weight(data, i) > 0;
    };
    if (request.kind != Kind::cluster) return;
    const bool is_whole = census.present == data.x.rows && data.rows.list == nullptr;
    is_whole ? clusters_.emplace(request) : clusters_.emplace(request, data.rows, is_present);
  }

  Uncertainty run() {
    const Index targets = classical_.errors.cols;
    Uncertainty result{Matrix::copy_of(classical_.errors), Matrix(classical_.roots.rows, targets)};
    const auto of_target = [&](Index t) { adjust(t, result.errors.column(t), result.root(t)); };
    parallel_for(targets, double(targets) * packer_.rows() * square(rank_ + 8), of_target);
    return result;
  }

 private:
  void adjust(Index target, double* errors, View root) const {
    const Index size = root.rows;
    root.assign(classical_.root(0));
    if (clusters_) errors[size + Uncertainty::degrees_of_freedom] = double(clusters_->count - 1);
    if (clusters_ && clusters_->count < 2) std::fill_n(errors, size + Uncertainty::sigma + 1, not_a_number);
    const double sigma = errors[size + Uncertainty::sigma];
    if (!(sigma > 0) || rank_ == 0) return;

    const Scores scores(packer_, factorization_, solution_, target, request_.kind);
    const Meat meat = factored_meat(scores);
    // With A'A = L L' and the meat C C', the root is the classical one times L^-1 C.
    const Matrix whitened = Matrix::transpose_of(meat.summary.lower);
    solve_lower_rows(factorization_.basis.triangle(), whitened);
    const View columns = root.column_range(0, rank_);
    const Lanes rows = Lanes::all(double(solution_.nobs)),
                clusters = Lanes::all(clusters_ ? double(clusters_->count) : 0);
    const double scale = std::sqrt(correction(request_, rows, rank_, clusters).largest());
    columns.fill(0);
    parallel_ranges(size, 64, 2.0 * size * square(rank_), [&](Index first, Index count) {
      add_product(columns.row_range(first, count), scale, bread().row_range(first, count),
                  transposed(whitened));
    });
    const Vector norms = row_norms(columns);
    for (Index i = 0; i < size; ++i) errors[i] = std::isnan(errors[i]) ? not_a_number : sigma * norms[i];
    if (meat.pinned.empty()) return;
    // HC3 measures what leaving a row out would change: for a very heavy row, that is everything.
    if (request_.kind == Kind::hc3 && packer_.census.weight_spread > stiff_weight_spread)
      std::fill_n(errors, size + Uncertainty::sigma + 1, not_a_number);
    void_pinned(errors, meat.pinned, std::sqrt(scores.leverage_noise()));
  }

  View bread() const { return classical_.root(0).column_range(0, rank_); }

  Meat factored_meat(const Scores& scores) const {
    const auto summarise = [&](bool as_triangle) {
      if (clusters_) return meat_of_clusters(scores, *clusters_, as_triangle);
      if (request_.kind != Kind::hac) return meat_of_rows(scores, as_triangle);
      // Longer windows only add more sums of all the scores, which are 0.
      return meat_of_windows(scores, std::min(request_.lags, packer_.rows() - 1), as_triangle);
    };
    const double limit = max_inference_condition(packer_.data);
    // The triangle of a few clusters costs less than the risk of summing them twice.
    if (factorization_.basis.extremes.condition() <= limit &&
        !(clusters_ && clusters_->count * 8 < packer_.rows())) {
      if (Meat meat = summarise(false); factor_gram(meat.summary.lower, limit)) return meat;
    }
    return summarise(true);
  }

  /// A row of leverage 1 is fitted whatever its error, so the parameters that it moves have none to show.
  void void_pinned(double* errors, const Vector& pinned, double noise) const {
    const Matrix influence = Matrix::zeros(bread().rows, length(pinned) / rank_);
    add_product(influence, 1, bread(), {pinned.data(), 1, rank_});
    const Vector moved = row_norms(influence), norms = row_norms(bread());
    for (Index i = 0; i < influence.rows; ++i) {
      if (moved[i] > noise * norms[i]) errors[i] = not_a_number;
    }
  }

  const Factorization& factorization_;
  const Solution& solution_;
  const CovarianceRequest& request_;
  const Index rank_ = factorization_.basis.rank();
  Packer packer_;
  const Uncertainty classical_;
  std::optional<Clusters> clusters_;
};

}  // namespace

Uncertainty sandwich_uncertainty(const FactoredDesign& design, const Solution& solution, const Dataset& data,
                                 const Census& census, const CovarianceRequest& request) {
  if (request.kind != Kind::hac || census.present == data.rows.count)
    return Sandwich(design, solution, data, census, request).run();
  // Lags count only the rows that are present.
  Indices present;
  for (Index i = 0; i < data.rows.count; ++i) {
    if (census.weight(data, i) > 0) present.push_back(data.rows[i]);
  }
  Dataset compact = data;
  compact.rows = {0, length(present), present.data()};
  compact.drop_missing = false;
  return Sandwich(design, solution, compact, Census(compact), request).run();
}

}  // namespace fastls
