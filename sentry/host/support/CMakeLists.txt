interpose_library(support *.c)
