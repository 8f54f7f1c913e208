include(CheckCSourceCompiles)
include(CMakePushCheckState)

find_program(FFNN_PROTOC protoc-c NO_CMAKE_FIND_ROOT_PATH)
if(NOT FFNN_PROTOC)
    message(FATAL_ERROR "ffnn needs protoc-c. On Debian or Ubuntu, install protobuf-c-compiler.")
endif()
find_path(FFNN_PROTOBUF_C_INCLUDE protobuf-c/protobuf-c.h)
if(NOT FFNN_PROTOBUF_C_INCLUDE)
    message(FATAL_ERROR "ffnn needs protobuf-c. On Debian or Ubuntu, install libprotobuf-c-dev.")
endif()
find_path(FFNN_JANSSON_INCLUDE jansson.h)
find_library(FFNN_JANSSON_ARCHIVE libjansson.a)
if(NOT FFNN_JANSSON_INCLUDE OR NOT FFNN_JANSSON_ARCHIVE)
    message(FATAL_ERROR "ffnn needs Jansson and its static archive, libjansson.a. On Debian or "
        "Ubuntu, install libjansson-dev. Where no package has the archive, build Jansson with "
        "-DCMAKE_POSITION_INDEPENDENT_CODE=ON and add its prefix to CMAKE_PREFIX_PATH.")
endif()

# Link protobuf-c's static archive, so that packages stand alone, if it can go into a shared
# library; otherwise its shared copy.
find_library(FFNN_PROTOBUF_C_ARCHIVE libprotobuf-c.a)
if(FFNN_PROTOBUF_C_ARCHIVE)
    cmake_push_check_state()
    set(CMAKE_REQUIRED_LINK_OPTIONS -shared LINKER:--exclude-libs,ALL)
    set(CMAKE_REQUIRED_LIBRARIES ${FFNN_PROTOBUF_C_ARCHIVE})
    check_c_source_compiles("
        void protobuf_c_message_unpack(void);
        int main(void) { protobuf_c_message_unpack(); return 0; }" FFNN_PROTOBUF_C_IS_STATIC)
    cmake_pop_check_state()
endif()
if(FFNN_PROTOBUF_C_IS_STATIC)
    target_link_libraries(ffnn_dependencies INTERFACE ${FFNN_PROTOBUF_C_ARCHIVE})
else()
    find_library(FFNN_PROTOBUF_C_LIBRARY protobuf-c REQUIRED)
    target_link_libraries(ffnn_dependencies INTERFACE ${FFNN_PROTOBUF_C_LIBRARY})
endif()

# Never Jansson's shared copy, whose allocator is the host's: json.c must replace it.
target_link_libraries(ffnn_dependencies INTERFACE ${FFNN_JANSSON_ARCHIVE})
if(NOT APPLE)
    # json.c stands in for both. Debian builds the archive for executables, and only its reference
    # to stdin keeps it out of a shared library.
    target_link_options(ffnn_dependencies INTERFACE LINKER:--wrap=stdin LINKER:--wrap=localeconv)
endif()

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
    onnx/reduce.c onnx/refusals.c onnx/labels.c onnx/tensor.c onnx/texts.c onnx/walk.c
    onnx/operators/constants.c onnx/operators/elementwise.c onnx/operators/encoders.c
    onnx/operators/indexing.c onnx/operators/branches.c onnx/operators/known_values.c
    onnx/operators/row_numbers.c
    onnx/operators/linear.c onnx/operators/ml.c onnx/operators/ordered.c
    onnx/operators/reshaping.c onnx/operators/scattering.c onnx/operators/statistics.c
    onnx/matrices.c onnx/products.c onnx/operators/einsum.c
    onnx/operators/fused.c onnx/operators/loops.c onnx/operators/quantized.c
    onnx/operators/sequences.c onnx/quantization.c
    onnx/emit.c onnx/write_nodes.c onnx/write.c
    safetensors/header.c safetensors/layers.c
    ${generated}/schema.pb-c.c)
target_include_directories(ffnn_formats PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ffnn_formats SYSTEM PRIVATE
    ${generated} ${FFNN_PROTOBUF_C_INCLUDE} ${FFNN_JANSSON_INCLUDE})
target_link_libraries(ffnn_formats PRIVATE ffnn_warnings)
