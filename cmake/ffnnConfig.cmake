# Defines ffnn::ffnn: the shared library, unless BUILD_SHARED_LIBS is set and off. If only one of
# the two libraries is installed, it is that one.
if(TARGET ffnn::ffnn)
    return()
elseif(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/ffnnShared.cmake"
       OR (DEFINED BUILD_SHARED_LIBS AND NOT BUILD_SHARED_LIBS
           AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/ffnnStatic.cmake"))
    include("${CMAKE_CURRENT_LIST_DIR}/ffnnStatic.cmake")
else()
    include("${CMAKE_CURRENT_LIST_DIR}/ffnnShared.cmake")
endif()
