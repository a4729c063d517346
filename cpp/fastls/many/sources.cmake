set(sources
  fit_members.cpp
  fits.cpp
  holes.cpp
  labels.cpp
  predict_members.cpp
)
set(bindings many.cpp many_labels.cpp)
