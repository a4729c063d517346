#include "fastls/iterative/ridge_path.hpp"

#include <map>
#include <stdexcept>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/ridge_spectrum.hpp"

namespace fastls {
namespace {

// Ridge fits are dense, so only this many are made and checked at a time.
constexpr Index fits_per_pass = 48;
constexpr Index max_sparse_spectrum_order = 5000;

class RidgePath {
 public:
  RidgePath(const Array<Objective>& objectives, const Array<Strength>& strengths, const Progress& progress,
            Fits& fits, Errors* errors)
      : objectives_(objectives),
        design_(objectives[0].design),
        strengths_(strengths),
        progress_(progress),
        fits_(fits),
        errors_(errors),
        plans_(strengths.size(), Plan::skip) {}

  Indices run(const Indices& points, const Indices& to_fit) {
    if (design_.sweeps && std::min(design_.features, design_.rows) > max_sparse_spectrum_order)
      throw std::length_error(
          "folds=\"loo\" on a sparse X needs at most 5,000 rows or columns. Use a number of folds.");
    for (const Index point : to_fit) plans_[point] = Plan::fit;
    const Array<Indices> bands = bands_of(points);
    const bool affordable =
        length(bands) * square(design_.features) <= std::max(design_.entries, negligible_entries);
    parallel_for(length(bands), affordable ? length(bands) * design_.entries * design_.features : 0,
                 [&](Index band) { run_band(bands[band]); });
    Indices left;
    for (const Index point : to_fit) {
      if (plans_[point] == Plan::leave) left.push_back(point);
    }
    return left;
  }

 private:
  enum class Plan : char { skip, fit, leave };

  /// A square design fits every row exactly, which leaves the p x p form no digits for their errors.
  bool is_wide() const {
    return design_.features + (errors_ != nullptr ? 1 + design_.intercept : 0) > design_.rows;
  }

  bool sure_fits_only() const { return objectives_[0].options.sure_fits_only; }

  /// Each band takes one decomposition.
  Array<Indices> bands_of(const Indices& points) const {
    if (is_wide()) return {points};
    // In flops for each column: a factor, and for leverages its inverse and a pass over the rows.
    const double order = double(design_.features), pass = errors_ != nullptr ? design_.entries : 0,
                 reading = errors_ != nullptr ? 80.0 * design_.rows : 0;
    const double alone = (errors_ != nullptr ? 2 : 1) * square(order) / 3 + 200 * order + pass + reading;
    const bool singly = length(points) * alone <= spectrum_flops(order) / order + 2 * pass + reading;
    Array<Indices> bands;
    for (const Index point : points) {
      const double reach = strengths_[point].l2 * (singly ? 1 : max_band_ratio);
      if (bands.empty() || reach < strengths_[bands.back()[0]].l2) bands.emplace_back();
      bands.back().push_back(point);
    }
    return bands;
  }

  void run_band(const Indices& band) {
    Vector l2;
    for (const Index point : band) l2.push_back(strengths_[point].l2);
    const auto spectrum = is_wide() ? wide_spectrum(objectives_[0], l2, errors_ != nullptr)
                                    : tall_spectrum(objectives_[0], l2.back(), l2[0]);
    if (errors_ != nullptr) record_errors(*spectrum, band, l2);
    const Indices best = errors_ != nullptr && errors_->fit_best_only ? best_points(band) : Indices();
    Array<RidgeFit> wanted;
    for (const Index point : band) {
      const double curvature = spectrum->curvature(strengths_[point].l2);
      const bool unsure = sure_fits_only() && curvature < RidgeSpectrum::sure_curvature;
      for (Index t = 0; t < design_.targets && plans_[point] == Plan::fit; ++t) {
        if (unsure || (!best.empty() && point != best[t] && point != best.back())) {
          fits_[t][point].optimality = not_a_number;
        } else if (curvature < RidgeSpectrum::least_curvature && design_.solve_directly) {
          plans_[point] = Plan::leave;
        } else {
          wanted.push_back({point, t, strengths_[point].l2});
        }
      }
    }
    const Index count = length(wanted), step = ceil_div(count, ceil_div(count + 1, fits_per_pass));
    parallel_ranges(count, step, count * design_.features * (1000 + 4.0 * design_.rows),
                    [&](Index first, Index size) {
                      fit(*spectrum, {wanted.begin() + first, wanted.begin() + first + size});
                    });
  }

  void record_errors(const RidgeSpectrum& spectrum, const Indices& band, const Vector& l2) const {
    const Index targets = design_.targets;
    const View of_rows = errors_->of_rows;
    Array<double*> kept;
    for (Index c = 0; c < length(band) * targets && of_rows.cols > 0; ++c)
      kept.push_back(of_rows.column(band[c / targets] * targets + c % targets));
    LeaveOneOut found = spectrum.leave_one_out(l2, kept);
    settle_doubts(found, l2, kept);
    const Array<ErrorSums>& sums = found.sums;
    const double rows = double(design_.nobs);
    for (Index c = 0; c < length(sums); ++c) {
      const Index point = band[c / targets], t = c % targets;
      const double mean = errors_->mean(point, t) = sums[c].squares / rows;
      errors_->spread(point, t) =
          std::sqrt(std::max(sums[c].fourths / rows - square(mean), 0.0) / (rows - 1));
      errors_->weighted(point, t) = sums[c].weighted;
    }
  }

  void settle_doubts(LeaveOneOut& found, const Vector& l2, const Array<double*>& kept) const {
    std::map<Index, Indices> by_row;
    for (const auto& [row, s] : found.doubtful) by_row[row].push_back(s);
    for (const auto& [row, places] : by_row) {
      Array<Strength> strengths;
      for (const Index s : places) strengths.push_back({0, l2[s]});
      const Matrix errors = errors_->refit_without(row, strengths), one(1, 1);
      design_.load({design_.ones(), 1}, row, one);
      for (Index i = 0; i < errors.rows; ++i) {
        for (Index t = 0, c = places[i] * errors.cols; t < errors.cols; ++t, ++c) {
          constexpr double factor = 1;
          found.sums[c].add(&errors(i, t), &factor, one.data, 1);
          if (!kept.empty()) kept[c][row] = errors(i, t);
        }
      }
    }
  }

  /// By the weighted error: each target's, and last that of their sum.
  Indices best_points(const Indices& band) const {
    Indices best(design_.targets + 1, band[0]);
    double least = infinity;
    for (const Index point : band) {
      double total = 0;
      for (Index t = 0; t < design_.targets; ++t) {
        const double error = errors_->weighted(point, t);
        if (error < errors_->weighted(best[t], t)) best[t] = point;
        total += error * square(objectives_[t].unit);
      }
      if (total < least) least = total, best.back() = point;
    }
    return best;
  }

  /// Few rows give threads little to share, so runs of a wide design's columns get a sum each.
  Matrix fitted(View coefficients) const {
    const Index features = design_.features,
                runs = std::clamp<Index>(features / (16 * design_.rows + 512), 1, 32);
    Array<Matrix> sums(runs);
    parallel_for(runs, (16.0 + 2 * coefficients.cols) * design_.entries, [&](Index run) {
      const Index first = features * run / runs, count = features * (run + 1) / runs - first;
      sums[run] = Matrix::zeros(design_.rows, coefficients.cols);
      design_.add_combinations({first, count}, coefficients.row_range(first, count), sums[run]);
    });
    for (Index run = 1; run < runs; ++run) {
      for (Index c = 0; c < coefficients.cols; ++c)
        add_multiple(sums[0].column(c), 1, sums[run].column(c), design_.rows);
    }
    return std::move(sums[0]);
  }

  /// As Objective::evaluate, for dense coefficients of any targets. With a Gram, it leaves out the squares.
  Evaluation evaluate(const Array<RidgeFit>& batch, View coefficients) const {
    const Index features = design_.features, count = length(batch);
    Evaluation result{Matrix(features, count), Vector(count)};
    if (design_.has_gram()) {
      for (Index c = 0; c < count; ++c)
        std::copy_n(design_.correlations.column(batch[c].target), features, result.products.column(c));
      parallel_ranges(features, 64, 2 * square(features) * count, [&](Index first, Index size) {
        add_product(result.products.row_range(first, size), -1, design_.gram.row_range(first, size),
                    coefficients);
      });
      return result;
    }
    const Matrix residuals = fitted(coefficients), targets(design_.rows, count);
    Indices columns;
    for (const RidgeFit& each : batch) columns.push_back(features + each.target);
    design_.load(subset_of(columns), 0, targets);
    for (Index c = 0; c < count; ++c) {
      for (Index i = 0; i < design_.rows; ++i) residuals(i, c) = targets(i, c) - residuals(i, c);
      result.squares[c] = squared_norm(residuals.column(c), design_.rows);
    }
    design_.correlate(design_.all(), residuals, result.products);
    return result;
  }

  /// A fit that fails its check is finished by iterating. Sure ones need none, and get no `rss`.
  void fit(const RidgeSpectrum& spectrum, const Array<RidgeFit>& batch) const {
    const Matrix found = spectrum.coefficients(batch);
    const Evaluation checked = sure_fits_only() ? Evaluation() : evaluate(batch, found);
    parallel_for(found.cols, 400.0 * found.rows * found.cols, [&](Index c) {
      const Objective& objective = objectives_[batch[c].target];
      const Strength strength{0, batch[c].l2};

      Sparse u;
      u.support.reserve(found.rows), u.values.reserve(found.rows);
      for (Index j = 0; j < found.rows; ++j) u.add(j, found(j, c));
      Point& point = fits_[objective.target][batch[c].point];
      if (sure_fits_only()) return void(point = objective.to_user(u, not_a_number));
      const double* products = checked.products.column(c);
      point = objective.to_user(
          u, design_.has_gram() ? objective.squares_from_products(u, products) : checked.squares[c]);
      point.optimality = objective.optimality(u, products, objective.level(strength));
      point.method = Method::svd;
      if (point.optimality <= std::max(objective.options.tol, Options().tol)) return;
      point =
          std::move(follow_path(objective, {strength}, point.optimality < 1 ? u : Sparse(), nullptr, {})[0]);
    });
    if (progress_) progress_(found.cols);
  }

  const Array<Objective>& objectives_;
  const Design& design_;
  const Array<Strength>& strengths_;
  const Progress& progress_;
  Fits& fits_;
  Errors* errors_;
  Array<Plan> plans_;
};

}  // namespace

Indices fit_ridge_path(const Array<Objective>& objectives, const Array<Strength>& strengths,
                       const Indices& points, const Indices& to_fit, const Progress& progress, Fits& fits,
                       Errors* errors) {
  return RidgePath(objectives, strengths, progress, fits, errors).run(points, to_fit);
}

}  // namespace fastls
