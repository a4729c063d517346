set(sources labels.cpp)
set(bindings many.cpp many_labels.cpp)
