/* Runs the init under bubblewrap, in namespaces of its own. Options are a run of NUL-terminated
 * words. */
#ifndef SANDBOX_BUBBLEWRAP_H
#define SANDBOX_BUBBLEWRAP_H

#include "sandbox/view.h"

/* For an engine's `prepare`. Returns bubblewrap's version, or NULL. */
const char *bubblewrap_prepare(struct pin pin, struct error *err);

/* The system call filter for servers, once prepared. */
struct str bubblewrap_filter(void);

#define ADD_WORDS(options, ...)                                                                    \
    bubblewrap_add_words(options, (const char *const[]){__VA_ARGS__, NULL})
void bubblewrap_add_words(struct buffer *options, const char *const *words);

/* Adds an option that takes a descriptor, from which it will read `bytes`. */
MUST_CHECK bool bubblewrap_add_data(struct buffer *options, const char *option, struct str bytes,
                                    struct error *err);

/* Mounts the view beneath `root`, which is "" for the top. */
MUST_CHECK bool bubblewrap_add_view(struct buffer *options, const struct view *view,
                                    const char *root, struct error *err);

/* Returns only on failure. `role`, which ends in NULL, follows the plan in the init's arguments. */
bool bubblewrap_run(const struct buffer *options, int plan_fd, const char *const *role,
                    struct error *err);

#endif
