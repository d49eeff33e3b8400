# Two pages of docs/ are made from tables in the source. The target docs writes them, and a test
# checks that they are current.
add_executable(generate_docs generate_docs.c)
target_link_libraries(generate_docs PRIVATE sees_all commands)
add_custom_target(docs)

foreach(page host-calls compatibility)
  set(file ${PROJECT_SOURCE_DIR}/docs/${page}.md)
  add_custom_target(docs_${page} COMMAND generate_docs ${page} > ${file})
  add_dependencies(docs docs_${page})
  add_test(NAME docs.${page} COMMAND sh -c
           "\"$0\" ${page} | diff -u \"$1\" - || ! echo 'out of date; run: ninja -C build docs'"
           $<TARGET_FILE:generate_docs> ${file})
endforeach()
