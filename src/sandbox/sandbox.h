/* A profile in, a confined process out. */
