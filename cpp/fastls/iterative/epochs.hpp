/// Passes of mini-batch gradient descent over shuffled rows.
#pragma once

#include <random>

#include "fastls/iterative/landscape.hpp"

namespace fastls {

class Epochs {
 public:
  /// Keeps references to the landscape and the options.
  Epochs(const Dataset& data, const Census& census, const Landscape& landscape,
         const DescentOptions& options);

  /// The most that one row can add to the curvature of a batch.
  double row_curvature() const;
  /// Takes a step for each batch. Each target has its own entry of `steps`, which may be 0.
  void run(View position, View velocity, const double* steps);

 private:
  /// X, the ones and the targets, with the leans put back.
  View load(Index first, Index count) const;
  /// Of some rows as `load` gives them, or of their transpose.
  void add_slopes(View rows, View position);
  void add_slopes_by_rows(View turned, View position);
  void take_step(View position, View velocity, const double* steps, Index batch_rows);

  const Landscape& landscape_;
  const DescentOptions& options_;
  Indices order_;
  Dataset shuffled_;
  Census census_;
  std::unique_ptr<Design> rows_;
  std::mt19937_64 random_;
  Matrix storage_, downhill_;
};

}  // namespace fastls
