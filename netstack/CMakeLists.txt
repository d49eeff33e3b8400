# Part of the confined sentry. The proxy, in proxy/, is another program.
interpose_library(netstack *.c)
