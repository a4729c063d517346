set(sources)
set(bindings stream.cpp)
