/* One HTTP request from a known caller, and the way back for what answers it. */
#ifndef GATEWAY_POST_H
#define GATEWAY_POST_H

#include "gateway/http.h"
#include "gateway/principal.h"

struct post {
    struct caller caller;
    struct exchange *exchange;
    struct parcel *body;
    struct session *session;   /* that the request's header names, once it has been looked up */
    struct audience *audience; /* whose stream this is */
    TAILQ_HEAD(, call) calls;
    size_t unanswered;
    struct parcel *batch; /* the answers so far, if the body is a batch */
    TAILQ_ENTRY(post) entry;
};

/* Reads the body, and passes the post to inbox_receive. */
void post_begin(const struct caller *caller, struct exchange *exchange);

/* Gives one of the `unanswered` its answer, or none. After the last, the post is gone. */
void post_answer(struct post *post, unsigned status, const struct outgoing *message);

/* Sends a message ahead of the answer. Returns false if the client cannot take it. */
bool post_send(struct post *post, const struct outgoing *message);

/* Each of these frees a post that has no calls. */
void post_refuse(struct post *post, struct fault *fault);
void post_end_stream(struct post *post);

/* Closes the connection at the end of this turn, as if the client had gone. */
void post_drop(struct post *post);

/* Records and answers the refusal of a request whose body says nothing yet. `caller` is NULL for a
 * stranger. */
void refuse_exchange(struct gateway *gateway, const struct caller *caller,
                     struct exchange *exchange, struct fault *fault);

/* Ends uploads and streams whose caller is no longer valid, or all. Calls are ended first. */
void posts_review(struct principal *principal);
void posts_stop(struct principal *principal);

#endif
