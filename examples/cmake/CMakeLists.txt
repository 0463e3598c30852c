# For the host, through portable C:  cmake -B build && cmake --build build && build/firmware
# For a Cortex-M4:                   cmake -B build --toolchain cortex-m4.cmake
#                                    cmake --build build --target run
cmake_minimum_required(VERSION 3.21)
project(firmware C)

execute_process(COMMAND codegen --cmake OUTPUT_VARIABLE rules OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
include("${rules}")

add_executable(firmware main.c)

if(CMAKE_CROSSCOMPILING)
  set(cpu cortex-m4)
  target_sources(firmware PRIVATE vectors.c)
  target_link_options(firmware PRIVATE --specs=rdimon.specs -Wl,--section-start=.vectors=0)
  add_custom_target(run DEPENDS firmware
    COMMAND qemu-system-arm -M mps2-an386 -display none -monitor none -serial none -nic none
            -semihosting-config enable=on,target=native -kernel firmware)
else()
  set(cpu c)
endif()

codegen_add_library(firmware CPU ${cpu} SOURCES ../xtea.cg SELF_TEST)
codegen_add_library(firmware CPU ${cpu} NAME fp2 OPS fp2mul fp2sqr SELF_TEST)
