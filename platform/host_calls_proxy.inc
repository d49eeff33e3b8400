/* The proxy's rows of the host-call table. */
