#include "fastls/many/refits.hpp"

#include <cmath>

#include "fastls/many/workers.hpp"
#include "fastls/solve/solve.hpp"
#include "fastls/stream/pooled.hpp"

namespace fastls {
namespace {

// Weights underflow after this many.
constexpr double max_halflives = 1075;
// Rows become pieces this many at a time. The first few blocks are quicker to read again.
constexpr Index block_rows = 64, min_pooled_rows = 4 * block_rows;
// Weights are rescaled by powers of 2 to this, which keeps each piece in a band of `pieces_of`.
constexpr double band_bits = 12;

/// Adds a piece to its band, and keeps the heaviest band first.
void add_piece(Array<Piece>& bands, Piece piece) {
  const double scale = piece.coordinates.weight_scale;
  const auto band = std::find_if(bands.begin(), bands.end(),
                                 [=](const Piece& other) { return other.coordinates.weight_scale >= scale; });
  if (band == bands.end() || band->coordinates.weight_scale != scale) {
    bands.insert(band, std::move(piece));
    return;
  }
  Array<Piece> pair;
  pair.push_back(std::move(*band)), pair.push_back(std::move(piece));
  *band = merge(pair);
}

/// `pieces_of` drops no rows of its own.
Pieces pieces_of_present(Dataset data) {
  const Census census(data);
  Indices present;
  for (Index i = 0; i < data.rows.count; ++i) {
    if (census.weight(data, i) > 0) present.push_back(data.rows[i]);
  }
  if (present.empty()) return {};
  data.rows = {0, length(present), present.data()}, data.drop_missing = false;
  return pieces_of(data);
}

/// Divides the weights by 2^bits, and drops the bands that underflow.
void fade(Array<Piece>& bands, double bits) {
  for (Piece& piece : bands) piece.coordinates.weight_scale *= std::exp2(bits);
  while (!bands.empty() && bands.back().coordinates.weight_scale == infinity) bands.pop_back();
}

/// Is quickest when the windows come in order. Its answers do not depend on that.
class WindowFitter {
 public:
  WindowFitter(const RollingPlan& plan, const Options& options) : plan_(plan), options_(options) {}

  Solution fit(Index series, Index end, Index nobs) {
    const Index length = plan_.window.length, first = length > 0 ? std::max<Index>(end + 1 - length, 0) : 0;
    if (length > 0 || end < min_pooled_rows)
      return solve(rows_of(series, first, end + 1, age_of(end)), options_);

    if (series != series_ || end < done_) series_ = series, done_ = 0, origin_ = 0, bands_.clear();
    for (; done_ + block_rows <= end; done_ += block_rows) origin_ = extend(bands_, done_ + block_rows);
    Pieces pieces;
    for (const Piece& piece : bands_)
      pieces.bands.push_back({piece.coordinates, Matrix::copy_of(piece.lower)});
    fade(pieces.bands, bits_of(end, extend(pieces.bands, end + 1)));
    if (pieces.bands.empty()) return Solution::failed(Status::no_rows);
    pieces.nobs = nobs;
    return solve_pooled(pieces, plan_.data.intercept, options_);
  }

 private:
  /// In halflives since the series began.
  double age_of(Index row) const { return double(row) / plan_.window.halflife; }
  /// The logarithm of a row's factor, if that is 1 at the age `origin`.
  double bits_of(Index row, double origin) const {
    return plan_.decay < 1 ? std::fma(-origin, plan_.window.halflife, double(row)) / plan_.window.halflife
                           : 0;
  }

  /// Adds the rows from `done_` to `end` to bands whose origin is `origin_`. Returns their new one.
  double extend(Array<Piece>& bands, Index end) {
    const double origin = band_bits * std::floor(age_of(end - 1) / band_bits);
    fade(bands, origin - origin_);
    for (Piece& piece : pieces_of_present(rows_of(series_, done_, end, origin)).bands)
      add_piece(bands, std::move(piece));
    return origin;
  }

  Dataset rows_of(Index series, Index first, Index end, double origin) {
    Dataset data = plan_.data;
    data.rows = plan_.series[series].range(first, end - first);
    if (plan_.decay == 1) return data;
    if (weights_.data == nullptr) weights_ = Matrix(data.x.rows, 1);
    for (Index i = 0; i < data.rows.count; ++i) {
      const Index row = data.rows[i];
      weights_.data[row] = (data.weighted() ? data.weights[row] : 1) * std::exp2(bits_of(first + i, origin));
    }
    data.weights = Table::of(weights_).column(0);
    return data;
  }

  const RollingPlan& plan_;
  const Options& options_;
  Index series_ = -1, done_ = 0;
  double origin_ = 0;
  Array<Piece> bands_;  // Of the series' first `done_` rows.
  Matrix weights_;      // Only those that are needed are written.
};

}  // namespace

bool Refits::is_fading(Index series, Index end) const {
  // Fading multiplies the condition by 1,000 in this many halflives, which no trend in the columns comes
  // near.
  constexpr double halflives = 20, least_growth = 100;
  const auto condition = [&](Index i) {
    return fits_.cond[fits_.index(plan_.series[series][i], plan_.first_target)];
  };
  const double earlier = double(end) - std::ceil(halflives * plan_.window.halflife);
  return earlier >= 0 && condition(end) > max_faded_condition &&
         condition(end) > least_growth * condition(Index(earlier));
}

Array<Refits::End> Refits::choose() const {
  Array<End> ends;
  const double reach = max_halflives * plan_.window.halflife;
  for (Index series = 0; series < length(plan_.series); ++series) {
    // More rows never lower the rank. So where it falls, rounding has hidden the faded ones.
    Vector expiries(fits_.features + 1, -1.0);
    Index highest = 0;
    for (Index i = 0; i < plan_.lengths[series]; ++i) {
      const Index row = plan_.series[series][i];
      const Mark mark = marks_[row];
      bool is_wanted = mark == Mark::demanded || mark == Mark::presumed;
      if (mark != Mark::demanded && plan_.decay < 1 && fits_.rank != nullptr) {
        const Index rank = fits_.rank[fits_.index(row, plan_.first_target)];
        if (mark != Mark::presumed) expiries[rank] = double(i) + reach, highest = std::max(highest, rank);
        while (highest > 0 && expiries[highest] < double(i)) --highest;
        is_wanted = mark == Mark::presumed
                        ? rank != highest
                        : mark == Mark::suspected && (rank < highest || is_fading(series, i));
      }
      if (is_wanted) ends.push_back({series, i});
    }
  }
  return ends;
}

void Refits::run(double* forecast) const {
  if (!any_) return;
  const Array<End> ends = choose();
  constexpr Index step = 16;
  parallel_workers(ceil_div(length(ends), step), 1e5 * length(ends), [&](Index) {
    return [&, fitter = WindowFitter(plan_, options_)](Index task) mutable {
      for (Index i = task * step; i < std::min((task + 1) * step, length(ends)); ++i) {
        const auto [series, end] = ends[i];
        const Index row = plan_.series[series][end];
        const Index nobs = fits_.nobs[fits_.index(row, plan_.first_target)];
        Solution solution = fitter.fit(series, end, nobs);
        solution.nobs = nobs;
        plan_.store(fits_, row, solution);
        if (forecast != nullptr) plan_.forecast_after(fits_, series, end, 1, forecast);
      }
    };
  });
}

}  // namespace fastls
