set(sources classical.cpp infer.cpp lane_sandwich.cpp meat.cpp sandwich.cpp scores.cpp)
set(bindings inference.cpp)
