set(sources)
set(bindings sparse.cpp)
