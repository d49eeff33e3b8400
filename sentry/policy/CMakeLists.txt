interpose_library(policy *.c)
target_link_libraries(policy PUBLIC support)
