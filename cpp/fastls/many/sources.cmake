set(sources
  fit_in_lanes.cpp
  fit_members.cpp
  fits.cpp
  holes.cpp
  labels.cpp
  lane_factor.cpp
  lane_products.cpp
  lane_results.cpp
  lane_solver.cpp
  lane_tile.cpp
  predict_members.cpp
)
set(bindings many.cpp many_labels.cpp)
