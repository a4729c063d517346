/// A fit for each window of rows, at a cost per row that does not grow with the window.
///
/// A lane takes a segment of consecutive windows, and summarises the rows that they all hold. Each half of
/// the segment adds the rows that only its own windows share, and so on down to one window, or to a few
/// that NearbyWindows can fit together.
#pragma once

#include "fastls/many/fits.hpp"
#include "fastls/many/members.hpp"

namespace fastls {

struct Window {
  Index length = 0;  // 0: all the rows so far.
  Index min_rows = 1;
  double halflife = infinity;
};

/// Member i of `fits` is the window that ends at row i. `forecast` has each row's targets, as predicted by
/// the window before it. Reads `l2` and `cov` of the options, and no axes of the members. Throws BadValue.
void fit_rolling(const Members& members, const Window& window, const Options& options, Fits& fits,
                 double* forecast);

}  // namespace fastls
