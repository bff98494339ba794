/* Under `instance: session` or `call`, a link lends out copies of itself: leases. Each has its own
 * instance, catalogue and subscriptions, and serves one session or one call, once. A warm spare is
 * a lease that nobody has taken yet. The link's own instance then only answers lists. */
#ifndef GATEWAY_LEASE_H
#define GATEWAY_LEASE_H

#include "gateway/call.h"

/* The session's lease of the link if it has one, and else the link. Either may be NULL. */
struct link *lease_or_link(const struct session *session, struct link *link);

/* The same, but takes a lease if the session is due one. */
struct link *lease_for_session(struct session *session, struct link *link);

/* Points an allowed call at the link that is to serve it. */
void lease_for_call(struct call *call);

/* After a change of policy or consent: points a call at its link as the caller now has it, or at
 * none. It keeps a lease of its own only if it is still due one, or is running there. */
void lease_review_call(struct call *call);

/* Accepts an empty slot. After this turn of the loop the lease ends, unless it is unused and will
 * do as a spare. */
void lease_return(struct link **slot);
void leases_return_session(struct session *session);

/* Whether the session has an instance of its own. */
bool leases_run_for(const struct session *session);

/* After the link's access or consent has changed. */
void leases_follow(struct link *link);

/* Ends returned leases, and starts the spares that are due. */
void leases_tend(struct link *link);

/* Whether the link's instance is never sent a call. */
bool link_only_lists(const struct link *link);

/* Whether the link's instance is unused, and is to be kept so. */
bool link_holds_spare(const struct link *link);

#endif
