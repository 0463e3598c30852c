# The Zephyr module; `codegen --zephyr` prints its folder. It gives an application
# codegen_add_library, and takes the CPU from the board. A core with no backend gets portable C.

if(CONFIG_CPU_CORTEX_M7)
  set(cpu cortex-m7)
elseif(CONFIG_CPU_CORTEX_M4)
  set(cpu cortex-m4)
elseif(CONFIG_ARMV8_M_DSP)
  set(cpu cortex-m33)
elseif(CONFIG_ARMV7_M_ARMV8_M_MAINLINE)
  set(cpu cortex-m3)
else()
  set(cpu c)
endif()
set(CODEGEN_CPU ${cpu} CACHE INTERNAL "The CPU for codegen_add_library, from the board")

include("${CMAKE_CURRENT_LIST_DIR}/../codegen.cmake")
