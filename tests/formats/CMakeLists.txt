find_library(JANSSON_LIBRARY jansson REQUIRED)

ffnn_add_test(test_corpus test_corpus.c)
target_link_libraries(test_corpus PRIVATE ${JANSSON_LIBRARY})
target_compile_definitions(test_corpus PRIVATE MODELS_FOLDER="${PROJECT_SOURCE_DIR}/tests/models")

# For test_frozen_forms.py: the library, with the writer's files compiled again to count their lines.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT CMAKE_CROSSCOMPILING AND NOT APPLE)
    set(writer "onnx/write[a-z_]*\\.c")
    get_target_property(sources ffnn_formats SOURCES)
    list(FILTER sources INCLUDE REGEX ${writer})
    list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/formats/)
    add_library(counting_writer MODULE ${sources}
        "$<FILTER:$<TARGET_OBJECTS:ffnn_formats>,EXCLUDE,${writer}>")
    target_include_directories(counting_writer PRIVATE
        $<TARGET_PROPERTY:ffnn_formats,INCLUDE_DIRECTORIES>)
    target_compile_options(counting_writer PRIVATE -O0 --coverage)
    target_link_options(counting_writer PRIVATE
        --coverage LINKER:--exclude-libs,ALL LINKER:--gc-sections)
    target_link_libraries(counting_writer PRIVATE ffnn_objects ffnn_dependencies)
    add_dependencies(counting_writer ffnn_formats)
endif()
