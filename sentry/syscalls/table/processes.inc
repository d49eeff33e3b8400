/* Processes, signals, memory, time and identity. */
