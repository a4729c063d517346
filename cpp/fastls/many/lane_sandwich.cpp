#include "fastls/many/lane_sandwich.hpp"

#include "fastls/inference/clusters.hpp"
#include "fastls/inference/corrections.hpp"
#include "fastls/many/lane_products.hpp"

namespace fastls {
namespace {

using Kind = CovarianceRequest;

// The root's own error grows by the inverse of 1 - leverage, and by the root of the meat's condition.
constexpr double min_slack = 1e-2, min_pivot_share = 1e-4;

}  // namespace

LaneSandwich::LaneSandwich(const CovarianceRequest& request, const LaneTile& tile, const LaneResults& results,
                           Index max_rows)
    : request_(request),
      tile_(tile),
      results_(results),
      size_(results.fits.parameters),
      scores_((max_rows + request.lags) * size_),
      meat_((size_ + gram_overhang) * size_) {}

void LaneSandwich::adjust(const LaneSources& sources, Lanes* record) {
  Lanes& trusted = record[LaneResults::trusted];
  if (!is_positive(trusted).any()) return;
  const Lanes slack = write_scores(record);
  Lanes clusters = Lanes::zero();
  const Index sums = request_.kind == Kind::hac       ? sum_windows()
                     : request_.kind == Kind::cluster ? sum_clusters(sources, clusters)
                                                      : tile_.rows;
  lane_gram(row(0), sums, size_, size_, meat_.data());
  trusted = trusted & factor_meat() & (Lanes::all(min_slack) < slack);

  const Lanes scale = square_root(correction(request_, record[LaneResults::nobs], size_, clusters));
  Lanes* const root = record + results_.root();
  for (Index j = size_ - 1; j >= 0; --j) {
    for (Index i = 0; i <= j; ++i) {
      Lanes sum = Lanes::zero();
      for (Index k = i; k <= j; ++k) sum = multiply_add(root[i + k * size_], meat_[k * size_ + j], sum);
      root[i + j * size_] = sum * scale;
    }
  }
  results_.measure_root(record);
  if (request_.kind == Kind::cluster) record[results_.test_freedom()] = clusters - Lanes::all(1);
}

Lanes LaneSandwich::write_scores(const Lanes* record) {
  const Index size = size_, features = tile_.features, first = size - features;
  const Lanes *const coef = record + results_.coef(0), *const root = record + results_.root();
  const Lanes one = Lanes::all(1), unit = square_root((record[LaneResults::nobs] - Lanes::all(double(size))) /
                                                      record[results_.rss(0)]);
  for (Index i = 0; i < tile_.rows && first > 0; ++i)
    *row(i) = tile_.has_weights ? square_root(tile_.weights[i]) * root[0] : root[0];
  lane_whiten(tile_, root + first * size + first, size, row(0) + first);
  Lanes least_slack = one;
  for (Index i = 0; i < tile_.rows; ++i) {
    const Lanes* const values = tile_.row(i);
    Lanes *const scores = row(i), residual = values[features], slack = one;
    for (Index j = 0; j < features; ++j) residual = subtract_product(values[j], coef[j], residual);
    for (Index j = 0; j < size; ++j) slack = subtract_product(scores[j], scores[j], slack);
    least_slack = smaller(least_slack, slack);
    residual = adjust_for_leverage(request_.kind, residual * unit, slack);
    for (Index j = 0; j < size; ++j) scores[j] = scores[j] * residual;
  }
  return least_slack;
}

Index LaneSandwich::sum_windows() {
  const Index windows = tile_.rows + request_.lags, count = windows * size_,
              span = (request_.lags + 1) * size_;
  std::fill(row(tile_.rows), row(windows), Lanes::zero());
  // Lags count only the rows that are present.
  for (int lane = 0; lane < lane_count && tile_.has_weights; ++lane) {
    for (Index i = 0, kept = 0; i < tile_.rows; ++i) {
      if (!is_present(i, lane) || kept++ == i) continue;
      for (Index j = 0; j < size_; ++j)
        scalars(row(kept - 1) + j)[lane] = std::exchange(scalars(row(i) + j)[lane], 0);
    }
  }
  // As differences of running sums, which are exactly 0 past a lane's last window.
  Lanes* const values = row(0);
  for (Index i = size_; i < count; ++i) values[i] += values[i - size_];
  for (Index i = count - 1; i >= span; --i) values[i] = values[i] - values[i - span];
  return windows;
}

Index LaneSandwich::sum_clusters(const LaneSources& sources, Lanes& cluster_counts) {
  // Clusters are numbered as they appear, so a sum lies no later than the rows that are added to it.
  const auto add_up = [&](const Clusters& clusters, int lane, const auto& entry) {
    for (Index i = 0; i < sources.places[lane].rows.count; ++i) {
      if (clusters.codes[i] == i) continue;
      for (Index j = 0; j < size_; ++j) {
        auto& score = entry(row(i) + j);
        entry(row(clusters.codes[i]) + j) += score;
        score = std::decay_t<decltype(score)>();
      }
    }
  };
  const auto clusters_of = [&](int lane) {
    return Clusters(request_, sources.places[lane].rows, [&](Index i) { return is_present(i, lane); });
  };
  const Rows rows = sources.places[0].rows;
  const auto has_same_rows = [&](const Place& place) {
    return place.rows.first == rows.first && place.rows.list == rows.list;
  };
  if (!tile_.has_weights && std::all_of(sources.places, sources.places + lane_count, has_same_rows)) {
    const Clusters clusters = clusters_of(0);
    add_up(clusters, 0, [](Lanes* value) -> Lanes& { return *value; });
    cluster_counts = Lanes::all(double(clusters.count));
    return clusters.count;
  }
  double counts[lane_count];
  for (int lane = 0; lane < lane_count; ++lane) {
    const Clusters clusters = clusters_of(lane);
    add_up(clusters, lane, [lane](Lanes* value) -> double& { return scalars(value)[lane]; });
    counts[lane] = double(clusters.count);
  }
  cluster_counts = Lanes::load(counts);
  return Index(cluster_counts.largest());
}

Lanes LaneSandwich::factor_meat() {
  const auto at = [this](Index i, Index j) -> Lanes& { return meat_[i * size_ + j]; };
  Lanes largest = Lanes::zero(), is_accurate = every_lane();
  for (Index j = 0; j < size_; ++j) largest = larger(largest, at(j, j));
  // From the last column back, so that the product with the classical root is again an upper triangle.
  for (Index j = size_ - 1; j >= 0; --j) {
    is_accurate = is_accurate & (Lanes::all(min_pivot_share) * largest < at(j, j));
    const Lanes inverse = Lanes::all(1) / square_root(at(j, j));
    for (Index i = 0; i <= j; ++i) at(i, j) = at(i, j) * inverse;
    for (Index i = 0; i < j; ++i) {
      for (Index k = i; k < j; ++k) at(i, k) = subtract_product(at(i, j), at(k, j), at(i, k));
    }
  }
  return is_accurate;
}

}  // namespace fastls
