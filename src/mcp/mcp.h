/* The protocol, with no I/O. */
