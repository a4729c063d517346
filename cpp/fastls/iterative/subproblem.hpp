/// The objective over a working set of columns. All other coefficients are 0.
#pragma once

#include "fastls/core/interrupt.hpp"
#include "fastls/iterative/objective.hpp"

namespace fastls {

/// The iterations of one fit.
struct Tally {
  Index limit, count = 0;
  Vector* history = nullptr;

  bool spent() const { return count >= limit; }
  void record(double optimality) {
    if (++count % 4 == 0) check_interrupt();
    if (history != nullptr) history->push_back(optimality);
  }
  /// The last iteration's value was only of the working set, or has been improved on.
  void amend(double optimality) {
    if (history != nullptr && count > 0) history->back() = optimality;
  }
};

/// Each method expects `products` to be those of `u`, and leaves them so.
class Subproblem {
 public:
  explicit Subproblem(const Objective& of) : objective(of) {}
  virtual ~Subproblem() = default;

  /// Puts the newcomers in the `vacated` places, whose coefficients are 0, and the rest of them at the
  /// end. Penalties and products are then to be set anew.
  virtual void admit(const Indices& newcomers, const Indices& vacated);
  /// Sets `products` from `u`.
  virtual void refresh() = 0;
  /// The same through the residual, which it returns.
  Matrix refresh_from_rows();
  /// Takes cheap steps until optimality is `goal`, or they no longer pay.
  virtual void approach(double goal, Tally& tally) = 0;
  /// Takes steps until optimality is `goal`, or rounding stops them. With `exact`, goes on to remove
  /// what an ill-conditioned support hides from optimality.
  virtual void finish(double goal, bool exact, Tally& tally) = 0;
  /// Of the same columns in a form that would do better, if the last `finish` gave up. Otherwise null.
  virtual std::unique_ptr<Subproblem> successor() const { return nullptr; }
  /// Whether the last `finish` gave up, to go on with a Gram once the set has lost its idle columns.
  virtual bool must_shrink() const { return false; }
  /// Whether it holds a square of its columns.
  virtual bool is_on_gram() const { return false; }
  /// The mean size of the columns' correlations with each other, or 0 if they are not at hand.
  virtual double coherence() const { return 0; }
  /// x <- (X'X + rho I)^-1 x, on a factor that is kept while rho and the columns stay.
  virtual void solve_shifted(double rho, double* x) = 0;

  Index size() const { return length(columns); }
  double gain(Index i) const { return penalties[i].gain(u[i], products[i]); }
  double optimality() const;
  Index support() const { return size() - std::count(u.begin(), u.end(), 0.0); }
  /// Whether it has no ridge, and its support leaves room in a shrunk set.
  bool fits_shrunk() const;
  /// How far rounding can put a product off.
  double noise() const;
  /// A larger gain matters even within the tolerance, since its column may be nearly dependent.
  double harmless_gain() const { return 256 * noise(); }
  /// A bound on how far the residual has moved since the same columns had these values.
  double distance_from(const Vector& earlier_u, const Vector& earlier_products) const;
  /// A coefficient this close to a kink is put there, so that zeros are exact. It costs as much optimality.
  double snap(double goal) const { return std::max(noise(), std::min(goal, 1e-10) / 256); }
  /// The coefficients by their columns in the design.
  Sparse coefficients() const;

  const Objective& objective;
  Indices columns;
  Array<Penalty> penalties;
  Vector u, products;
};

/// A lower goal for methods that end at theirs, where `tol` would hide errors. It is relative to the target,
/// so if one column, a mean or a few heavy rows make up nearly all of that, it shrinks with the residual's
/// `squares`. And where only its ridge holds a coefficient, its error is its violation over that ridge: at
/// most `ridged_error`.
double exact_goal(double tol, double squares, const Array<Penalty>& penalties, double ridged_error,
                  double floor);

/// On the Gram of the columns: coordinate descent, then active sets. Has all columns if the design has a
/// Gram.
std::unique_ptr<Subproblem> gram_subproblem(const Objective& objective);
/// For sets that outgrow the rows, in the n x n form: Newton's method on the dual. With `until_rows`, it
/// only brings a lasso's support down to about the rows, where its steps become many, and then must shrink.
std::unique_ptr<Subproblem> dual_subproblem(const Objective& objective, bool until_rows = false);
/// Sparse data is given no square matrix of a higher order than the first. A lasso whose sweeps crawl has
/// no other good way, and may go up to the second.
inline constexpr Index max_sparse_order = 3000, max_shrunk_order = 6000;
/// The size of a set that was shrunk to this support.
inline Index shrunk_order(Index support) { return std::min(support + support / 4, max_shrunk_order); }
/// For large sets of sparse columns: coordinate descent on the residual, and conjugate gradients.
std::unique_ptr<Subproblem> sweeping_subproblem(const Objective& objective);

}  // namespace fastls
