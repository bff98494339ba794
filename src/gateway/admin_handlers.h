/* The admin requests. One is a JSON object {version, action, ...}; its reply is {result} or
 * {error}. On the socket each is one line. Times in results are text, as clock_format gives it. */
#ifndef GATEWAY_ADMIN_HANDLERS_H
#define GATEWAY_ADMIN_HANDLERS_H

#include "gateway/admin.h"

#include <sys/un.h>

#define ADMIN_SOCKET "admin.sock"
enum { ADMIN_VERSION = 1, MAX_ADMIN_REQUEST = 64 * 1024 };

struct sockaddr_un admin_address(int state_fd);

/* One command's visit, which may make several requests. */
struct admin_session {
    struct admin *admin;
    const char *actor;
    char lent_token[TOKEN_ID_SIZE]; /* empty if there is none */
};

struct admin_handler {
    const char *action;
    bool needs_gateway, needs_policy;
    enum {
        CHANGES_NOTHING, /* admin.audit may be NULL */
        WIDENS_ACCESS,
        NARROWS_ACCESS, /* admin.audit is NULL if it cannot be opened */
    } effect;
    bool (*run)(struct admin_session *session, const json_t *request, json_t **result,
                struct error *err);
};

/* NULL if the request names no known action. */
const struct admin_handler *admin_find_handler(const json_t *request);

/* `request` may be NULL, for one that was no JSON. The caller owns the reply. */
json_t *admin_answer(struct admin_session *session, const json_t *request);

/* For handlers. */

struct admin_change {
    const char *action, *subject;
    json_t *detail;
};

/* Access may widen only once this has returned true; if it then does not, say so with
 * admin_record_failure, which returns false. Both borrow the change. */
MUST_CHECK bool admin_record(struct admin_session *session, const struct admin_change *change,
                             struct error *err);
bool admin_record_failure(struct admin_session *session, const struct admin_change *change,
                          const struct error *err);

/* Narrowing does not wait for a record that cannot be written. */
void admin_record_if_possible(struct admin_session *session, const struct admin_change *change);

void admin_access_changed(const struct admin_session *session);

/* NULL if the member is missing. */
static inline const char *member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* A string from text that need not be UTF-8, which jansson would refuse. */
json_t *json_visible(const char *text);

/* The request's "user", or else the actor. */
MUST_CHECK bool admin_user(const struct admin_session *session, const json_t *request,
                           const char **user, struct error *err);

/* Whether a listing shows this user: a request that names none shows all. */
bool admin_lists_user(const json_t *request, const char *user);

MUST_CHECK bool admin_find_client(const struct policy *policy, const char *name,
                                  const struct policy_client **client, struct error *err);
MUST_CHECK bool admin_find_server(const struct policy *policy, const char *name,
                                  const struct policy_server **server, struct error *err);

/* Null for the time 0. */
json_t *admin_time(int64_t wall);

/* The consents that calls have asked for; none while no gateway runs. */
json_t *admin_awaited(const struct admin *admin);

#define ADMIN_HANDLER(name)                                                                        \
    bool name(struct admin_session *session, const json_t *request, json_t **result,               \
              struct error *err)

ADMIN_HANDLER(admin_token_create);   /* {client, user?, lifetime?} -> a token, with its "secret" */
ADMIN_HANDLER(admin_token_lend);     /* {client?, user?} -> the same, good until the session ends */
ADMIN_HANDLER(admin_token_list);     /* {user?} -> [{id, user, client, created, expires, state}] */
ADMIN_HANDLER(admin_token_revoke);   /* {id, user?} -> the token */
ADMIN_HANDLER(admin_consent_grant);  /* {client, server, user?} -> the consent */
ADMIN_HANDLER(admin_consent_list);   /* {user?} -> [{user, client, server, state, since, access}] */
ADMIN_HANDLER(admin_consent_revoke); /* {client, server, user?} -> {user, granted_by_policy} */
ADMIN_HANDLER(admin_reset);          /* {server, homes} -> {instances, homes} */
ADMIN_HANDLER(admin_status);         /* {} -> admin_live's status, and "awaited" */
ADMIN_HANDLER(admin_logs);           /* {server} -> admin_live's logs */

/* Revokes the session's lent token, if it has one. */
void admin_token_take_back(struct admin_session *session);

#endif
