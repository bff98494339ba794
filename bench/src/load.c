/* A closed-loop MCP client: each connection calls `echo` again as soon as it has its answer. Any
 * wrong answer ends it with an error. It prints its figures as JSON. $BENCH_TOKEN is sent as a
 * bearer token. */
#include "client.h"
#include "filler.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json_span.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define USAGE                                                                                      \
    "usage: bench-load [OPTION]... stdio COMMAND...\n"                                             \
    "       bench-load [OPTION]... handshake|stateless|sse|static PORT PATH\n"                     \
    "  -c CONNECTIONS  -m MILLISECONDS  -t TOOL\n"                                                 \
    "  -s        a session for each connection\n"                                                  \
    "  -P        pipes to a stdio server, rather than a socket\n"                                  \
    "  -p BYTES  of prose in each result\n"                                                        \
    "  -r BYTES  of source code in each result\n"                                                  \
    "  -u BYTES  of source code in each request\n"                                                 \
    "  -l FILE   list the tools instead, and expect the result of the answer in FILE"
#define STATELESS_META                                                                             \
    "\"_meta\":{\"io.modelcontextprotocol/protocolVersion\":\"" STATELESS_REVISION                 \
    "\",\"io.modelcontextprotocol/clientCapabilities\":{}}"

static struct {
    int64_t duration;
    int64_t began, first_result; /* from before connecting, or starting a stdio server */
    size_t prose, code, upload;
    struct buffer list_answer;
    struct str list;
    struct buffer latencies; /* of uint32_t, in microseconds */
} load;

/* The text that was sent is the id's digits. */
static bool is_echo(struct str result, uint64_t id)
{
    static struct buffer digits;
    digits.len = 0;
    buffer_add_number(&digits, id);

    struct span_cursor content = span_elements(span_get(result, "content"));
    struct str part = NO_STR;
    span_next_element(&content, &part);
    struct str text = str_skip(span_get(part, "text"), 1);
    struct str fill = load.code ? code_filler(load.code) : prose_filler(load.prose);
    return text.len == digits.len + fill.len + 1 && str_starts_with(text, buffer_str(&digits)) &&
           str_starts_with(str_skip(text, digits.len), fill);
}

static void on_result(const struct caller *caller, struct str result, int64_t arrived)
{
    if (!(load.list.data ? str_equal(result, load.list) : is_echo(result, caller->id)))
        errx(1, "wrong result: %.*s", STR_ARG(str_head(result, 500)));
    if (load.latencies.len == 0)
        load.first_result = arrived;
    uint32_t latency = (uint32_t)(arrived - caller->sent_at);
    buffer_add(&load.latencies, (struct str){(const char *)&latency, sizeof latency});
}

static void add_call(struct buffer *params, uint64_t id)
{
    buffer_printf(params, "\"name\":\"%s\",\"arguments\":{\"text\":\"%" PRIu64 "\",\"%s\":%zu",
                  client.tool, id, load.code ? "code" : "fill", load.code ? load.code : load.prose);
    if (load.upload) {
        buffer_printf(params, ",\"size\":%zu,\"upload\":\"", load.upload);
        buffer_add(params, code_filler(load.upload));
        buffer_add_byte(params, '"');
    }
    buffer_add(params, client.transport == STATELESS ? STR("},") : STR("}"));
}

static void send_request(struct caller *caller)
{
    static struct buffer request;
    request.len = 0;
    caller->id += MAX_CALLERS;
    buffer_printf(&request,
                  "{\"jsonrpc\":\"2.0\",\"id\":%" PRIu64 ",\"method\":\"%s\",\"params\":{",
                  caller->id, client.method);
    if (client.tool)
        add_call(&request, caller->id);
    buffer_add(&request, client.transport == STATELESS ? STR(STATELESS_META "}}\n") : STR("}}\n"));
    caller_ask(caller, buffer_str(&request));
}

/* Returns the time from the first request to the last answer. */
static int64_t keep_calling(void)
{
    int64_t start = clock_steady();
    do {
        for (size_t i = 0; i < client.caller_count; i++) {
            if (!caller_is_busy(&client.callers[i]))
                send_request(&client.callers[i]);
        }
        client_receive();
    } while (clock_steady() - start < load.duration);

    for (size_t i = 0; i < client.caller_count; i++)
        caller_await(&client.callers[i]);
    return clock_steady() - start;
}

static int compare_latencies(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static void report(int64_t elapsed)
{
    uint32_t *latencies = (uint32_t *)load.latencies.data;
    size_t calls = load.latencies.len / sizeof *latencies;
    qsort(latencies, calls, sizeof *latencies, compare_latencies);

    struct rusage child;
    getrusage(RUSAGE_CHILDREN, &child);
    int64_t child_cpu = (child.ru_utime.tv_sec + child.ru_stime.tv_sec) * SECOND +
                        child.ru_utime.tv_usec + child.ru_stime.tv_usec;
    printf("{\"calls\":%zu,\"elapsedUs\":%" PRId64 ",\"p50Us\":%u,\"p99Us\":%u,"
           "\"firstResultUs\":%" PRId64 ",\"childCpuUs\":%" PRId64 ",\"strays\":%zu}\n",
           calls, elapsed, latencies[calls / 2], latencies[calls * 99 / 100],
           load.first_result - load.began, child_cpu, client.strays);
}

static enum transport parse_transport(const char *name)
{
    static const char *const names[] = {
        [STDIO] = "stdio", [HANDSHAKE] = "handshake", [STATELESS] = "stateless",
        [SSE] = "sse",     [STATIC] = "static",
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return (enum transport)i;
    }
    errx(2, "unknown transport: %s", name);
}

static void expect_list(const char *path)
{
    struct error why;
    if (!file_read(AT_FDCWD, path, 256 * MIB, &load.list_answer, &why))
        errx(2, "%s", why.message);
    load.list = span_get(buffer_str(&load.list_answer), "result");
    if (!load.list.data)
        errx(2, "%s holds no result", path);
}

static void take_option(int letter, const char *value)
{
    switch (letter) {
    case 'c':
        client.caller_count = parse_number(str_from(value));
        break;
    case 'm':
        load.duration = (int64_t)parse_number(str_from(value)) * MILLISECOND;
        break;
    case 't':
        client.tool = value;
        break;
    case 's':
        client.own_sessions = true;
        break;
    case 'P':
        client.pipes = true;
        break;
    case 'p':
        load.prose = parse_number(str_from(value));
        break;
    case 'r':
        load.code = parse_number(str_from(value));
        break;
    case 'u':
        load.upload = parse_number(str_from(value));
        break;
    case 'l':
        expect_list(value);
        break;
    default:
        errx(2, USAGE);
    }
}

int main(int argc, char **argv)
{
    client.caller_count = 1;
    for (int letter; (letter = getopt(argc, argv, "+c:m:t:sPp:r:u:l:")) != -1;)
        take_option(letter, optarg);
    if (argc - optind < 3 || !client.tool == !load.list.data)
        errx(2, USAGE);
    if (client.caller_count < 1 || client.caller_count > MAX_CALLERS)
        errx(2, "connections must be from 1 to %d", MAX_CALLERS);
    client.transport = parse_transport(argv[optind]);
    client.target = &argv[optind + 1];
    client.method = client.tool ? "tools/call" : "tools/list";
    client.on_result = on_result;

    load.began = clock_steady();
    client_connect();
    int64_t elapsed = keep_calling();
    client_disconnect();
    report(elapsed);
    return 0;
}
