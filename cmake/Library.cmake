# Links the objects into libffnn.so, libffnn.a or both. The target `ffnn` is the shared library
# unless BUILD_SHARED_LIBS is set and off; beside a shared one, `ffnn_static` is the archive.
get_directory_property(object_targets BUILDSYSTEM_TARGETS)
list(FILTER object_targets INCLUDE REGEX "^ffnn_(objects|kernels_)")
list(APPEND object_targets ffnn_formats)
set(objects $<TARGET_OBJECTS:ffnn_objects> $<TARGET_OBJECTS:ffnn_formats>)

# These look at nodes and not at elements, so their speed matters less than the library's size,
# which counts against a host's limit on locked memory.
foreach(target ffnn_objects ffnn_formats)
    get_target_property(sources ${target} SOURCES)
    get_target_property(folder ${target} SOURCE_DIR)
    list(FILTER sources INCLUDE REGEX "^(src/(derivatives|graph)/|onnx/(operators/|write_nodes|outputs|labels|walk))")
    list(TRANSFORM sources PREPEND ${folder}/)
    set_property(SOURCE ${sources} TARGET_DIRECTORY ${target} APPEND PROPERTY
        COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endforeach()

function(ffnn_add_shared_library name)
    add_library(${name} SHARED ${objects})
    target_link_libraries(${name} PRIVATE ffnn_dependencies)
    set_target_properties(${name} PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
    if(NOT APPLE)
        # Binding at load keeps the dynamic linker out of the first run.
        set(map ${PROJECT_SOURCE_DIR}/cmake/ffnn.map)
        target_link_options(${name} PRIVATE LINKER:--version-script=${map}
            LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:-z,now LINKER:-z,noexecstack)
        set_target_properties(${name} PROPERTIES LINK_DEPENDS ${map})
    endif()
endfunction()

# The archive holds one object: ffnn already linked with its private libraries, and all but the
# API made local. So a host needs no --wrap options, and may link its own copies of those libraries.
function(ffnn_add_static_library name)
    get_target_property(libraries ffnn_dependencies INTERFACE_LINK_LIBRARIES)
    get_target_property(options ffnn_dependencies INTERFACE_LINK_OPTIONS)
    set(private ${libraries} ${options})
    list(TRANSFORM private REPLACE "^LINKER:" "-Wl,")
    list(FILTER private INCLUDE REGEX "TARGET_OBJECTS|\\.a$|^-Wl,")
    set(private_files ${private})
    list(FILTER private_files EXCLUDE REGEX "^-Wl,")
    if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
        set(for_target ${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET})
    endif()

    set(folder ${PROJECT_BINARY_DIR}/static)
    get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
    if(is_multi_config)
        string(APPEND folder /$<CONFIG>)
    endif()
    set(whole ${folder}/ffnn.o)

    # OpenBLAS starts and stops in constructors. With a priority they enclose the host's own, as a
    # shared library's do, so that a C++ global can run a model.
    add_custom_command(OUTPUT ${whole}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
        COMMAND ${CMAKE_C_COMPILER} ${for_target} -r -nostdlib -o ${whole}.linked
                -Wl,-d,--force-group-allocation,-z,noexecstack ${objects} ${private}
        COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=ffnn_*
                --rename-section .init_array=.init_array.00101
                --rename-section .fini_array=.fini_array.00101 ${whole}.linked ${whole}
        DEPENDS ${object_targets} ${objects} ${private_files}
        COMMENT "Linking ffnn and its private libraries into one object"
        COMMAND_EXPAND_LISTS VERBATIM)
    add_library(${name} STATIC ${whole})
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME ffnn)

    # A library of which the system has no archive is left for the host to link.
    list(FILTER libraries INCLUDE REGEX "\\.so$")
    target_link_libraries(${name} INTERFACE ${libraries} pthread m)
endfunction()

# A wheel always holds the shared library, and Apple's tools cannot make the archive.
if(DEFINED BUILD_SHARED_LIBS AND NOT BUILD_SHARED_LIBS AND NOT SKBUILD AND NOT APPLE)
    set(ffnn_static_target ffnn)
    set(ffnn_shared_target "")
else()
    set(ffnn_static_target "")
    set(ffnn_shared_target ffnn)
    ffnn_add_shared_library(ffnn)
    if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD AND NOT APPLE)
        set(ffnn_static_target ffnn_static)
    endif()
endif()
if(ffnn_static_target)
    ffnn_add_static_library(${ffnn_static_target})
endif()

foreach(target ${ffnn_shared_target} ${ffnn_static_target})
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<BUILD_INTERFACE:${ffnn_generated_include}>)
    set_target_properties(${target} PROPERTIES EXPORT_NAME ffnn)
endforeach()
add_library(ffnn::ffnn ALIAS ffnn)
