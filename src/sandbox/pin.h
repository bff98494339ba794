/* The programs that make the walls: found once, held by descriptor, and checked against the
 * policy's pins. */
#ifndef SANDBOX_PIN_H
#define SANDBOX_PIN_H

#include "base/crypto.h"
#include "base/error.h"

#include <sys/stat.h>

/* Each is NULL where the policy does not state it. */
struct pin {
    const char *min_version;
    const struct digest *digest;
};

struct pins {
    struct pin bwrap, runsc;
};

struct engine_program {
    char *path;
    char version[64]; /* as the program says it, such as "bubblewrap 0.12.0" */
    int fd;           /* what is run, whatever happens to the path */

    /* Private. */
    struct stat status;
    struct digest digest;
    bool digested;
};

/* The program of the engine "namespace" or "gvisor"; NULL if it is missing, broken or against the
 * pin. One with another digest is never run. The result is borrowed, until the next call. */
struct engine_program *engine_program_find(const char *engine, struct pin pin, struct error *err);

MUST_CHECK bool engine_program_digest(struct engine_program *program, struct digest *out,
                                      struct error *err);

/* `least` is numbers and dots: 0.12.0 for bwrap, 20240729 for runsc. An unknown version is older
 * than any. */
bool engine_program_older(const struct engine_program *program, const char *least);

#endif
