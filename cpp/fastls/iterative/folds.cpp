#include "fastls/iterative/folds.hpp"

#include <mutex>
#include <stdexcept>
#include <string>

#include "fastls/core/parallel.hpp"
#include "fastls/iterative/dense_design.hpp"

namespace fastls {
namespace {

/// The rows of each fold. Keeps a reference to the plan.
class FoldRows {
 public:
  /// `present` is empty if all rows are.
  FoldRows(const FoldPlan& plan, Index rows, Indices present)
      : plan_(plan), rows_(rows), present_(std::move(present)) {
    if (plan.contiguous > in_use().count && rows > 0) {
      throw std::invalid_argument("folds is " + std::to_string(plan.contiguous) + ", but only " +
                                  std::to_string(in_use().count) + " rows are in use. Use fewer folds.");
    }
  }

  Index count() const { return plan_.contiguous + length(plan_.splits); }

  Rows test(Index fold) const {
    if (plan_.contiguous == 0) return subset_of(plan_.splits[fold].test);
    // As in scikit-learn's KFold, the first folds take a row more.
    const Index size = in_use().count / count(), longer = in_use().count % count();
    return in_use().range(fold * size + std::min(fold, longer), size + (fold < longer));
  }

  Indices training(Index fold) const {
    if (plan_.contiguous == 0 && plan_.splits[fold].training) return *plan_.splits[fold].training;
    return all_but(test(fold));
  }

  Indices all_but(Rows tested) const {
    Indices others;
    others.reserve(rows_);
    for (Index row = 0, next = 0; row < rows_; ++row) {
      if (next == tested.count || tested[next] != row) others.push_back(row);
      while (next < tested.count && tested[next] == row) ++next;
    }
    return others;
  }

  Rows in_use() const { return present_.empty() ? Rows{0, rows_} : subset_of(present_); }

 private:
  const FoldPlan& plan_;
  Index rows_;
  Indices present_;
};

/// A range is read several times as fast as a list.
Dataset restricted(Dataset data, Rows rows) {
  bool is_range = rows.count > 0;
  for (Index i = 1; i < rows.count && is_range && rows.list != nullptr; ++i)
    is_range = rows[i] == rows[0] + i;
  data.rows = is_range ? Rows{rows[0], rows.count} : rows;
  return data;
}

/// Keeps alive what a design refers to.
template <class Owned>
std::shared_ptr<const Design> with_owner(std::unique_ptr<Design> design, std::shared_ptr<Owned> owned) {
  if (design == nullptr) return nullptr;
  return {design.release(), [owned](const Design* finished) { delete finished; }};
}

class ListedFolds final : public Folds {
 public:
  ListedFolds(DesignOfRows design_of, FoldRows rows)
      : design_of_(std::move(design_of)), rows_(std::move(rows)), whole_(design_of_(nullptr)) {}

  const Design* whole() const override { return whole_.get(); }
  Index count() const override { return rows_.count(); }
  std::shared_ptr<const Design> training(Index fold) const override {
    return design_of(rows_.training(fold));
  }
  std::shared_ptr<const Design> test(Index fold) const override {
    return design_of(listed(rows_.test(fold)));
  }

  std::array<std::shared_ptr<const Design>, 2> leaving_out(Index row) const override {
    const Rows tested = rows_.in_use().range(row, 1);
    return {design_of(rows_.all_but(tested)), design_of(listed(tested))};
  }

 private:
  std::shared_ptr<const Design> design_of(Indices rows) const {
    const auto kept = std::make_shared<Indices>(std::move(rows));
    return with_owner(design_of_(kept.get()), kept);
  }

  DesignOfRows design_of_;
  FoldRows rows_;
  std::unique_ptr<Design> whole_;
};

/// With a Gram, runs of folds are summarised at the leaves of a tree, each of whose nodes merges two. A
/// training set is then the siblings on the way to the root, and the rest of its own run.
class DenseFolds final : public Folds {
 public:
  DenseFolds(const Dataset& data, const FoldPlan& plan, Reading reading)
      : data_(data), census_(data), reading_(reading) {
    if (census_.present == 0) return;
    const bool has_gaps = plan.contiguous > 0 && census_.present < data.rows.count;
    rows_.emplace(plan, data.rows.count, has_gaps ? present_rows(data, census_) : Indices());
    // Each fold is a run of its own, unless the tree would take much more memory than X.
    const double columns = double(data.x.cols + data.y.cols + line_doubles),
                 affordable = std::max(data.rows.count * columns, negligible_entries / 2) /
                              ((data.x.cols + 1) * columns);
    if (reading.by_gram && plan.partition) runs_ = std::min(count(), Index(affordable));
    runs_ > 1 ? summarise_runs()
              : void(whole_ = dense_design(data_, census_, reading.by_gram, reading.with_rows));
  }

  const Design* whole() const override { return whole_.get(); }
  Index count() const override { return rows_->count(); }

  std::shared_ptr<const Design> training(Index fold) const override {
    if (reading_.for_ridge && census_.present - rows_->test(fold).count < data_.x.cols)
      return design_of(rows_->training(fold), false);
    if (tree_.empty()) return design_of(rows_->training(fold), reading_.by_gram);
    const Index run = fold * runs_ / count();
    Correlations others = summarise(run, fold);
    for (Index node = runs_ + run; node > 1; node /= 2) others = merged(others, tree_[node ^ 1]);
    return summary_of(
        others, [this, fold, rows = std::make_shared<Indices>(), once = std::make_shared<std::once_flag>()] {
          std::call_once(*once, [&] { *rows = rows_->training(fold); });
          return restricted(data_, subset_of(*rows));
        });
  }

  std::shared_ptr<const Design> test(Index fold) const override {
    const Rows rows = rows_->test(fold);
    // A narrow Gram takes less time than the residuals of a path.
    const bool by_gram = reading_.by_gram && data_.x.cols <= 64 && rows.count > 64 * data_.x.cols;
    if (tree_.empty() || runs_ < count()) return design_of(listed(rows), by_gram);
    return summary_of(tree_[runs_ + fold], [this, rows] { return restricted(data_, rows); });
  }

  std::array<std::shared_ptr<const Design>, 2> leaving_out(Index row) const override {
    return {design_of(rows_->all_but({row, 1}), reading_.by_gram), design_of({row}, false)};
  }

 private:
  /// The folds of a run, but for one.
  Correlations summarise(Index run, Index left_out) const {
    const Index first = ceil_div(run * count(), runs_), end = ceil_div((run + 1) * count(), runs_);
    const bool is_one_fold = end == first + 1 && first != left_out;
    Indices gathered;
    for (Index fold = first; fold < end && !is_one_fold; ++fold) {
      const Rows rows = rows_->test(fold);
      for (Index i = 0; i < rows.count && fold != left_out; ++i) gathered.push_back(rows[i]);
    }
    const Dataset part = restricted(data_, is_one_fold ? rows_->test(first) : subset_of(gathered));
    Census census(part);
    census.weight_scale = census_.weight_scale;
    return census.present > 0 ? correlations_of(part, census) : Correlations();
  }

  void summarise_runs() {
    tree_.resize(2 * runs_);
    parallel_for(runs_, double(data_.rows.count) * square(data_.x.cols + 4),
                 [&](Index run) { tree_[runs_ + run] = summarise(run, -1); });
    for (Index end = runs_, first; end > 1; end = first) {
      first = ceil_div(end, 2);
      parallel_for(end - first, 16.0 * (end - first) * square(data_.x.cols), [&](Index i) {
        tree_[first + i] = merged(tree_[2 * (first + i)], tree_[2 * (first + i) + 1]);
      });
    }
    whole_ = summary_of(std::exchange(tree_[1], {}), [this] { return data_; });
  }

  std::unique_ptr<Design> summary_of(const Correlations& correlations, std::function<Dataset()> data) const {
    return correlations.nobs > 0 ? dense_design(correlations, data_.intercept, std::move(data)) : nullptr;
  }

  std::shared_ptr<const Design> design_of(Indices rows, bool by_gram) const {
    struct Part {
      Indices rows;
      Vector weights;
      Dataset data;
      std::optional<Census> census;
    };
    const auto part = std::make_shared<Part>();
    part->data = restricted(data_, subset_of(part->rows = std::move(rows)));
    const bool repeats = std::adjacent_find(part->rows.begin(), part->rows.end()) != part->rows.end();
    if (!by_gram && !reading_.for_ridge && !repeats && part->data.rows.list != nullptr &&
        2 * length(part->rows) > data_.rows.count) {
      // Many passes over all rows, with weights of 0, take less time than many over a list.
      part->weights.resize(data_.rows.count);
      for (const Index row : part->rows) part->weights[row] = data_.weighted() ? data_.weights[row] : 1;
      part->data = data_;
      part->data.weights = {reinterpret_cast<const char*>(part->weights.data()), sizeof(double)};
    }
    if (part->census.emplace(part->data).present == 0) return nullptr;
    return with_owner(dense_design(part->data, *part->census, by_gram), part);
  }

  const Dataset data_;
  const Census census_;
  const Reading reading_;
  std::optional<FoldRows> rows_;
  Index runs_ = 0;
  Array<Correlations> tree_;  // Node i merges 2 i and 2 i + 1, and the leaves come last.
  std::unique_ptr<Design> whole_;
};

}  // namespace

std::unique_ptr<Folds> folds_of(DesignOfRows design_of, Index rows, Indices present, const FoldPlan& plan) {
  return std::make_unique<ListedFolds>(std::move(design_of), FoldRows(plan, rows, std::move(present)));
}

std::unique_ptr<Folds> dense_folds(const Dataset& data, const FoldPlan& plan, Reading reading) {
  return std::make_unique<DenseFolds>(data, plan, reading);
}

}  // namespace fastls
