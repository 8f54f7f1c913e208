set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

ffnn_add_test(test_cpp test_cpp.cpp)
target_compile_definitions(test_cpp PRIVATE TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")

ffnn_add_example(score_cpp score.cpp ${ffnn_iris} 6.3 2.8 5.1 1.5)
ffnn_add_example(swap_model_between_threads swap_model.cpp)
