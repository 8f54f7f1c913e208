include(CheckCSourceCompiles)

find_program(FFNN_PROTOC protoc-c NO_CMAKE_FIND_ROOT_PATH)
if(NOT FFNN_PROTOC)
    message(FATAL_ERROR "ffnn needs protoc-c. On Debian or Ubuntu, install protobuf-c-compiler.")
endif()
find_path(FFNN_PROTOBUF_C_INCLUDE protobuf-c/protobuf-c.h)
if(NOT FFNN_PROTOBUF_C_INCLUDE)
    message(FATAL_ERROR "ffnn needs protobuf-c. On Debian or Ubuntu, install libprotobuf-c-dev.")
endif()
find_path(FFNN_JANSSON_INCLUDE jansson.h)
if(NOT FFNN_JANSSON_INCLUDE)
    message(FATAL_ERROR "ffnn needs Jansson. On Debian or Ubuntu, install libjansson-dev.")
endif()

# Link a library's static archive, so that packages stand alone, if it can go into a shared
# library; otherwise its shared copy. Further arguments are link options for the archive.
function(ffnn_link_parser result name function)
    find_library(${result}_ARCHIVE lib${name}.a)
    if(${result}_ARCHIVE)
        set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:--exclude-libs,ALL ${ARGN})
        set(CMAKE_REQUIRED_LIBRARIES ${${result}_ARCHIVE})
        check_c_source_compiles("
            __attribute__((visibility(\"hidden\"))) void *__wrap_stdin;
            void ${function}(void);
            int main(void) { ${function}(); return 0; }" ${result}_IS_STATIC)
    endif()
    if(${result}_IS_STATIC)
        target_link_libraries(ffnn_dependencies INTERFACE ${${result}_ARCHIVE})
        target_link_options(ffnn_dependencies INTERFACE ${ARGN})
    else()
        find_library(${result}_LIBRARY ${name} REQUIRED)
        target_link_libraries(ffnn_dependencies INTERFACE ${${result}_LIBRARY})
    endif()
endfunction()

ffnn_link_parser(FFNN_PROTOBUF_C protobuf-c protobuf_c_message_unpack)
# Debian builds Jansson's archive for executables. Only its reference to stdin keeps it out of a
# shared library, so that goes to a dummy in json.c.
ffnn_link_parser(FFNN_JANSSON jansson json_loadb LINKER:--wrap=stdin)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
    OUTPUT ${generated}/schema.pb-c.c ${generated}/schema.pb-c.h
    COMMAND ${FFNN_PROTOC} --c_out=${generated} schema.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/onnx
    DEPENDS onnx/schema.proto)

add_library(ffnn_formats OBJECT
    elements.c json.c memory.c properties.c read.c source.c write.c ${ffnn_common_sources}
    onnx/arithmetic.c onnx/attributes.c onnx/decode.c onnx/external.c onnx/finish.c onnx/fold.c
    onnx/functions.c
    onnx/inputs.c onnx/metadata.c onnx/operators.c onnx/outputs.c onnx/read.c onnx/rearrange.c
    onnx/reduce.c onnx/refusals.c onnx/tails.c onnx/tensor.c onnx/texts.c onnx/walk.c
    onnx/operators/constants.c onnx/operators/elementwise.c onnx/operators/encoders.c
    onnx/operators/indexing.c
    onnx/operators/linear.c onnx/operators/ml.c onnx/operators/ordered.c
    onnx/operators/reshaping.c onnx/operators/scattering.c onnx/operators/statistics.c
    onnx/matrices.c onnx/products.c onnx/operators/einsum.c
    onnx/operators/fused.c onnx/operators/loops.c onnx/operators/quantized.c
    onnx/operators/sequences.c onnx/quantization.c
    onnx/emit.c onnx/spell.c onnx/write.c
    safetensors/header.c safetensors/layers.c
    ${generated}/schema.pb-c.c)
target_include_directories(ffnn_formats PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ffnn_formats SYSTEM PRIVATE
    ${generated} ${FFNN_PROTOBUF_C_INCLUDE} ${FFNN_JANSSON_INCLUDE})
target_compile_definitions(ffnn_formats PRIVATE
    $<$<BOOL:${FFNN_JANSSON_IS_STATIC}>:FFNN_PRIVATE_JANSSON>)
target_link_libraries(ffnn_formats PRIVATE ffnn_warnings)
