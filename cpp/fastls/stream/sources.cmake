set(sources bands.cpp exact_gram.cpp factored.cpp piece.cpp pooled.cpp target_products.cpp waiting_rows.cpp)
set(bindings stream.cpp)
