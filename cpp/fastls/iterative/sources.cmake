set(sources)
set(bindings iterative.cpp)
