# Installs the library with its headers, pkg-config file and CMake package, and sets up CPack.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(ffnn_summary "Fast inference for feed-forward neural networks on the CPU")

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ffnn)

# Each library is exported by itself as ffnn::ffnn, and ffnnConfig.cmake chooses one.
function(ffnn_install_library export_set)
    foreach(target ${ARGN})
        install(TARGETS ${target} EXPORT ${export_set}
            LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
            ARCHIVE COMPONENT development
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
        install(EXPORT ${export_set} NAMESPACE ffnn:: DESTINATION ${package_dir}
            COMPONENT development)
    endforeach()
endfunction()

ffnn_install_library(ffnnShared ${ffnn_shared_target})
ffnn_install_library(ffnnStatic ${ffnn_static_target})
install(FILES ${PROJECT_SOURCE_DIR}/docs/THIRD-PARTY-NOTICES.txt
    DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/ffnn COMPONENT runtime)
install(FILES ${PROJECT_SOURCE_DIR}/include/ffnn.h ${PROJECT_SOURCE_DIR}/include/ffnn.hpp
    ${ffnn_generated_include}/ffnn_r.h TYPE INCLUDE COMPONENT development)

write_basic_package_version_file(${PROJECT_BINARY_DIR}/ffnnConfigVersion.cmake
    COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/ffnnConfig.cmake
    ${PROJECT_BINARY_DIR}/ffnnConfigVersion.cmake
    DESTINATION ${package_dir} COMPONENT development)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
    BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE pc_to_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR
    BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE prefix_to_libdir)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
    BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE prefix_to_includedir)
# What the archive needs. Without a shared library, every link needs it.
set(pc_libs "")
set(pc_libs_private "")
if(ffnn_static_target)
    get_target_property(needed ${ffnn_static_target} INTERFACE_LINK_LIBRARIES)
    list(FILTER needed INCLUDE REGEX "\\.so$|^(pthread|m)$")
    list(TRANSFORM needed REPLACE "^(pthread|m)$" "-l\\1")
    list(TRANSFORM needed REPLACE "^(.*)/lib([^/]*)\\.so$" "-L\\1 -l\\2")
    list(JOIN needed " " pc_libs_private)
endif()
if(NOT ffnn_shared_target)
    set(pc_libs " ${pc_libs_private}")
endif()
configure_file(${PROJECT_SOURCE_DIR}/pkgconfig/ffnn.pc.in ${PROJECT_BINARY_DIR}/ffnn.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ffnn.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

# CPack's settings are global, so they belong to the outermost project.
if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR DEB TGZ)
    set(CPACK_PACKAGE_CONTACT "The ffnn project")
    set(CPACK_PACKAGE_VENDOR "The ffnn project")
    set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${ffnn_summary})
    set(CPACK_PACKAGE_DESCRIPTION
        "Scores ONNX and safetensors models. Holds the C library, its headers and the ffnn command.")
    set(CPACK_PACKAGE_FILE_NAME
        ffnn-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
    set(CPACK_STRIP_FILES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION science)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # which also runs ldconfig on installation
    set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
    include(CPack)
endif()
