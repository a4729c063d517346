/// Passes of mini-batch gradient descent over shuffled rows.
///
/// An epoch finds its move from where it starts, in coordinates that the preconditioner makes round. Only
/// the steps are serial: meanwhile, other threads gather the next rows and bring them to those coordinates.
#pragma once

#include <random>

#include "fastls/iterative/landscape.hpp"

namespace fastls {

class Epochs {
 public:
  /// Keeps references to the landscape, the options and the data's arrays.
  Epochs(const Dataset& data, const Census& census, const Landscape& landscape,
         const DescentOptions& options);

  Index batches() const { return ceil_div(rows_, options_.batch_size); }
  /// The most that one row can add to the curvature of a batch.
  double row_curvature() const;
  /// Takes a step for each batch, and returns their sum. Each target has its own entry of `steps`.
  ///
  /// If the full `downhill` slopes at `position` are given, a batch tells only how the slopes have changed
  /// since. Its noise then vanishes with the distance to the optimum (Johnson and Zhang's SVRG).
  Matrix run(View position, const double* steps, View downhill = {});
  /// Drops the target's momentum. From now on, what is left of it at the end of an epoch is spent at once:
  /// in the next epoch it would be noise that no smaller step cures.
  void stop_carrying_momentum(Index target);
  /// The longest step at which spending the momentum does not overshoot by much.
  double longest_step_to_spend() const;

 private:
  /// Some rows, as columns, and what their fits exceeded the targets by where the epoch started.
  struct Tile {
    Matrix turned, residuals;
    Index count = 0;
  };

  Tile empty_tile() const;
  /// In the design's units, with the roots of their weights.
  void gather(Rows rows, const double* roots, View turned) const;
  /// The residuals are 0 if `position` is empty.
  void load(Index first, View position, Tile& tile) const;
  /// Matrix products would gain nothing on so few.
  bool by_rows() const { return options_.batch_size < 2 * line_doubles; }
  void step_singly(const Tile& tile, Index target, double step);
  void step_by_rows(const Tile& tile, Index target, double step);
  void step_by_products(const Tile& tile, bool is_last, const double* steps);
  template <class Slopes>
  void take_step(Index target, double step, Index batch_rows, const Slopes& slopes_at);

  const Landscape& landscape_;
  const DescentOptions& options_;
  const Design& design_;
  const Dataset data_;
  Indices order_;
  std::mt19937_64 random_;
  Index rows_, size_, tile_rows_;   // Vectors are padded to `size_`, so that no store is masked.
  Vector scales_, shifts_, units_;  // Of X and y: a value counts as (value * scale - shift) * unit.
  Array<Tile> tiles_;
  Vector ridges_;
  Matrix moves_, velocity_, slopes_;
  Matrix pulls_;  // The part of the slopes that is the same for every batch.
  Index in_batch_ = 0;
  Indices spending_;  // The targets that carry no momentum from epoch to epoch.
};

}  // namespace fastls
