# The fuzzers need Clang's libFuzzer. Here they only replay their inputs; fuzz.sh searches for more.
if(NOT CMAKE_C_COMPILER_ID MATCHES "Clang" OR NOT CMAKE_C_FLAGS MATCHES "-fsanitize=address")
    return()
endif()

set_property(DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS corpus.tar.xz)
file(REMOVE_RECURSE ${CMAKE_CURRENT_BINARY_DIR}/corpus)
file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/corpus.tar.xz
    DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/corpus)
file(COPY seeds/ DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/corpus)
file(GLOB cases CONFIGURE_DEPENDS ../cases/wider/*/model.onnx)
foreach(case IN LISTS cases)
    get_filename_component(folder ${case} DIRECTORY)
    get_filename_component(name ${folder} NAME)
    configure_file(${case} corpus/onnx/${name}.onnx COPYONLY)
endforeach()

function(add_fuzzer reader)
    add_executable(${reader}_fuzzer ${reader}_fuzzer.c ${ARGN})
    target_link_libraries(${reader}_fuzzer PRIVATE ffnn ffnn_warnings m)
    target_link_options(${reader}_fuzzer PRIVATE -fsanitize=fuzzer)

    # Given files and not a folder, libFuzzer runs each once and stops.
    file(GLOB inputs CONFIGURE_DEPENDS
        ${CMAKE_CURRENT_BINARY_DIR}/corpus/${reader}/* regressions/${reader}/*)
    if(NOT inputs)
        message(FATAL_ERROR "corpus.tar.xz has nothing for the ${reader} fuzzer")
    endif()
    add_test(NAME fuzz_${reader} COMMAND ${reader}_fuzzer -timeout=60 ${inputs})
    set_tests_properties(fuzz_${reader} PROPERTIES LABELS fuzz)
endfunction()

add_fuzzer(onnx exercise.c protobuf_mutator.c)
add_fuzzer(safetensors exercise.c)

if(FFNN_BUILD_CLI)
    enable_language(CXX) # to link the command's objects
    foreach(reader csv npy)
        add_fuzzer(${reader})
        target_link_libraries(${reader}_fuzzer PRIVATE ffnn_cli_objects)
        target_compile_definitions(${reader}_fuzzer PRIVATE
            KINDS_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/kinds.onnx"
            INTEGERS_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/integers.onnx")
    endforeach()
endif()
