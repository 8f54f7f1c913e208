ffnn_add_test(abi_arguments test_arguments.c)
ffnn_add_test(abi_structs test_structs.c)

foreach(library ${ffnn_shared_target} ${ffnn_static_target})
    add_test(NAME abi_symbols_${library} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.sh
        $<TARGET_FILE:${library}> ${PROJECT_SOURCE_DIR}/include/ffnn.h)
endforeach()
