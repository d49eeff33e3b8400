# interpose_unit_test(NAME LIBRARY...): the Check program NAME.c of the current folder.
function(interpose_unit_test name)
  add_executable(unit_${name} ${name}.c)
  target_link_libraries(unit_${name} PRIVATE sees_all hosted ${ARGN} PkgConfig::CHECK)
  add_test(NAME unit.${name} COMMAND unit_${name})
endfunction()

file(GLOB unit_folders CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(list_file ${unit_folders})
  get_filename_component(folder ${list_file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

add_subdirectory(docs)
add_subdirectory(fuzz)

pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
add_executable(forbid e2e/programs/forbid.c)
target_link_libraries(forbid PRIVATE PkgConfig::SECCOMP)

add_executable(hostile e2e/programs/hostile.c)
target_link_libraries(hostile PRIVATE guest_harness Threads::Threads)

# Test builds of the sentry: the real one, with some of its functions replaced.
file(STRINGS e2e/programs/faulty_sentry.c faulty_sentry_wraps REGEX "^(FAIL|WRAP)\\(")
list(TRANSFORM faulty_sentry_wraps REPLACE "^[A-Z]+\\(([a-z_]+),.*" "\\1")
set(rogue_sentry_wraps command_start)
foreach(name rogue_sentry faulty_sentry)
  add_executable(${name} e2e/programs/${name}.c ${PROJECT_SOURCE_DIR}/sentry/kernel/main.c)
  target_link_libraries(${name} PRIVATE sees_all kernel)
  list(TRANSFORM ${name}_wraps PREPEND LINKER:--wrap=)
  target_link_options(${name} PRIVATE ${${name}_wraps})
endforeach()

# interpose_python_test(NAME ARGUMENT...): runs Python in e2e/, against this build.
function(interpose_python_test name)
  add_test(NAME ${name} COMMAND ${INTERPOSE_PYTHON} -B ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
                       ENVIRONMENT INTERPOSE_BUILD=${PROJECT_BINARY_DIR})
endfunction()

# Guest programs are ordinary Linux programs, built without sanitizers. Each must pass on the host,
# and in every way that e2e/guest.py has. The label is for what CI leaves out of its sanitizer run.
add_library(guest_harness STATIC guest/harness.c)
target_link_libraries(guest_harness PUBLIC sees_all)
file(GLOB guest_sources CONFIGURE_DEPENDS guest/*/*_test.c)
foreach(source ${guest_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE guest_harness Threads::Threads)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/guest)
  add_test(NAME native.${name} COMMAND ${name})
  set_tests_properties(native.${name} PROPERTIES SKIP_RETURN_CODE 77)
  foreach(way inside unpatched strict ordinary)
    interpose_python_test(${way}.${name} guest.py ${way} ${name})
  endforeach()
  set_tests_properties(native.${name} strict.${name} ordinary.${name} PROPERTIES LABELS unsanitized)
endforeach()

file(GLOB e2e_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/e2e e2e/*/test_*.py)
foreach(source ${e2e_sources})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "e2e.\\1" name ${source})
  interpose_python_test(${name} runner.py ${source})
  set_tests_properties(${name} PROPERTIES COST 1)
endforeach()

# The longest start first, so that no core is idle at the end.
set_tests_properties(e2e.oci_engines e2e.projects e2e.project_ways e2e.python_suite e2e.toolchains
                     e2e.policy_administrator e2e.git_history e2e.git_property e2e.git_released
                     e2e.review_crash e2e.review_power PROPERTIES COST 2)

# These check the build and its scripts, or repeat in another setting what other tests do.
set_tests_properties(e2e.configure e2e.git_property e2e.git_released e2e.install e2e.layout
                     e2e.network_registry e2e.oci_engines e2e.packages e2e.project_ways
                     e2e.review_crash e2e.review_power e2e.skips
                     PROPERTIES LABELS unsanitized)

# e2e/distribution/test_layout.py reads these.
foreach(program interpose interpose-sentry interpose-proxy)
  if(TARGET ${program})
    target_link_options(${program} PRIVATE LINKER:-Map,${CMAKE_CURRENT_BINARY_DIR}/${program}.map)
  endif()
endforeach()
