/* Paths, descriptors and file contents. */
