/// A design that is factored once, and then solved for one y after another in O(np) each.
#pragma once

#include "fastls/solve/dual.hpp"
#include "fastls/solve/factorization.hpp"

namespace fastls {

class ExactGram;
template <class T>
struct Doubled;

/// Does not change once it is made, so threads may share it.
class Factored {
 public:
  /// `design` has no targets, and its X and weights must outlive this. Throws BadValue.
  Factored(const Dataset& design, double l2);

  Index nobs() const { return census_.present; }

  /// Throws BadValue.
  Solution solve(const Table& y) const;

 private:
  void prepare_tall();
  void prepare_wide();
  void prepare_gram(const Packer& packer);
  /// Returns false if the estimates still need a pass over X.
  bool refine_by_gram(const Coordinates& coordinates, const Factorization& factorization,
                      const Array<Doubled<double>>& products, Estimates& estimates) const;
  /// Gives nothing if refinement does not converge.
  std::optional<Solution> solve_by_refining(const Dataset& data) const;

  Dataset design_;
  Census census_;
  Options options_;
  /// Null if X is wide, or such that `solve` would not refine its answer: each y then starts afresh.
  std::shared_ptr<const FactoredDesign> tall_;
  /// Takes the coefficients of the independent predictors to the shortest ones. Empty at full rank.
  Matrix shortener_;
  /// Null unless it saves a solve its second pass, and with a norm of each predictor to go with it.
  std::shared_ptr<const ExactGram> gram_;
  Vector bounds_;
  std::unique_ptr<DualFactors> wide_;
  std::optional<double> wide_condition_;
};

}  // namespace fastls
