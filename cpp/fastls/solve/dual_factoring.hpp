/// Factors A A' + l2 I for the n x n form of a wide problem, and decides A's rank.
#pragma once

#include "fastls/reduce/summary.hpp"
#include "fastls/solve/dual.hpp"

namespace fastls {

// Rounding a step of the dual may leave (cond * eps)^2 in the residual, so past this the rows are whitened.
inline constexpr double max_dual_condition = 1e7;

/// A' as a tall table. Keeps a reference to the problem.
class DualTiles {
 public:
  explicit DualTiles(const DualProblem& problem)
      : problem_(problem), data_{problem.x.transposed(), {}, {0, problem.x.cols}, {}}, census_(data_) {}

  /// With the coefficients so far for its targets.
  Packer packer(View coefficients = {}) const;
  /// Of A, in a pass over it.
  Vector column_squares() const;

 private:
  const DualProblem& problem_;
  const Dataset data_;
  const Census census_;
};

/// Keeps references to its arguments.
class DualFactoring {
 public:
  DualFactoring(const DualProblem& problem, const DualTiles& tiles, const Options& options,
                DualFactors& factors)
      : problem_(problem), tiles_(tiles), options_(options), n_(problem.x.rows), factors_(factors) {}

  /// Takes the squares of A's rows, before any factoring. False if they are out of range.
  bool measure(Vector squares);
  /// The triangle by way of the problem's spare Gram, if it can be had. Sets the order, and measures.
  std::optional<Triangle> complete_spare_gram();
  /// Centring leaves a singular value of 0. This puts one from the midst of the others in its place.
  void add_stand_in(Triangle& triangle) const;

  /// Each sets the factors, and returns whether they can lead to the answer. A triangle has its stand-in.
  bool by_cholesky(Gram&& gram);
  bool by_qr(const Triangle& triangle, double max_condition);
  bool by_svd(const Triangle& triangle);

  /// A's own, if they were found.
  Vector take_singular_values();

 private:
  double noise(Index row) const;
  double max_harmless_condition() const;
  bool has_full_rank(double max_condition);
  bool is_null_for_each_column(View directions, double angle) const;
  void whiten();

  const DualProblem& problem_;
  const DualTiles& tiles_;
  const Options& options_;
  const Index n_;
  DualFactors& factors_;
  double stand_in_ = 0;
  Vector singular_values_;
};

}  // namespace fastls
