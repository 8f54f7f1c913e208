foreach(subject api builder dense reference_networks)
    ffnn_add_test(test_${subject} test_${subject}.c)
endforeach()
target_compile_definitions(test_dense
    PRIVATE $<$<BOOL:${FFNN_PORTABLE_16_LANES}>:FFNN_PORTABLE_16_LANES>)
foreach(subject functions fusion random_graphs)
    ffnn_add_internal_test(test_${subject} test_${subject}.c graph_oracle.c)
endforeach()
ffnn_add_internal_test(test_cpus test_cpus.c)
ffnn_add_internal_test(test_blas test_blas.c)

# The documented examples must print what the docs say that they print.
set(score_arguments ${PROJECT_SOURCE_DIR}/tests/models/sklearn-dataframe-columns/model.onnx
    6.3 2.8 5.1 1.5)
foreach(example two_paths classifier layers score)
    set(source ${PROJECT_SOURCE_DIR}/docs/examples/${example})
    add_executable(example_${example} ${source}.c)
    target_link_libraries(example_${example} PRIVATE ffnn ffnn_warnings)
    add_test(NAME example_${example} COMMAND example_${example} ${${example}_arguments})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source}.txt)
    file(READ ${source}.txt expected)
    string(REGEX REPLACE "([][.()+*?^$|])" "\\\\\\1" expected "${expected}")
    set_tests_properties(example_${example} PROPERTIES PASS_REGULAR_EXPRESSION "^${expected}$")
endforeach()
