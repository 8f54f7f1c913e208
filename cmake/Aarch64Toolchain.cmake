# Cross-builds for 64-bit Arm with Debian's compilers, and runs the results under qemu-user.
# FFNN_AARCH64_LIBRARIES is a folder into which arm64 packages were unpacked.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES FFNN_AARCH64_LIBRARIES)

set(CMAKE_FIND_ROOT_PATH ${FFNN_AARCH64_LIBRARIES})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(arm_libdir ${FFNN_AARCH64_LIBRARIES}/usr/lib/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${FFNN_AARCH64_LIBRARIES})
set(ENV{PKG_CONFIG_LIBDIR} ${arm_libdir}/pkgconfig:${arm_libdir}/openblas-pthread/pkgconfig)

# Name a CPU in QEMU_CPU: the default has pointer authentication and SVE, and is several times slower.
set(CMAKE_CROSSCOMPILING_EMULATOR
    qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=${arm_libdir})
