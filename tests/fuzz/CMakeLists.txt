# Each NAME_fuzz.c is a libFuzzer target. A line "Links: A B" in its opening comment names its
# libraries; seeds/NAME/ holds its first inputs, and NAME.dict, if there is one, its words.
# A slow target asks ctest for fewer inputs with a line "Runs: N".
# Without INTERPOSE_FUZZ the targets are only compiled, so that they keep up with the code.
set(INTERPOSE_FUZZ_RUNS 20000 CACHE STRING "Inputs that ctest gives each fuzz target")
add_custom_target(fuzzers)

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.c)
foreach(source ${sources})
  get_filename_component(program ${source} NAME_WE)
  string(REGEX REPLACE "_fuzz$" "" name ${program})
  file(STRINGS ${source} line REGEX "Links: " LIMIT_COUNT 1)
  string(REGEX REPLACE ".*Links: " "" line "${line}")
  string(REGEX MATCHALL "[A-Za-z][A-Za-z0-9_:]*" libraries "${line}")
  if(NOT INTERPOSE_FUZZ)
    add_library(${program} OBJECT ${source})
    target_link_libraries(${program} PRIVATE sees_all hosted ${libraries})
    continue()
  endif()

  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE sees_all hosted ${libraries})
  target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${program})
  file(STRINGS ${source} line REGEX "Runs: [0-9]+" LIMIT_COUNT 1)
  string(REGEX MATCH "[0-9]+" runs "${line} ${INTERPOSE_FUZZ_RUNS}")
  add_test(NAME fuzz.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:${program}>
                                     -seed=1 -runs=${runs} -max_total_time=20)
endforeach()
