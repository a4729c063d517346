set(sources classical.cpp infer.cpp meat.cpp sandwich.cpp scores.cpp)
set(bindings inference.cpp)
