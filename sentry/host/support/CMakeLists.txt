interpose_library(support host *.c)
target_link_libraries(support PUBLIC errors)
