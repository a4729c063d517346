set(sources)
set(bindings inference.cpp)
