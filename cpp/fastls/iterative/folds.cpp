#include "fastls/iterative/folds.hpp"

#include <mutex>
#include <stdexcept>
#include <string>

#include "fastls/core/parallel.hpp"
#include "fastls/iterative/dense_design.hpp"

namespace fastls {
namespace {

Array<Split> splits_of(const FoldPlan& plan, const Indices& present) {
  const Index rows = length(present), count = plan.contiguous;
  if (count == 0 || rows == 0) return plan.splits;
  if (count > rows) {
    throw std::invalid_argument("folds is " + std::to_string(count) + ", but only " + std::to_string(rows) +
                                " rows are in use. Use fewer folds.");
  }
  // As in scikit-learn's KFold, the first folds take a row more.
  const auto start = [&](Index fold) {
    return present.begin() + fold * (rows / count) + std::min(fold, rows % count);
  };
  Array<Split> splits(count);
  for (Index fold = 0; fold < count; ++fold) splits[fold].test.assign(start(fold), start(fold + 1));
  return splits;
}

Indices training_rows(const Split& split, Index rows) {
  if (split.training) return *split.training;
  Indices others;
  others.reserve(rows);
  auto next = split.test.begin();
  for (Index row = 0; row < rows; ++row) {
    if (next == split.test.end() || *next != row) others.push_back(row);
    while (next != split.test.end() && *next == row) ++next;
  }
  return others;
}

/// A range is read several times as fast as a list.
Dataset restricted(Dataset data, const Indices& rows) {
  const auto gap = std::adjacent_find(rows.begin(), rows.end(), [](Index a, Index b) { return b != a + 1; });
  data.rows = !rows.empty() && gap == rows.end() ? Rows{rows[0], length(rows)} : subset_of(rows);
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
  ListedFolds(DesignOfRows design_of, Index rows, Array<Split> splits)
      : design_of_(std::move(design_of)),
        rows_(rows),
        splits_(std::move(splits)),
        whole_(design_of_(nullptr)) {}

  const Design* whole() const override { return whole_.get(); }
  Index count() const override { return length(splits_); }
  std::shared_ptr<const Design> training(Index fold) const override {
    const auto rows = std::make_shared<Indices>(training_rows(splits_[fold], rows_));
    return with_owner(design_of_(rows.get()), rows);
  }
  std::shared_ptr<const Design> test(Index fold) const override { return design_of_(&splits_[fold].test); }

 private:
  DesignOfRows design_of_;
  Index rows_;
  Array<Split> splits_;
  std::unique_ptr<Design> whole_;
};

class DenseFolds final : public Folds {
 public:
  DenseFolds(const Dataset& data, const FoldPlan& plan, bool by_gram, bool with_rows)
      : data_(data), census_(data), by_gram_(by_gram) {
    if (census_.present == 0) return;
    splits_ = splits_of(plan, plan.contiguous > 0 ? present_rows(data, census_) : Indices());
    const double columns = double(data.x.cols + data.y.cols + line_doubles),
                 summaries = 3 * count() * data.x.cols * columns;
    if (by_gram && plan.partition && summaries <= std::max(data.rows.count * columns, negligible_entries)) {
      summarise_folds();
    } else {
      whole_ = dense_design(data_, census_, by_gram, with_rows);
    }
  }

  const Design* whole() const override { return whole_.get(); }
  Index count() const override { return length(splits_); }

  std::shared_ptr<const Design> training(Index fold) const override {
    const auto rows = [this, fold] { return training_rows(splits_[fold], data_.rows.count); };
    if (parts_.empty()) return design_of(rows(), by_gram_);
    const auto listed = std::make_shared<Indices>();
    return summary_of(merged(before_[fold], after_[fold]),
                      [this, rows, listed, once = std::make_shared<std::once_flag>()] {
                        std::call_once(*once, [&] { *listed = rows(); });
                        return restricted(data_, *listed);
                      });
  }

  std::shared_ptr<const Design> test(Index fold) const override {
    const Indices& rows = splits_[fold].test;
    if (parts_.empty()) return design_of(rows, false);
    return summary_of(parts_[fold], [this, &rows] { return restricted(data_, rows); });
  }

 private:
  /// Each training set is then the folds before its test set merged with those after it.
  void summarise_folds() {
    parts_.resize(count()), before_.resize(count()), after_.resize(count());
    parallel_for(count(), double(data_.rows.count) * square(data_.x.cols + 4), [&](Index fold) {
      const Dataset part = restricted(data_, splits_[fold].test);
      Census census(part);
      census.weight_scale = census_.weight_scale;
      if (census.present > 0) parts_[fold] = correlations_of(part, census);
    });
    parallel_for(2, 16.0 * count() * square(data_.x.cols), [&](Index side) {
      for (Index fold = 1, back = count() - 2; fold < count(); ++fold, --back) {
        side == 0 ? before_[fold] = merged(before_[fold - 1], parts_[fold - 1])
                  : after_[back] = merged(parts_[back + 1], after_[back + 1]);
      }
    });
    whole_ = summary_of(merged(parts_[0], after_[0]), [this] { return data_; });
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
    part->data = restricted(data_, part->rows = std::move(rows));
    const bool repeats = std::adjacent_find(part->rows.begin(), part->rows.end()) != part->rows.end();
    if (!by_gram && !repeats && part->data.rows.list != nullptr &&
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
  const bool by_gram_;
  Array<Split> splits_;
  Array<Correlations> parts_, before_, after_;
  std::unique_ptr<Design> whole_;
};

}  // namespace

std::unique_ptr<Folds> folds_of(DesignOfRows design_of, Index rows, const Indices& present,
                                const FoldPlan& plan) {
  return std::make_unique<ListedFolds>(std::move(design_of), rows, splits_of(plan, present));
}

std::unique_ptr<Folds> dense_folds(const Dataset& data, const FoldPlan& plan, bool by_gram, bool with_rows) {
  return std::make_unique<DenseFolds>(data, plan, by_gram, with_rows);
}

}  // namespace fastls
