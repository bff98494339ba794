/* URLs and resource URIs. Parsers disagree about odd ones, and the server's is the one that counts,
 * so these accept only what all read alike. Input is untrusted. */
#ifndef POLICY_URL_H
#define POLICY_URL_H

#include "base/buffer.h"
#include "base/error.h"

/* In lower case with no final dot; an address is in its standard form, with no brackets. */
struct host {
    char text[256];
};

/* A name, an IPv4 address, or an IPv6 address with or without brackets. */
MUST_CHECK bool host_parse(struct str text, struct host *out);

/* The host of HOST[:PORT], and the port or -1. */
MUST_CHECK bool authority_parse(struct str text, struct host *host, int *port);

/* The host of [SCHEME://]HOST[:PORT][/...]. */
MUST_CHECK bool url_host(struct str url, struct host *out);

/* An http or https URL with no user, password or fragment. */
struct url {
    bool secure;
    struct host host;
    int port;
    struct str target; /* the path and query; borrowed */
};

/* An error completes "the URL ...", and does not repeat it. */
MUST_CHECK bool url_parse(struct str text, struct url *out, struct error *err);

/* The one spelling of it that is dialled. The caller frees it. */
char *url_format(const struct url *url);

/* Whether a lenient parser might take `text` for a URL. */
bool url_is_likely(struct str text);

/* Replaces the content of `out` with a form that the spellings of one URI share: decoded, in lower
 * case, with single forward slashes. Returns false if it has a dot segment, a control character or
 * a space at either end, any of which could take it somewhere else. */
bool uri_flatten(struct str uri, struct buffer *out);

/* Some servers ignore the host of a file: URI. If it has one, flattens the rest into `out`. */
bool uri_flatten_hostless(struct str uri, struct buffer *out);

/* A flattened URI without its query, fragment and final slash. */
struct str uri_bare(struct str flat);

#endif
