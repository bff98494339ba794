#include "gateway/endpoint.h"

#include "gateway/origin.h"
#include "gateway/post.h"

#include <ctype.h>

#define ENDPOINT "/mcp"

static bool check_source(const struct policy *policy, struct exchange *exchange,
                         struct fault *fault)
{
    const struct http_request *request = exchange_request(exchange);
    struct str host = request->headers[HEADER_HOST], origin = request->headers[HEADER_ORIGIN];
    if (request->problem)
        return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_BAD_REQUEST, "%s", request->problem);
    if (!host_is_allowed(&policy->listen, host))
        return fault_set(fault, FAULT_REFUSED, HTTP_FORBIDDEN,
                         "The Host header is not one of the policy's `hosts`");
    if (!origin_is_allowed(&policy->listen, origin, host))
        return fault_set(fault, FAULT_REFUSED, HTTP_FORBIDDEN,
                         "The Origin header is not one of the policy's `origins`");
    if (origin.data) {
        exchange_add_header(exchange, "Access-Control-Allow-Origin", origin);
        exchange_add_header(exchange, "Access-Control-Expose-Headers", STR("*"));
    }
    return true;
}

static bool read_path(const char *path, struct caller *caller, struct fault *fault)
{
    struct str rest = str_from(path);
    rest.len -= rest.len > 1 && str_ends_with(rest, STR("/"));
    if (str_is(rest, ENDPOINT))
        return true;
    struct str server = str_skip(rest, strlen(ENDPOINT "/"));
    bool valid =
        str_starts_with(rest, STR(ENDPOINT "/")) && server.len > 0 && server.len <= MAX_SERVER_NAME;
    for (size_t i = 0; valid && i < server.len; i++)
        valid = isalnum((unsigned char)server.data[i]) || strchr("-_", server.data[i]);
    if (valid)
        memcpy(caller->server, server.data, server.len);
    return valid || fault_set(fault, FAULT_INVALID_REQUEST, HTTP_NOT_FOUND,
                              "The endpoints are " ENDPOINT " and " ENDPOINT "/SERVER");
}

static bool challenge(const char *reason, struct fault *fault)
{
    fault_set(fault, FAULT_REFUSED, HTTP_UNAUTHORIZED, "%s", reason);
    return false;
}

/* Sets the caller's principal as soon as it is known, so that a refusal can name it. */
static bool authenticate(struct gateway *gateway, struct exchange *exchange, struct caller *caller,
                         struct fault *fault)
{
    struct str scheme, presented;
    if (!str_split(exchange_request(exchange)->headers[HEADER_AUTHORIZATION], STR(" "), &scheme,
                   &presented) ||
        !str_is_anycase(scheme, "Bearer"))
        return challenge("The request has no bearer token", fault);
    const struct token *token = store_find_token(gateway->admin.store, str_trim(presented));
    if (!token)
        return challenge("The token was not issued by this gateway, or is revoked", fault);
    caller->principal = principal_get(gateway, token->user, token->client);
    memcpy(caller->token_id, token->id, sizeof caller->token_id);
    if (token->expires && token->expires <= clock_wall())
        return challenge("The token has expired", fault);
    principals_review_at(gateway, token->expires);
    return caller->principal->rules || challenge("The token's client is not in the policy", fault);
}

static bool is_json(struct str content_type)
{
    struct str parameters = NO_STR;
    str_split(content_type, STR(";"), &content_type, &parameters);
    parameters = str_trim(parameters);
    return str_is_anycase(str_trim(content_type), "application/json") &&
           (parameters.len == 0 || str_is_anycase(parameters, "charset=utf-8") ||
            str_is_anycase(parameters, "charset=\"utf-8\""));
}

static bool check_method(struct exchange *exchange, struct fault *fault)
{
    const struct http_request *request = exchange_request(exchange);
    struct str method = str_from(request->method),
               coding = request->headers[HEADER_CONTENT_ENCODING];
    if (str_is(method, "POST"))
        return (is_json(request->headers[HEADER_CONTENT_TYPE]) &&
                (!coding.data || str_is_anycase(coding, "identity"))) ||
               fault_set(fault, FAULT_INVALID_REQUEST, HTTP_UNSUPPORTED_TYPE,
                         "The body must be application/json in UTF-8, and not compressed");
    if (str_is(method, "GET") || str_is(method, "DELETE"))
        return true;
    exchange_add_header(exchange, "Allow", STR("POST, GET, DELETE"));
    return fault_set(fault, FAULT_INVALID_REQUEST, HTTP_NOT_ALLOWED,
                     "The HTTP methods are POST, GET and DELETE");
}

/* No principal can take all the connections. */
static bool check_share(const struct principal *principal, struct fault *fault)
{
    size_t share = http_server_capacity(principal->gateway->http) / 4 * 3;
    return principal->open_requests < share ||
           fault_set(fault, FAULT_OVERLOADED, HTTP_TOO_MANY,
                     "This client has too many open requests and streams; the limit is %zu", share);
}

/* The two requests that need no token. Returns false if this is neither. */
static bool answer_publicly(const struct policy *policy, struct exchange *exchange)
{
    const struct http_request *request = exchange_request(exchange);
    struct fault fault;
    if (!request->problem && strcmp(request->path, "/healthz") == 0) {
        exchange_reply(exchange, HTTP_OK, NULL);
        return true;
    }
    if (strcmp(request->method, "OPTIONS") != 0 || !request->headers[HEADER_ORIGIN].data ||
        !check_source(policy, exchange, &fault))
        return false;
    exchange_add_header(exchange, "Access-Control-Allow-Methods", STR("POST, GET, DELETE"));
    exchange_add_header(exchange, "Access-Control-Allow-Headers", STR("Authorization, *"));
    exchange_reply(exchange, HTTP_NO_CONTENT, NULL);
    return true;
}

void endpoint_begin(void *context, struct exchange *exchange)
{
    struct gateway *gateway = context;
    struct caller caller = {0};
    struct fault fault;
    if (answer_publicly(policy_of(gateway), exchange))
        return;
    if (check_source(policy_of(gateway), exchange, &fault) &&
        read_path(exchange_request(exchange)->path, &caller, &fault) &&
        authenticate(gateway, exchange, &caller, &fault) && check_method(exchange, &fault) &&
        check_share(caller.principal, &fault))
        post_begin(&caller, exchange);
    else
        refuse_exchange(gateway, caller.principal ? &caller : NULL, exchange, &fault);
}
