#include "base/file.h"
#include "base/memory.h"
#include "cli/bridge.h"
#include "cli/command.h"
#include "cli/starter.h"
#include "launcher/privilege.h"

#include <arpa/inet.h>
#include <fcntl.h>

#define TOKEN_VARIABLE "POSTERN_TOKEN"
#define MAX_TOKEN_FILE (16 * KIB)

static bool read_token(const char *path, char **token, struct error *err)
{
    AUTO_BUFFER struct buffer saved = {0};
    if (path && !file_read(AT_FDCWD, path, MAX_TOKEN_FILE, &saved, err))
        return false;
    struct str text = path ? buffer_str(&saved) : str_from(getenv(TOKEN_VARIABLE));
    if (str_starts_with(text, STR(BYTE_ORDER_MARK)))
        text = str_skip(text, strlen(BYTE_ORDER_MARK));
    text = str_trim(text);
    if (text.len == 0 && !path)
        return error_set(err, "give a token with --token-file or " TOKEN_VARIABLE
                              "; `postern token create CLIENT` makes one");
    bool valid = text.len > 0;
    for (size_t i = 0; i < text.len; i++)
        valid &= text.data[i] > ' ' && text.data[i] <= '~';
    if (!valid)
        return error_set(err, "%s must hold one token, in ASCII or UTF-8, and nothing else",
                         path ? path : TOKEN_VARIABLE);
    *token = copy_text(text);
    return true;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return !strcasecmp(host, "localhost") || !strcmp(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* Empty if the URL has no such part. The caller frees it. */
static char *url_part(CURLU *url, CURLUPart part)
{
    char *found = NULL;
    curl_url_get(url, part, &found, 0);
    char *copy = format_text("%s", found ? found : "");
    curl_free(found);
    return copy;
}

static void url_free(CURLU **slot)
{
    curl_url_cleanup(*slot);
}

static bool find_endpoint(const char *given, const char *server, char **out, struct error *err)
{
    CLEANUP(url_free) CURLU *url = curl_url();
    bool parsed = curl_url_set(url, CURLUPART_URL, given, CURLU_DISALLOW_USER) == CURLUE_OK;
    AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME);
    AUTO_FREE char *host = url_part(url, CURLUPART_HOST);
    AUTO_FREE char *path = url_part(url, CURLUPART_PATH);
    bool secure = !strcmp(scheme, "https");
    if (!parsed || (!secure && strcmp(scheme, "http") != 0))
        return error_set(err, "--url takes an address such as http://127.0.0.1:8640/mcp");
    if (!secure && !is_loopback(host))
        return error_set(err, "--url needs https, since the token would leave this machine");

    struct str base = str_from(path);
    base.len -= str_ends_with(base, STR("/"));
    char *escaped = server ? curl_easy_escape(NULL, server, 0) : NULL;
    AUTO_FREE char *whole = format_text("%.*s%s%s%s", STR_ARG(base), base.len ? "" : "/mcp",
                                        escaped ? "/" : "", escaped ? escaped : "");
    curl_free(escaped);
    curl_url_set(url, CURLUPART_PATH, whole, 0);
    *out = url_part(url, CURLUPART_URL);
    return true;
}

static int reach_local_gateway(const struct config_origin *origin, int *state_fd, int *starter_fd)
{
    struct error err;
    if (state_folder_open(origin->state_path, false, state_fd, &err))
        return starter_open(origin, *state_fd, starter_fd);
    return command_fail("%s; for a gateway that another user runs, give --url", err.message);
}

static int connect_to_gateway(const struct invocation *invocation)
{
    const char *address = option_value(invocation, "url"), *ca = option_value(invocation, "ca");
    const char *server = invocation->arguments[0];
    AUTO_FREE char *token = NULL;
    AUTO_FREE char *url = NULL;
    AUTO_BUFFER struct buffer authorities = {0};
    struct error err;
    if (server && (!*server || *server == '.'))
        return command_misused(invocation, "\"%s\" is not a server's name", server);
    if (!read_token(option_value(invocation, "token-file"), &token, &err) ||
        !find_endpoint(address ? address : "http://localhost", server, &url, &err) ||
        (ca && !file_read(AT_FDCWD, ca, 16 * MIB, &authorities, &err)))
        return command_misused(invocation, "%s", err.message);

    AUTO_CLOSE int state_fd = -1;
    AUTO_CLOSE int starter_fd = -1;
    int status =
        address ? EXIT_DONE : reach_local_gateway(&invocation->origin, &state_fd, &starter_fd);
    if (status != EXIT_DONE)
        return status;
    struct fd_path socket_path = fd_path(state_fd, MCP_SOCKET);
    struct gateway_address destination = {url, address ? NULL : socket_path.text,
                                          ca ? buffer_str(&authorities) : NO_STR};
    /* What comes back is written by servers, so root does not read it. */
    if (!privilege_drop(&err) || !bridge_run(&destination, token, starter_fd, &err))
        return command_fail("%s", err.message);
    return EXIT_DONE;
}

const struct command connect_command = {
    .name = "connect",
    .arguments = "[SERVER]",
    .summary = "Be the gateway's endpoint on stdio, for an agent that runs commands",
    .details = "Without SERVER it serves all that the token's client may use. Unless --url is\n"
               "given, it starts the gateway if none is running.",
    .options =
        {
            {"token-file", "FILE", "Holds the token (default: $" TOKEN_VARIABLE ")"},
            {"url", "URL", "Use the gateway at this address, not the state folder's"},
            {"ca", "FILE", "Trust these certificates for --url, not the system's"},
        },
    .run = connect_to_gateway,
};
