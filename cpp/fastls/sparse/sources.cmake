set(sources compressed.cpp transpose.cpp sparse_arrays.cpp sparse_matrix.cpp
            working_problem.cpp pair_products.cpp sparse_residuals.cpp normal_equations.cpp
            banded_entries.cpp grouped_lines.cpp fused_pass.cpp survey.cpp dual_lsmr.cpp scaled_design.cpp
            lsmr.cpp user_units.cpp null_space.cpp light_rows.cpp shortest.cpp selection.cpp
            sparse_design.cpp solve_sparse.cpp predict_sparse.cpp)
set(bindings sparse.cpp)
