/* Which addresses the gateway may connect to. No I/O. An IPv4 address is held in its mapped form.
 */
#ifndef POLICY_ADDRESS_H
#define POLICY_ADDRESS_H

#include "base/str.h"

#include <netinet/in.h>

/* What the policy says about the way to one host. Zeroed, it is a public host with a certificate
 * that the system trusts. */
struct destination {
    bool may_be_private;
    const char *address;     /* the only one to connect to, in place of a lookup; or NULL */
    const char *ca_path;     /* or NULL */
    const char *authorities; /* that file's PEM, once the launcher has read it */
};

/* A connection that is about to be made or reused. */
struct contact {
    struct in6_addr address;
    bool secure;
    bool own_port; /* it leads to this machine, on the port that the gateway listens on */
};

/* The standard text of either family, with no brackets. */
MUST_CHECK bool address_parse(const char *text, struct in6_addr *out);
struct in6_addr address_from_ipv4(struct in_addr ipv4);

/* An address that carries an IPv4 one, as NAT64 and 6to4 do, is public only if that one is. */
bool address_is_public(const struct in6_addr *address);

/* Why the connection is refused, or NULL. */
const char *contact_refusal(const struct destination *destination, const struct contact *contact);

#endif
