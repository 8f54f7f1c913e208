# Finds OpenBLAS: a private static copy, or the system's shared one with FFNN_SHARED_BLAS.
# FFNN_OPENBLAS_LIBRARY and FFNN_OPENBLAS_INCLUDE_DIR name another copy.
if(FFNN_SHARED_BLAS)
    set(linkage shared)
    set(library_name openblas)
else()
    set(linkage private)
    set(library_name libopenblas.a)
endif()
# A library found for the other linkage must not outlive a change of the option.
if(DEFINED FFNN_OPENBLAS_LINKAGE AND NOT FFNN_OPENBLAS_LINKAGE STREQUAL linkage)
    unset(FFNN_OPENBLAS_LIBRARY CACHE)
endif()
set(FFNN_OPENBLAS_LINKAGE ${linkage} CACHE INTERNAL "")

find_library(FFNN_OPENBLAS_LIBRARY ${library_name} PATH_SUFFIXES openblas-pthread)
find_path(FFNN_OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-pthread openblas)
set(alternative "-DFFNN_SHARED_BLAS=ON links the shared OpenBLAS in place of a private copy.")
if(NOT FFNN_OPENBLAS_LIBRARY OR NOT FFNN_OPENBLAS_INCLUDE_DIR)
    message(FATAL_ERROR "OpenBLAS (${library_name}) was not found. On Debian or Ubuntu, install "
        "libopenblas-pthread-dev. ${alternative}")
endif()

set(blas_link ${FFNN_OPENBLAS_LIBRARY} Threads::Threads m)
if(NOT FFNN_SHARED_BLAS)
    # The functions that choose kernels which allocate. Each CPU has its own, so the archive is asked.
    execute_process(COMMAND ${CMAKE_NM} -g ${FFNN_OPENBLAS_LIBRARY} OUTPUT_VARIABLE symbols
        ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
    set(questions "[sd]gemm_small_matrix_permit|sgemm_direct_performant|support_sme")
    string(REGEX MATCHALL " T (${questions})[A-Za-z0-9_]*" declined "${symbols}")
    list(TRANSFORM declined REPLACE "^ T " "")
    list(TRANSFORM declined REPLACE "(.+)" "DECLINE(\\1)\n" OUTPUT_VARIABLE lines)
    list(TRANSFORM lines REPLACE
        "DECLINE.sgemm_small_matrix_permit_(SKYLAKEX|COOPERLAKE|SAPPHIRERAPIDS)" "PERMIT(\\1")
    string(CONCAT lines ${lines})
    set(generated ${PROJECT_BINARY_DIR}/blas)
    file(CONFIGURE OUTPUT ${generated}/blas_declined.h CONTENT "${lines}")
    include(${CMAKE_CURRENT_LIST_DIR}/OpenBLASUnused.cmake)
    ffnn_list_unused_kernels("${symbols}" ${generated}/blas_unused.h)
    ffnn_share_cpu_tables("${symbols}" aliases)
    list(PREPEND blas_link ${aliases}) # before the archive is searched
    target_sources(ffnn_objects PRIVATE ${PROJECT_SOURCE_DIR}/src/blas/unused.c)
    target_include_directories(ffnn_objects PRIVATE ${generated})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${FFNN_OPENBLAS_LIBRARY})

    # src/blas/private.c defines the replacements.
    foreach(symbol blas_thread_init blas_memory_alloc blas_memory_free gotoblas_corename
            ${declined})
        list(APPEND blas_link -Wl,--wrap=${symbol})
    endforeach()

    # Those names are internal to OpenBLAS, so check that this version still behaves.
    file(TIMESTAMP ${FFNN_OPENBLAS_LIBRARY} modified)
    if(NOT FFNN_OPENBLAS_PROBED STREQUAL "${FFNN_OPENBLAS_LIBRARY} ${modified}")
        set(probe ${PROJECT_BINARY_DIR}/probe ${CMAKE_CURRENT_LIST_DIR}/OpenBLASProbe.c
            OUTPUT_VARIABLE output
            COMPILE_DEFINITIONS -D_GNU_SOURCE -fno-lto "-I\"${PROJECT_SOURCE_DIR}/include\""
                "-I\"${PROJECT_SOURCE_DIR}/src\"" "-I\"${FFNN_OPENBLAS_INCLUDE_DIR}\""
                "-I\"${generated}\""
            LINK_LIBRARIES ${blas_link} -Wl,--gc-sections)
        if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
            set(exit_code 0)
            try_compile(built ${probe})
        else()
            try_run(exit_code built ${probe})
        endif()
        if(NOT built OR NOT exit_code EQUAL 0)
            message(FATAL_ERROR "${output}\n${FFNN_OPENBLAS_LIBRARY} does not work as a private "
                "copy. ${alternative}")
        endif()
        set(FFNN_OPENBLAS_PROBED "${FFNN_OPENBLAS_LIBRARY} ${modified}" CACHE INTERNAL "")
    endif()
endif()

message(STATUS "OpenBLAS: ${FFNN_OPENBLAS_LIBRARY} (${linkage})")
target_sources(ffnn_objects PRIVATE
    ${PROJECT_SOURCE_DIR}/src/blas/blas.c ${PROJECT_SOURCE_DIR}/src/blas/${linkage}.c)
target_include_directories(ffnn_objects SYSTEM PRIVATE ${FFNN_OPENBLAS_INCLUDE_DIR})
target_link_libraries(ffnn_dependencies INTERFACE ${blas_link})
