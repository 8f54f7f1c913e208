enable_language(CXX)

find_path(FFNN_FAST_FLOAT_DIR fast_float/fast_float.h)
if(NOT FFNN_FAST_FLOAT_DIR)
    message(FATAL_ERROR "The ffnn command needs fast_float (Debian: libfast-float-dev). "
        "Install it, or build the library alone with -DFFNN_BUILD_CLI=OFF.")
endif()

# Everything but main(), so that the fuzzers can run a job in their own process.
add_library(ffnn_cli_objects OBJECT
    bench/changes.c bench/timing.c
    commands/bench.c commands/choices.c commands/convert.c commands/dispatch.c commands/draw_graph.c
    commands/draw_neurons.c commands/inspect.c commands/load.c commands/model.c commands/options.c
    commands/overwrite.c commands/score.c commands/trace.c
    input/cell.c input/columns.c input/csv_ambiguities.c input/csv_header.c input/csv_layout.c
    input/csv_reader.c input/csv_sample.c input/csv_split.c input/csv_values.c
    input/decompressor.c input/foreign.c input/npy_header.c input/npy_reader.c
    input/parquet_reader.c input/reader.c input/source.c
    output/csv_text.c output/npy_writer.c output/output_file.c output/progress.c output/results.c
    score/csv_results.c score/npy_results.c score/parquet_results.c score/pipeline.c
    score/problems.c score/rejects.c score/runner.c score/worker.c
    util/arrow.c util/buffer.c util/escape.c util/files.c util/names.c util/numbers.cpp
    util/parquet.c util/report.c
    ${ffnn_common_sources})
target_compile_features(ffnn_cli_objects PRIVATE cxx_std_17)
target_include_directories(ffnn_cli_objects PUBLIC . .. ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ffnn_cli_objects SYSTEM PRIVATE ${FFNN_FAST_FLOAT_DIR})
target_link_libraries(ffnn_cli_objects PUBLIC Threads::Threads m PRIVATE ffnn_warnings)
find_package(Iconv REQUIRED)
if(NOT Iconv_IS_BUILT_IN)
    target_link_libraries(ffnn_cli_objects PUBLIC Iconv::Iconv)
endif()

function(ffnn_link_decompressor key library header package)
    find_path(FFNN_${key}_INCLUDE ${header})
    find_library(FFNN_${key}_LIBRARY ${library})
    if(FFNN_${key}_INCLUDE AND FFNN_${key}_LIBRARY)
        target_compile_definitions(ffnn_cli_objects PRIVATE FFNN_HAS_${key})
        target_include_directories(ffnn_cli_objects SYSTEM PRIVATE ${FFNN_${key}_INCLUDE})
        target_link_libraries(ffnn_cli_objects PUBLIC ${FFNN_${key}_LIBRARY})
    else()
        message(WARNING "Without lib${library} (Debian: ${package}), "
            "the ffnn command will not read files that it compresses.")
    endif()
endfunction()
ffnn_link_decompressor(ZLIB z zlib.h zlib1g-dev)
ffnn_link_decompressor(ZSTD zstd zstd.h libzstd-dev)

add_executable(ffnn_cli main.c start.c)
target_link_libraries(ffnn_cli PRIVATE ffnn_cli_objects ffnn ffnn_warnings)

# The same command, for pip's launcher to load and lend pyarrow to.
add_library(ffnn_command MODULE start.c)
target_link_libraries(ffnn_command PRIVATE ffnn_cli_objects ffnn ffnn_warnings)
set_target_properties(ffnn_command PROPERTIES PREFIX "" OUTPUT_NAME command)
if(NOT (SKBUILD OR (FFNN_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)))
    set_target_properties(ffnn_command PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
if(APPLE)
    set(origin @loader_path)
else()
    set(origin $ORIGIN)
    # Only std::to_chars comes from the C++ library, and older systems' copies lack it.
    if(NOT CMAKE_C_FLAGS MATCHES -fsanitize)
        set_property(TARGET ffnn_cli ffnn_command APPEND PROPERTY LINK_OPTIONS
            -static-libstdc++ -static-libgcc LINKER:--gc-sections LINKER:--exclude-libs,ALL)
    endif()
endif()
set_target_properties(ffnn_cli PROPERTIES OUTPUT_NAME ffnn INSTALL_RPATH ${origin}/${bin_to_lib})

install(TARGETS ffnn_cli RUNTIME COMPONENT runtime)
install(FILES ffnn.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT runtime)
