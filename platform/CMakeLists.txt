# Shared by interpose, which writes the records, and the sentry, which reads them.
interpose_library(launch launch.c)
