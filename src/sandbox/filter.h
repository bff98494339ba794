/* System call allowlists. A call that is not listed fails with ENOSYS, which libraries take as
 * the cue to use an older one. */
#ifndef SANDBOX_FILTER_H
#define SANDBOX_FILTER_H

#include "base/buffer.h"
#include "base/error.h"

#include <seccomp.h>

/* A filter remembers its first failure, so that rules read as a list. */
struct filter {
    scmp_filter_ctx context;
    int failure;
};

/* Allows what any program needs to use its own memory, threads, descriptors and files. */
struct filter filter_new(void);
void filter_free(struct filter *filter);

/* `names` are separated by spaces. Those that this machine lacks are skipped. */
void filter_allow(struct filter *filter, const char *names);

/* Allows a call if the bits of `mask` in one argument, counted from 0, equal `value`. */
void filter_allow_if(struct filter *filter, const char *name, unsigned argument, uint64_t mask,
                     uint64_t value);

/* Allows a call unless an argument has one of `bits`, which makes it fail with EPERM. */
void filter_allow_without(struct filter *filter, const char *name, unsigned argument,
                          uint64_t bits);

/* Puts every thread of this process under the filter. */
MUST_CHECK bool filter_load(struct filter *filter, struct error *err);

/* Appends the filter for servers, as a BPF program. */
MUST_CHECK bool filter_for_servers(struct buffer *program, struct error *err);

#endif
