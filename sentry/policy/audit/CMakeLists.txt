interpose_library(audit *.c)
target_link_libraries(audit PUBLIC policy)
