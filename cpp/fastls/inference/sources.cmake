set(sources classical.cpp infer.cpp)
set(bindings inference.cpp)
