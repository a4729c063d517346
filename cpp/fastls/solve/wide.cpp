#include "fastls/solve/wide.hpp"

#include <cmath>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/reduce/moments.hpp"
#include "fastls/solve/basis.hpp"
#include "fastls/solve/deflation.hpp"
#include "fastls/solve/direct.hpp"
#include "fastls/solve/dual.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/solve/tall.hpp"

namespace fastls {
namespace {

double scale_for(double size) {
  return size > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(size), -1022, 1022)) : 1;
}

Solution solve_dense(View x, View y, const Options& options, const RidgePenalty& penalty = {}) {
  const Dataset data{Table::of(x), Table::of(y), {0, x.rows}, {}};
  return solve_direct(data, Census(data), options, penalty);
}

/// Poses the problem as a plain one, with the means, weights and penalty factors moved into A and y.
class WideSolver {
 public:
  WideSolver(const Dataset& data, const Census& census, const Options& options, const RidgePenalty& penalty)
      : data_(data), census_(census), options_(options), penalty_(penalty), p_(data.x.cols) {
    for (Index row = 0; row < data.rows.count; ++row) {
      const double weight = census.weight(data, row);
      if (weight > 0) rows_.push_back(data.rows[row]), roots_.push_back(std::sqrt(weight));
    }
    for (Index j = 0; j < p_ && !penalty.is_uniform(); ++j)
      (penalty.relative_root(j) > 0 ? penalised_ : free_).push_back(j);
  }

  Solution solve(DualFactors* kept) {
    const bool in_place = !data_.weighted() && length(rows_) == data_.rows.count &&
                          data_.rows.list == nullptr && data_.rows.count == data_.x.rows &&
                          data_.x.columns == nullptr && penalty_.is_uniform();
    // An SVD would take the light rows for rounding.
    const bool stiff = census_.weight_spread > stiff_weight_spread && !options_.rcond;
    const bool may_deflate = !options_.rcond && !stiff;
    // Deflation is quicker than the triangle, but leaves no factors to keep.
    const bool deflate_first = may_deflate && options_.method == Method::automatic && kept == nullptr;
    // Data of ordinary size, with no means to find, need not be read an extra time.
    bool surveyed = data_.intercept || length(rows_) < data_.rows.count || !penalty_.is_uniform();
    const bool is_factored = kept != nullptr && kept->method != Method::automatic;
    for (surveyed = is_factored ? kept->surveyed : surveyed;; surveyed = true) {
      pose(surveyed, in_place);
      if (spans_too_far_ && options_.method != Method::cholesky) return solve_rows_as_given();
      if (!free_.empty()) return restore(solve_partly_penalised());
      problem_.may_use_triangle = !deflate_first, problem_.may_use_svd = !stiff;
      DualSolution dual = solve_dual(problem_, options_, kept);
      if (kept != nullptr && !is_factored) kept->surveyed = surveyed;
      if (dual.outcome == DualSolution::Outcome::solved) return restore(std::move(dual.solution));
      if (dual.outcome == DualSolution::Outcome::unsuitable || surveyed) break;
    }
    if (options_.method == Method::cholesky) return Solution::failed(Status::singular);
    if (may_deflate) {
      pose(true, in_place);
      if (spans_too_far_) return solve_rows_as_given();
      if (std::optional<Solution> solution = solve_deflated()) return restore(std::move(*solution));
    }
    if (deflate_first) {
      problem_.may_use_gram = false;
      DualSolution dual = solve_dual(problem_, options_);
      if (dual.outcome == DualSolution::Outcome::solved) return restore(std::move(dual.solution));
    }
    if (!penalty_ || stiff) return solve_rows_as_given();
    pose(true, false);
    return restore(solve_augmented());
  }

 private:
  double unit(Index j) const {
    return penalty_.is_uniform() || penalty_.relative_root(j) == 0 ? 1 : penalty_.relative_root(j);
  }

  /// (table - mean) * scale on the rows that are present, weighted.
  Matrix gather(const Table& table, const double* mean, const Vector& scale, Index extra = 0) const {
    const Index n = length(rows_);
    const Rows rows = n == table.rows && data_.rows.list == nullptr ? Rows{0, n} : Rows{0, n, rows_.data()};
    Matrix values(n, table.cols + extra);
    Vector shift(table.cols);
    for (Index j = 0; j < table.cols && data_.intercept; ++j) shift[j] = mean[j] * scale[j];
    parallel_ranges(table.cols, 256, 16.0 * n * table.cols, [&](Index first, Index count) {
      load_block(table.column_range(first, count), rows, values.column_range(first, count), &scale[first],
                 &shift[first]);
      for (Index j = first; j < first + count && data_.weighted(); ++j) {
        for (Index i = 0; i < n; ++i) values(i, j) *= roots_[i];
      }
    });
    return values;
  }

  /// A, and `extra` columns of zeros.
  Matrix gather_features(Index extra) const {
    Vector scales(p_);
    for (Index j = 0; j < p_; ++j) scales[j] = scale_ * scale_for(unit(j));
    Matrix a = gather(data_.x, moments_.mean.data(), scales, extra);
    for (Index j = 0; j < p_ && !penalty_.is_uniform(); ++j)
      multiply(a.column(j), 1 / (unit(j) * scale_for(unit(j))), a.rows);
    a.column_range(p_, extra).fill(0);
    return a;
  }

  void pose(bool surveyed, bool in_place) {
    Dataset measured = data_;
    if (!surveyed) measured.x.cols = 0;
    moments_ = column_moments(measured, census_);
    const auto size = [&](Index j) {
      return moments_.deviation[j] + (data_.intercept ? 0 : std::abs(moments_.mean[j]));
    };

    const double root_penalty = std::sqrt(penalty_.l2) * std::sqrt(census_.weight_scale);
    double largest = root_penalty;
    for (Index j = 0; j < measured.x.cols; ++j) largest = std::max(largest, size(j) / unit(j));
    // One scale cannot keep the squares of such columns in range.
    spans_too_far_ = false;
    for (Index j = 0; j < measured.x.cols && !options_.rcond; ++j)
      spans_too_far_ |= size(j) > 0 && std::max(size(j) / unit(j), root_penalty) < 1e-100 * largest;
    scale_ = surveyed ? scale_for(largest) : 1;
    target_scale_.resize(data_.y.cols);
    for (Index t = 0; t < data_.y.cols; ++t) target_scale_[t] = scale_for(size(measured.x.cols + t));

    problem_ = {data_.x,
                data_.intercept ? moments_.mean.data() : nullptr,
                scale_,
                gather(data_.y, moments_.mean.data() + measured.x.cols, target_scale_),
                penalty_.l2 * scale_ * census_.weight_scale * scale_,
                {}};
    for (Index j = 0; j < p_; ++j) {
      problem_.precision = std::max(problem_.precision, precision_of(data_.x.column(j).dtype));
      if (data_.intercept) problem_.offset += census_.total_weight * square(moments_.mean[j] * scale_);
    }
    problem_.offset = std::sqrt(problem_.offset);
    if (data_.intercept) {
      problem_.centring = roots_;
      multiply(problem_.centring.data(), 1 / std::sqrt(squared_norm(roots_.data(), length(roots_))),
               length(roots_));
    }
    if (in_place) return;
    dense_ = gather_features(0);
    problem_.x = Table::of(dense_), problem_.mean = nullptr, problem_.scale = 1;
  }

  Solution restore(Solution solution) const {
    if (solution.status != Status::ok) return solution;
    const Index targets = data_.y.cols;
    solution.intercept.assign(targets, 0.0), solution.total_norm.resize(targets);
    for (Index t = 0; t < targets; ++t) {
      double* coef = solution.coef.column(t);
      const int exponent = std::ilogb(scale_) - std::ilogb(target_scale_[t]);
      // In two steps, since the ratio of the scales may overflow where the coefficients do not.
      const double half = std::ldexp(1.0, exponent / 2), rest = std::ldexp(1.0, exponent - exponent / 2);
      for (Index j = 0; j < p_; ++j) coef[j] = (coef[j] + 0.0) * half * rest;
      for (const Index j : penalised_) coef[j] /= unit(j);
      if (data_.intercept)
        solution.intercept[t] = moments_.mean[p_ + t] - dot(moments_.mean.data(), coef, p_);
      solution.residual_norm[t] /= target_scale_[t];
      solution.total_norm[t] =
          std::sqrt(squared_norm(problem_.y.column(t), problem_.y.rows)) / target_scale_[t];
    }
    multiply(solution.singular_values.data(), 1 / scale_, length(solution.singular_values));
    if (penalty_) solution.rank = -1;
    return solution;
  }

  /// Ridge is the shortest solution of [A, sqrt(l2) I] w = y, so it is deflated in that form.
  std::optional<Solution> solve_deflated() const {
    const Index n = length(rows_), slack = penalty_ ? n : 0;
    Vector norms(p_ + slack, std::sqrt(problem_.l2)), noise(p_ + slack);
    for (Index j = 0; j < p_; ++j) {
      const double factor = std::sqrt(census_.total_weight) * scale_ / unit(j);
      const double whole = std::hypot(moments_.deviation[j], moments_.mean[j]) * factor;
      norms[j] = data_.intercept ? moments_.deviation[j] * factor : whole;
      noise[j] = factorisation_noise * norms[j] + precision_of(data_.x.column(j).dtype) * whole;
    }
    const Indices heavy = find_heavy_columns(norms, n);
    if (heavy.empty()) return {};
    const Matrix a = gather_features(slack);
    for (Index i = 0; i < slack; ++i) a(i, p_ + i) = norms[p_ + i];
    std::optional<Solution> solution = solve_by_deflation(a, problem_, heavy, noise, options_);
    if (!solution || !penalty_) return solution;
    // Only a well-conditioned form shows that no rounding is being fitted.
    if (solution->cond > options_.max_gram_condition || solution->rank < n - data_.intercept) return {};
    return without_slack(std::move(*solution), Vector(data_.y.cols));
  }

  /// The coefficients past A's are the residuals over sqrt(l2). `leftover` adds to their squares.
  Solution without_slack(Solution solution, const Vector& leftover) const {
    const Index n = solution.coef.rows - p_;
    for (Index t = 0; t < solution.coef.cols; ++t) {
      double* slack = solution.coef.column(t) + p_;
      multiply(slack, std::sqrt(problem_.l2), n);
      solution.residual_norm[t] = std::sqrt(squared_norm(slack, n) + leftover[t]);
    }
    solution.coef = Matrix::copy_of(solution.coef.row_range(0, p_));
    return solution;
  }

  /// By pivoting on the columns, which does not mind their units.
  Solution solve_rows_as_given() {
    dense_ = Matrix();
    // With a cutoff, only a matrix of zeros gets here.
    Options uncut = options_;
    uncut.rcond.reset();
    Solution solution = solve_tall(data_, census_, uncut, penalty_);
    if (options_.rcond) solution.singular_values.resize(length(rows_));
    return solution;
  }

  /// The rows of [A | y] reduced to A's rank, so that a tiny penalty does not fit their rounding.
  Matrix independent_rows(Vector& leftover) const {
    Coordinates coordinates{data_.intercept, p_ + data_.intercept, problem_.y.cols};
    coordinates.shift.resize(coordinates.columns());
    coordinates.precision.assign(coordinates.columns(), precision_of(Dtype::float64));
    const Index first = coordinates.first_feature();
    Matrix rows(dense_.rows, coordinates.columns());
    std::copy(problem_.centring.begin(), problem_.centring.end(), rows.data);
    rows.column_range(first, p_).assign(dense_);
    rows.column_range(first + p_, coordinates.targets).assign(problem_.y);
    const ColumnSizes sizes = column_sizes(coordinates, rows, {});
    const Basis basis = reveal_basis(coordinates, std::move(rows), sizes);
    leftover = basis.leftover;
    return Matrix::copy_of(basis.rows().block(first, first, basis.rank() - first, p_ + coordinates.targets));
  }

  /// The same form, by pivoting.
  Solution solve_augmented() const {
    Vector leftover;
    const Matrix rows = independent_rows(leftover);
    const Index n = rows.rows, targets = problem_.y.cols;
    const Matrix augmented = Matrix::zeros(n, p_ + n);
    augmented.column_range(0, p_).assign(rows);
    for (Index i = 0; i < n; ++i) augmented(i, p_ + i) = std::sqrt(problem_.l2);
    const Dataset data{Table::of(augmented), Table::of(rows.column_range(p_, targets)), {0, n}, {}};
    Options plain;
    if (options_.method == Method::svd) plain.method = Method::svd;
    return without_slack(solve_tall(data, Census(data), plain, {}), leftover);
  }

  /// Takes the unpenalised columns out of the others and of y, and fits them to what is left at the end.
  Solution solve_partly_penalised() const {
    const Index n = dense_.rows, targets = problem_.y.cols, count = length(penalised_);
    const Matrix free(n, length(free_)), others(n, count + targets);
    for (Index j = 0; j < free.cols; ++j) std::copy_n(dense_.column(free_[j]), n, free.column(j));
    for (Index j = 0; j < count; ++j) std::copy_n(dense_.column(penalised_[j]), n, others.column(j));
    others.column_range(count, targets).assign(problem_.y);
    const Matrix explained = solve_dense(free, others, {}).coef;
    add_product(others, -1, free, explained);

    Solution solution = solve_dense(others.column_range(0, count), others.column_range(count, targets),
                                    options_, {problem_.l2});
    if (solution.status != Status::ok) return solution;
    const View free_coef = explained.column_range(count, targets);
    add_product(free_coef, -1, explained.column_range(0, count), solution.coef);
    Matrix coef(p_, targets);
    for (Index t = 0; t < targets; ++t) {
      for (Index j = 0; j < free.cols; ++j) coef(free_[j], t) = free_coef(j, t);
      for (Index j = 0; j < count; ++j) coef(penalised_[j], t) = solution.coef(j, t);
    }
    solution.coef = std::move(coef);
    return solution;
  }

  const Dataset& data_;
  const Census& census_;
  const Options& options_;
  const RidgePenalty& penalty_;
  const Index p_;
  Indices rows_, penalised_, free_;
  Vector roots_, target_scale_;
  Moments moments_;
  double scale_ = 1;
  bool spans_too_far_ = false;
  Matrix dense_;
  DualProblem problem_;
};

}  // namespace

Solution solve_wide(const Dataset& data, const Census& census, const Options& options,
                    const RidgePenalty& penalty, DualFactors* kept) {
  const bool needs_full_rank = options.method == Method::cholesky || options.method == Method::qr;
  if (needs_full_rank && (!penalty || options.rcond)) {
    find_missing(data);
    return Solution::failed(Status::singular);
  }
  // The cutoff is on X as given, which an uneven penalty would have us rescale.
  if (options.rcond && !penalty.is_uniform()) return solve_tall(data, census, options, penalty);
  return WideSolver(data, census, options, penalty).solve(kept);
}

}  // namespace fastls
