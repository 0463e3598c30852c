# For CMake 3.20 or later; `codegen --cmake` prints this file's path.
#
#   codegen_add_library(<target> [CPU <cpu>] [NAME <unit>] [SOURCES <file.cg>...] [OPS <op>...]
#                       [OPTIONS <option>...] [SELF_TEST])
#
# generates a unit, adds it to the target, and puts its header on the include path. The CPU `c` is
# the host, and the default is the variable CODEGEN_CPU. Call it in the folder that defines the
# target.

include_guard(GLOBAL)
cmake_policy(VERSION 3.20)
find_program(CODEGEN_EXECUTABLE codegen REQUIRED NO_CMAKE_FIND_ROOT_PATH)

function(codegen_add_library target)
  cmake_parse_arguments(PARSE_ARGV 1 UNIT "SELF_TEST" "CPU;NAME" "SOURCES;OPS;OPTIONS")
  if(NOT UNIT_CPU)
    set(UNIT_CPU "${CODEGEN_CPU}")
  endif()
  if(UNIT_UNPARSED_ARGUMENTS OR NOT UNIT_CPU OR NOT (UNIT_SOURCES OR UNIT_OPS))
    message(FATAL_ERROR "codegen_add_library needs a target, CPU, and SOURCES or OPS")
  endif()
  if(NOT UNIT_NAME)
    list(LENGTH UNIT_OPS op_count)
    if(UNIT_SOURCES AND NOT op_count EQUAL 1)
      list(GET UNIT_SOURCES 0 first)
      cmake_path(GET first STEM LAST_ONLY stem)
      string(REGEX REPLACE "[^A-Za-z0-9_.+-]" "_" UNIT_NAME "${stem}")
    else()
      list(JOIN UNIT_OPS _ UNIT_NAME)
    endif()
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/codegen/${target}")
  set(unit "${folder}/${UNIT_NAME}")
  list(TRANSFORM UNIT_OPS PREPEND "--op=")
  if(UNIT_CPU STREQUAL "c")
    set(arguments --isa c)
    set(files "${unit}.c" "${unit}.h")
  else()
    set(arguments --cpu "${UNIT_CPU}")
    set(files "${unit}.S" "${unit}.h")
    # Through the C compiler, the assembly gets the same machine flags as the rest of the firmware.
    set_source_files_properties("${unit}.S" PROPERTIES
      LANGUAGE C COMPILE_OPTIONS "-xassembler-with-cpp"
      SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  if(UNIT_SELF_TEST)
    list(APPEND arguments --self-test)
    list(APPEND files "${unit}_selftest.c")
  endif()

  add_custom_command(
    OUTPUT ${files}
    COMMAND "${CODEGEN_EXECUTABLE}" build ${UNIT_SOURCES} ${arguments} ${UNIT_OPS} ${UNIT_OPTIONS}
            --name "${UNIT_NAME}" -o "${folder}" --depfile "${unit}.d"
            --depformat cmake
    COMMAND "${CMAKE_COMMAND}" -E touch_nocreate ${files}
    DEPENDS ${UNIT_SOURCES}
    DEPFILE "${unit}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Generating ${UNIT_NAME} for ${UNIT_CPU}"
    VERBATIM)
  target_sources(${target} PRIVATE ${files})
  target_include_directories(${target} PUBLIC "${folder}")
endfunction()
