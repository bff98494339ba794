/* A view in the words of the OCI runtime specification, which is what runsc reads. */
#ifndef SANDBOX_GVISOR_BUNDLE_H
#define SANDBOX_GVISOR_BUNDLE_H

#include "sandbox/view.h"

/* Appends a config.json that shows the view, as it is mounted under WARDEN_VIEW, and runs the
 * init. */
MUST_CHECK bool gvisor_describe(const struct view *view, struct buffer *out, struct error *err);

#endif
