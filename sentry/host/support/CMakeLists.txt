interpose_library(support host *.c)
