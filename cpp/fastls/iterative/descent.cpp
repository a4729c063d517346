#include "fastls/iterative/descent.hpp"

#include <stdexcept>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/iterative/dense_design.hpp"
#include "fastls/iterative/epochs.hpp"

namespace fastls {
namespace {

// The estimate of the curvature is from below.
constexpr double curvature_margin = 1.05;
// With a given momentum, a mini-batch's step shrinks by this whenever noise has kept an epoch from lowering
// the loss. It recovers slowly, or it would die out while a flat valley is still to be crossed.
constexpr double step_decay = 0.6, step_recovery = 1.1;
// An epoch's steps that add up to more than this gain little but noise.
constexpr double max_epoch_reach = 100;
// Momentum or noise can raise the loss for a while, but not by this much.
constexpr double max_loss_growth = 1e8;

// Slopes that are carried from step to step are worked out afresh this often, and below this size.
constexpr Index survey_every = 16;
constexpr double least_carried_slope = 1e-6;

class Descent {
 public:
  Descent(const Dataset& data, const Census& census, const Design& design, const Options& options)
      : options_(options),
        landscape_(design, options),
        targets_(design.targets),
        position_(landscape_.start()),
        velocity_(Matrix::zeros(landscape_.size(), targets_)),
        downhill_(landscape_.size(), targets_),
        changes_(landscape_.size(), targets_),
        losses_(targets_),
        optimality_(targets_),
        curvatures_(targets_),
        counts_(targets_),
        histories_(options.keep_history ? targets_ : 0) {
    if (settings_.batch_size > 0 && settings_.batch_size < census.present)
      epochs_.emplace(data, census, landscape_, settings_);
    for (Vector& history : histories_) history.reserve(std::min<Index>(options.max_iter, 512));
  }

  Solution run() {
    const double momentum = settings_.momentum.value_or(0), limit = 2 * (1 + momentum);
    if (settings_.step && *settings_.step * landscape_.curvature_bound() >= limit &&
        !(*settings_.step * landscape_.steepest_curvature() <= limit * (1 + 1e-12)))
      return diverged();
    const double first_step = choose_step();
    steps_.assign(targets_, first_step);
    landscape_.survey(position_, downhill_, losses_.data(), optimality_.data());
    for (const double loss : losses_) {
      if (!(loss < infinity))
        throw std::invalid_argument("init is so large that its loss overflows. Leave it out.");
    }
    const Vector first_losses = losses_;
    Vector earlier_losses = losses_, longest_steps = steps_;
    std::optional<double> step_to_spend;
    const Index check_every = landscape_.size() * targets_ < 256 ? 256 : 1;
    for (Index iteration = 1; iteration <= options_.max_iter && note_progress(); ++iteration) {
      if ((iteration & (check_every - 1)) == 0) check_interrupt();
      is_conjugate() ? take_best_steps() : take_steps();
      if (!is_conjugate() || iteration % survey_every == 0 || !assess_carried_slopes())
        landscape_.survey(position_, downhill_, losses_.data(), optimality_.data());
      for (Index t = 0; t < targets_; ++t) {
        if (!(losses_[t] <= max_loss_growth * (1 + first_losses[t]))) return diverged();
        if (settings_.step) continue;
        if (epochs_ && is_conjugate()) {
          steps_[t] *= double(iteration) / double(iteration + 1);
        } else if (epochs_ && losses_[t] < earlier_losses[t]) {
          steps_[t] = std::min(steps_[t] * step_recovery, longest_steps[t]);
        } else if (epochs_ && steps_[t] > 0) {
          if (!step_to_spend) step_to_spend = std::min(first_step, epochs_->longest_step_to_spend());
          epochs_->stop_carrying_momentum(t), longest_steps[t] = *step_to_spend;
          steps_[t] = std::min(steps_[t], longest_steps[t]) * step_decay;
        }
        // Only a step that the estimate made too long can undo all progress.
        if (!epochs_ && losses_[t] > 2 * first_losses[t] + 1e-9 && losses_[t] > earlier_losses[t])
          steps_[t] /= 2;
        earlier_losses[t] = losses_[t];
      }
    }
    for (Index t = 0; t < targets_ && settings_.step && !epochs_ && momentum == 0; ++t) {
      if (losses_[t] > first_losses[t] * (1 + 1e-9) + 1e-9) return diverged();
    }
    return finish();
  }

 private:
  double choose_step() const {
    if (!is_conjugate()) return settings_.step ? *settings_.step : stable_step();
    return epochs_ ? std::min(stable_step(), max_epoch_reach / double(epochs_->batches())) : 1;
  }

  double stable_step() const {
    // A single row's curvature bounds that of all, and an automatic step scales the ridge's to 1 at most.
    const bool singly = epochs_ && settings_.batch_size == 1 && !settings_.step;
    const double curvature = curvature_margin * (singly ? 1 : landscape_.steepest_curvature()) +
                             (epochs_ ? epochs_->row_curvature() : 0);
    return curvature > 0 ? (epochs_ ? 1 - settings_.momentum.value_or(0) : 1) / curvature : 1;
  }

  Solution diverged() const {
    Solution solution = Solution::failed(Status::not_converged);
    solution.nobs = landscape_.design.nobs, solution.stable_step = stable_step();
    return solution;
  }

  /// Stops the targets that have converged, and returns whether any goes on.
  bool note_progress() {
    bool going = false;
    for (Index t = 0; t < targets_; ++t) {
      if (optimality_[t] <= options_.tol && options_.tol > 0) {
        steps_[t] = 0;
        continue;
      }
      going = true, ++counts_[t];
      if (options_.keep_history) histories_[t].push_back(losses_[t]);
    }
    return going;
  }

  bool is_conjugate() const { return !settings_.step && !settings_.momentum; }

  void take_steps() {
    if (epochs_) {
      const Matrix moves = epochs_->run(position_, steps_.data());
      for (Index t = 0; t < targets_; ++t)
        add_multiple(position_.column(t), 1, moves.column(t), position_.rows);
      return;
    }
    const double momentum = settings_.momentum.value_or(0);
    for (Index t = 0; t < targets_; ++t) {
      const double step = steps_[t];
      if (step == 0) continue;
      double *u = position_.column(t), *moves = velocity_.column(t), *push = downhill_.column(t);
      landscape_.precondition(push);
      for (Index j = 0; j < position_.rows; ++j) u[j] += moves[j] = momentum * moves[j] + step * push[j];
    }
  }

  /// The momentum and the step that lower the loss most, which makes this conjugate gradients. An
  /// epoch's move serves as the preconditioned slopes.
  void take_best_steps() {
    const Index size = landscape_.size();
    const Matrix pushes =
        epochs_ ? epochs_->run(position_, steps_.data(), downhill_) : Matrix::copy_of(downhill_);
    for (Index t = 0; t < targets_; ++t) {
      double *push = pushes.column(t), *moves = velocity_.column(t);
      if (!epochs_) landscape_.precondition(push);
      const double momentum = curvatures_[t] > 0 ? dot(push, changes_.column(t), size) / curvatures_[t] : 0;
      for (Index j = 0; j < size; ++j) moves[j] = push[j] + momentum * moves[j];
    }
    landscape_.slope_changes(velocity_, changes_);
    for (Index t = 0; t < targets_; ++t) {
      double *u = position_.column(t), *moves = velocity_.column(t);
      const double curvature = -dot(moves, changes_.column(t), size);
      // Slopes and curvatures that are only rounding would send it far along directions that X lacks.
      const bool clear = optimality_[t] > 8 * epsilon * std::sqrt(1 + squared_norm(u, size));
      curvatures_[t] = clear ? std::max(curvature, 16 * epsilon * squared_norm(moves, size)) : 0;
      if (!(steps_[t] > 0 && curvatures_[t] > 0)) continue;
      const double step = dot(moves, downhill_.column(t), size) / curvatures_[t];
      add_multiple(u, step, moves, size), add_multiple(downhill_.column(t), step, changes_.column(t), size);
    }
  }

  /// Saves half the products, while the slopes are far above the rounding that carrying them adds up.
  bool assess_carried_slopes() {
    landscape_.assess(position_, downhill_, losses_.data(), optimality_.data());
    for (Index t = 0; t < targets_; ++t) {
      if (steps_[t] > 0 && !(optimality_[t] > std::max(options_.tol, least_carried_slope))) return false;
    }
    return true;
  }

  Solution finish() {
    Array<Point> points;
    for (Index t = 0; t < targets_; ++t) {
      Point& point = points.emplace_back(landscape_.to_user(position_.column(t), t));
      point.optimality = optimality_[t], point.n_iter = counts_[t];
      point.status = point.optimality <= options_.tol ? Status::ok : Status::not_converged;
      if (!options_.keep_history) continue;
      // A target that starts at its optimum still fills its column of the history.
      if (histories_[t].empty() && targets_ > 1) histories_[t].push_back(losses_[t]);
      const double unit = landscape_.loss_unit(t);
      for (double& loss : histories_[t]) loss *= unit;
    }
    Solution solution = to_solution(landscape_.design, points, histories_);
    solution.method = Method::gd;
    return solution;
  }

  const Options& options_;
  const DescentOptions& settings_ = options_.descent;
  const Landscape landscape_;
  const Index targets_;
  std::optional<Epochs> epochs_;
  Matrix position_, velocity_, downhill_;
  Matrix changes_;  // Of `downhill_`, along `velocity_`.
  Vector losses_, optimality_, steps_;
  Vector curvatures_;  // Along `velocity_`.

  Indices counts_;
  Array<Vector> histories_;
};

}  // namespace

Solution solve_by_descent(const Dataset& data, const Census& census, const Options& options) {
  // A step on the rows takes as long as some 100 columns of the Gram, counting the search for its length.
  // Single rows need no search.
  const Index columns_per_step = options.descent.batch_size == 1 ? 60 : 100;
  const bool by_gram = gram_pays(data, options) && data.x.cols / columns_per_step <= options.max_iter;
  const std::unique_ptr<Design> design = dense_design(data, census, by_gram);
  return Descent(data, census, *design, options).run();
}

}  // namespace fastls
