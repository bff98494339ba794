/* One request. libcurl's callbacks only take notes: the owner hears of them from the loop, where it
 * is free to start and end requests. */
#include "egress/dialler_private.h"

#include "base/clock.h"
#include "base/memory.h"
#include "policy/url.h"

#define MAX_HEAD (64 * KIB)
#define MAX_UNREAD (256 * KIB)
#define READ_STEP (64 * KIB)
#define CONNECT_LIMIT (30 * SECOND)

/* Many servers close an idle connection after five seconds. A request that crossed that would be
 * lost, as it cannot be sent again. */
enum { REUSE_WITHIN_SECONDS = 3 };

#define BROKEN "the connection broke before it answered"

/* An option that does not take may be a protection, so the request fails. */
#define SET(dial, option, value)                                                                   \
    do {                                                                                           \
        if (curl_easy_setopt((dial)->easy, option, value) != CURLE_OK)                             \
            (dial)->problem = "libcurl refuses " #option;                                          \
    } while (0)

static void tell(struct dial *dial)
{
    if (dial->news)
        event_active(dial->news, EV_TIMEOUT, 0);
}

/* Only an address of this machine can be bound. In doubt, it is one. */
static bool is_this_machine(const struct in6_addr *address)
{
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr = *address};
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_addr = {address->s6_addr32[3]}};
    bool mapped = IN6_IS_ADDR_V4MAPPED(address);
    AUTO_CLOSE int fd = socket(mapped ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return bind(fd, mapped ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6,
                mapped ? sizeof v4 : sizeof v6) == 0 ||
           errno != EADDRNOTAVAIL;
}

static bool may_connect(struct dial *dial, struct in6_addr address, int port)
{
    struct contact contact = {address, dial->secure,
                              port == dial->dialler->own_port && is_this_machine(&address)};
    dial->refusal = contact_refusal(&dial->destination, &contact);
    return !dial->refusal;
}

static curl_socket_t open_socket(void *dial, curlsocktype purpose, struct curl_sockaddr *peer)
{
    (void)purpose;
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } to = {0};
    if ((peer->family != AF_INET && peer->family != AF_INET6) || peer->addrlen > sizeof to)
        return CURL_SOCKET_BAD;
    /* libcurl keeps a longer address here than the member's type has room for. */
    memcpy(&to, (const char *)peer + offsetof(struct curl_sockaddr, addr), peer->addrlen);
    struct in6_addr address =
        peer->family == AF_INET ? address_from_ipv4(to.v4.sin_addr) : to.v6.sin6_addr;
    if (!may_connect(dial, address, ntohs(to.v4.sin_port)))
        return CURL_SOCKET_BAD;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

/* Runs on a reused connection too, which another destination may have opened; and once more when
 * libcurl finds that connection dead and tries another. */
static int before_sending(void *context, char *peer, char *local, int port, int local_port)
{
    (void)local;
    (void)local_port;
    struct dial *dial = context;
    struct in6_addr address;
    if (dial->sent && !dial->repeatable)
        dial->problem = BROKEN;
    else if (!address_parse(peer, &address))
        dial->problem = "its address is unknown";
    else if (!may_connect(dial, address, port))
        dial->problem = dial->refusal;
    dial->sent |= !dial->problem;
    return dial->problem ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static size_t give_body(char *out, size_t size, size_t count, void *body)
{
    int got = evbuffer_remove(body, out, size * count);
    return got < 0 ? CURL_READFUNC_ABORT : (size_t)got;
}

static size_t take_header(char *line, size_t size, size_t count, void *context)
{
    struct dial *dial = context;
    long status = 0;
    dial->head_bytes += size * count;
    if (dial->head_bytes > MAX_HEAD) {
        dial->problem = "its response has more than 64 KiB of headers";
        return 0;
    }
    if (str_trim((struct str){line, size * count}).len == 0 &&
        curl_easy_getinfo(dial->easy, CURLINFO_RESPONSE_CODE, &status) == CURLE_OK &&
        status >= 200) {
        dial->status = (unsigned)status;
        tell(dial);
    }
    return size * count;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
    struct dial *dial = context;
    if (dial->unread.len >= MAX_UNREAD) {
        dial->paused = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    if (dial->news)
        buffer_add(&dial->unread, (struct str){bytes, size * count});
    tell(dial);
    return size * count;
}

static void add_line(struct dial *dial, struct curl_slist **list, char *owned)
{
    struct curl_slist *longer = curl_slist_append(*list, owned);
    if (longer)
        *list = longer;
    else
        dial->problem = "libcurl is out of memory";
    free(owned);
}

static void set_trust(struct dial *dial, const struct destination *destination)
{
    SET(dial, CURLOPT_SSL_VERIFYPEER, 1L);
    SET(dial, CURLOPT_SSL_VERIFYHOST, 2L);
    SET(dial, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    /* The system's folder is read one certificate at a time. Its bundle would be parsed whole, on
     * the loop, for every connection. */
    char *folder = NULL;
    curl_easy_getinfo(dial->easy, CURLINFO_CAPATH, &folder);
    if (folder || destination->ca_path)
        SET(dial, CURLOPT_CAINFO, NULL);
    if (!destination->ca_path)
        return;
    struct str pem = str_from(destination->authorities);
    struct curl_blob blob = {(void *)pem.data, pem.len, CURL_BLOB_COPY};
    SET(dial, CURLOPT_CAPATH, NULL);
    SET(dial, CURLOPT_CAINFO_BLOB, &blob);
}

static void set_route(struct dial *dial, const struct dial_request *request)
{
    const char *address = request->destination->address;
    struct url url = {0};
    struct error err;
    if (!url_parse(str_from(request->url), &url, &err))
        dial->problem = "its URL is not a plain http or https one";
    dial->secure = url.secure;
    dial->destination.may_be_private = request->destination->may_be_private;
    if (address) {
        dial->destination.address = copy_text(str_from(address));
        add_line(dial, &dial->route,
                 format_text(strchr(address, ':') ? "::[%s]:" : "::%s:", address));
    }
    SET(dial, CURLOPT_URL, request->url);
    SET(dial, CURLOPT_PATH_AS_IS, 1L);
    SET(dial, CURLOPT_PROTOCOLS_STR, "http,https");
    SET(dial, CURLOPT_PROXY, "");
    SET(dial, CURLOPT_CONNECT_TO, dial->route);
    SET(dial, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET(dial, CURLOPT_OPENSOCKETDATA, dial);
    SET(dial, CURLOPT_PREREQFUNCTION, before_sending);
    SET(dial, CURLOPT_PREREQDATA, dial);
}

static void set_connection(struct dial *dial, int64_t time_limit)
{
    /* A paused HTTP/2 stream would go on buffering. */
    SET(dial, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    /* Without this, ending a request waits for the thread that is looking its host up. */
    SET(dial, CURLOPT_QUICK_EXIT, 1L);
    SET(dial, CURLOPT_NOSIGNAL, 1L);
    SET(dial, CURLOPT_TCP_KEEPALIVE, 1L);
    SET(dial, CURLOPT_MAXAGE_CONN, (long)REUSE_WITHIN_SECONDS);
    SET(dial, CURLOPT_CONNECTTIMEOUT_MS, (long)(CONNECT_LIMIT / MILLISECOND));
    SET(dial, CURLOPT_TIMEOUT_MS, (long)(time_limit / MILLISECOND));
    SET(dial, CURLOPT_BUFFERSIZE, (long)READ_STEP);
    SET(dial, CURLOPT_PRIVATE, dial);
    SET(dial, CURLOPT_ERRORBUFFER, dial->detail);
    SET(dial, CURLOPT_HEADERFUNCTION, take_header);
    SET(dial, CURLOPT_HEADERDATA, dial);
    SET(dial, CURLOPT_WRITEFUNCTION, take_body);
    SET(dial, CURLOPT_WRITEDATA, dial);
}

static void set_message(struct dial *dial, const struct dial_request *request)
{
    /* To libcurl, "Name:" drops a header of its own, and "Name;" sends an empty one. */
    struct str rest = request->headers, line, name, value;
    while (str_split(rest, STR("\n"), &line, &rest)) {
        if (str_contains(line, STR("\r")) || !str_split(line, STR(":"), &name, &value))
            dial->problem = "a header of the request is malformed";
        else
            add_line(dial, &dial->headers,
                     str_trim(value).len ? copy_text(line) : format_text("%.*s;", STR_ARG(name)));
    }
    static const char *const unwanted[] = {"Accept:", "Content-Type:", "Expect:"};
    for (size_t i = 0; i < ARRAY_LEN(unwanted); i++)
        add_line(dial, &dial->headers, copy_text(str_from(unwanted[i])));
    SET(dial, CURLOPT_HTTPHEADER, dial->headers);
    SET(dial, CURLOPT_CUSTOMREQUEST, request->method);
    SET(dial, CURLOPT_NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
    if (!request->body)
        return;
    SET(dial, CURLOPT_POST, 1L);
    SET(dial, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)evbuffer_get_length(request->body));
    SET(dial, CURLOPT_READFUNCTION, give_body);
    SET(dial, CURLOPT_READDATA, request->body);
}

struct dial *dial_start(struct dialler *dialler, const struct dial_request *request)
{
    CURLM *multi = dialler_multi(dialler);
    struct dial *dial = NEW(struct dial);
    *dial = (struct dial){.dialler = dialler,
                          .easy = multi ? curl_easy_init() : NULL,
                          .news = request->news,
                          .repeatable = request->repeatable && !request->body};
    LIST_INSERT_HEAD(&dialler->dials, dial, entry);
    set_connection(dial, request->time_limit);
    set_route(dial, request);
    set_trust(dial, request->destination);
    set_message(dial, request);
    if (dial->problem || curl_multi_add_handle(multi, dial->easy) != CURLM_OK)
        dial_end(dial, CURLE_FAILED_INIT);
    return request->news ? dial : NULL;
}

static const char *explain(const struct dial *dial, CURLcode result)
{
    if (result == CURLE_COULDNT_CONNECT && dial->refusal)
        return dial->refusal;
    if (result == CURLE_SEND_FAIL_REWIND || result == CURLE_GOT_NOTHING)
        return BROKEN;
    return dial->detail[0] ? dial->detail : curl_easy_strerror(result);
}

void dial_end(struct dial *dial, CURLcode result)
{
    dial->ended = true;
    if (result != CURLE_OK && !dial->problem)
        dial->problem = explain(dial, result);
    tell(dial);
    if (!dial->news)
        dial_free(&dial);
}

void dial_free(struct dial **slot)
{
    AUTO_FREE struct dial *dial = TAKE(*slot);
    if (!dial)
        return;
    LIST_REMOVE(dial, entry);
    dial->news = NULL; /* libcurl hands over what it held back, as it hangs up */
    dial->unread.len = 0;
    curl_multi_remove_handle(dial->dialler->transfers.multi, dial->easy);
    curl_easy_cleanup(dial->easy);
    curl_slist_free_all(dial->headers);
    curl_slist_free_all(dial->route);
    free((char *)dial->destination.address);
    buffer_free(&dial->unread);
}

bool dial_has_left(const struct dial *dial)
{
    return dial->sent;
}

unsigned dial_status(const struct dial *dial)
{
    return dial->status;
}

struct str dial_header(const struct dial *dial, const char *name)
{
    struct curl_header *header;
    bool found = curl_easy_header(dial->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
    return found ? str_trim(str_from(header->value)) : NO_STR;
}

void dial_read(struct dial *dial, struct buffer *out)
{
    out->len = 0;
    *out = take_as(dial->unread, *out);
    if (take_as(dial->paused, false) && !dial->ended)
        curl_easy_pause(dial->easy, CURLPAUSE_CONT);
}

bool dial_has_unread(const struct dial *dial)
{
    return dial->unread.len > 0;
}

bool dial_is_over(const struct dial *dial)
{
    return dial->ended && dial->unread.len == 0;
}

const char *dial_problem(const struct dial *dial)
{
    return dial->problem;
}
