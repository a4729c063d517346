set(sources bands.cpp waiting_rows.cpp factored.cpp piece.cpp pooled.cpp target_products.cpp)
set(bindings stream.cpp)
