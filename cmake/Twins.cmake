# Writes ffnn_r.h and its definitions: a twin for every call of ffnn.h that returns a status.
set(ffnn_generated_include ${PROJECT_BINARY_DIR}/include)

function(ffnn_write_twins source)
    set(header ${PROJECT_SOURCE_DIR}/include/ffnn.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} text)
    string(REGEX REPLACE "[ \r\n]+" " " text "${text}")
    string(REGEX MATCHALL "FFNN_API ffnn_status ffnn_[a-z0-9_]+\\([^)]*\\)" calls "${text}")
    set(declarations "")
    set(definitions "#include \"ffnn_r.h\"\n\n#include \"base/error.h\"\n")
    foreach(call IN LISTS calls)
        string(REGEX MATCH "(ffnn_[a-z0-9_]+)\\( ?(.*)\\)" _ "${call}")
        set(name ${CMAKE_MATCH_1})
        set(parameters "${CMAKE_MATCH_2}")
        string(REGEX REPLACE "[^,]*[ *]([a-z0-9_]+)" "\\1" arguments "${parameters}")
        set(twin "ffnn_status ${name}_r(${parameters},\n    char *message, size_t capacity)")
        string(APPEND declarations "FFNN_API ${twin};\n")
        string(APPEND definitions "
${twin}
{
    ffnn_error_capture capture;
    ffnn_begin_capture(&capture);
    return ffnn_end_capture(&capture, ${name}(${arguments}), message, capacity);
}
")
    endforeach()
    configure_file(${PROJECT_SOURCE_DIR}/include/ffnn_r.h.in ${ffnn_generated_include}/ffnn_r.h @ONLY)
    file(CONFIGURE OUTPUT ${source} CONTENT "@definitions@" @ONLY)
endfunction()

ffnn_write_twins(${PROJECT_BINARY_DIR}/twins.c)
target_sources(ffnn_objects PRIVATE ${PROJECT_BINARY_DIR}/twins.c)
target_include_directories(ffnn_objects PUBLIC ${ffnn_generated_include})
