foreach(folder support git policy audit/settings review)
  add_subdirectory(${folder})
endforeach()

# Two programs share these sources, and each links only what its commands reach. interpose needs
# nothing but libc, since every run pays for its start; it hands the other commands to
# interpose-tools, which may load any library.
file(GLOB sources CONFIGURE_DEPENDS audit/*.c cli/*.c git/*/*.c network/*.c run/*.c store/*.c trace/*.c
     view/*.c)
list(FILTER sources EXCLUDE REGEX "/(tools_)?main\\.c$")
add_library(commands STATIC ${sources})
target_link_libraries(commands PUBLIC sees_host git_state policy launch vfs_rules proxy_rules review audit)
target_include_directories(commands PRIVATE ${PROJECT_BINARY_DIR})
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
target_link_libraries(commands PUBLIC host_calls PkgConfig::SECCOMP)

add_executable(interpose cli/main.c)
add_executable(interpose-tools cli/tools_main.c)
target_link_libraries(interpose PRIVATE commands)
target_link_libraries(interpose-tools PRIVATE commands)
set_target_properties(interpose PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_BIN_DIR})
set_target_properties(interpose-tools PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR})

add_subdirectory(cli/reference)
add_subdirectory(oci)

install(TARGETS interpose DESTINATION bin)
install(DIRECTORY ${INTERPOSE_LIBEXEC_DIR}/ DESTINATION ${INTERPOSE_LIBEXEC}
        FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                         WORLD_EXECUTE)
add_dependencies(interpose interpose-git interpose-parse interpose-terminal interpose-unwind)
