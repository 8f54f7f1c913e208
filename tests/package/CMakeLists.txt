# These build programs for this machine with its default compiler, which cannot link a library
# that is instrumented or foreign. They start from the usual build, with both libraries.
if(CMAKE_CROSSCOMPILING OR CMAKE_C_FLAGS MATCHES "-fsanitize|-fprofile" OR NOT FFNN_BUILD_CLI
   OR NOT TARGET ffnn_static OR FFNN_SHARED_BLAS)
    return()
endif()

foreach(way installed TGZ DEB own-libraries embedded static fast-math)
    add_test(NAME package_${way}
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/use_package.sh ${way} ${PROJECT_BINARY_DIR})
    set_tests_properties(package_${way} PROPERTIES LABELS package RESOURCE_LOCK install_manifest)
endforeach()
set_tests_properties(package_installed PROPERTIES LABELS installed)
