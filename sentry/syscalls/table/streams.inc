/* Pipes, event descriptors and waiting on many descriptors. */
