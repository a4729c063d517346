/// An accumulator's pieces, as Python holds them.
#pragma once

#include "bindings/arrays.hpp"
#include "fastls/stream/piece.hpp"

namespace fastls::bindings {

/// Of an accumulator's `(pieces, targets, nobs)`, which it copies.
Pieces pieces_from(const py::tuple& summary);

}  // namespace fastls::bindings
