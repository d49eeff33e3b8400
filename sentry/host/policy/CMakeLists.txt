interpose_library(policy host *.c)
target_link_libraries(policy PUBLIC support vfs_rules ${CMAKE_DL_LIBS})

# Only the headers: the library is loaded when there is a file to read.
pkg_check_modules(JANSSON REQUIRED jansson)
target_include_directories(policy PRIVATE ${JANSSON_INCLUDE_DIRS})
