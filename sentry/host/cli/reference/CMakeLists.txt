file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(generate_reference ${sources})
target_link_libraries(generate_reference PRIVATE commands)

set(share ${PROJECT_BINARY_DIR}/share)
foreach(name interpose.1 interpose.bash _interpose policy.schema.json)
  add_custom_command(OUTPUT ${share}/${name} COMMAND generate_reference ${name} ${share}
                     DEPENDS generate_reference)
  list(APPEND generated ${share}/${name})
endforeach()
add_custom_target(reference ALL DEPENDS ${generated})

install(FILES ${share}/interpose.1 DESTINATION share/man/man1)
install(FILES ${share}/interpose.bash DESTINATION share/bash-completion/completions RENAME interpose)
install(FILES ${share}/_interpose DESTINATION share/zsh/vendor-completions)
install(FILES ${share}/policy.schema.json DESTINATION share/interpose)
