/* Reading requests, and writing them and their replies for the other side. */
#include "test.h"

#include "mcp/to_client.h"
#include "mcp/to_server.h"

#define CALL(params) "{'jsonrpc':'2.0','id':1,'method':'tools/call','params':{" params "}}"
#define RESULT(fields) "{'jsonrpc':'2.0','id':1,'result':{" fields "}}"
#define FAILURE(code) "{'jsonrpc':'2.0','id':1,'error':{'code':" code "}}"

/* Tables spell JSON with apostrophes. */
struct parsed {
    struct buffer text;
    struct json_scanner scanner;
    struct request request;
};

static void parsed_free(struct parsed *parsed)
{
    buffer_free(&parsed->text);
    json_scan_free(&parsed->scanner);
    request_free(&parsed->request);
}

#define AUTO_PARSED CLEANUP(parsed_free)

static void add_json(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_add_byte(out, (char)(*text == '\'' ? '"' : *text));
}

static bool parse(struct parsed *parsed, const char *text)
{
    struct error err;
    add_json(&parsed->text, text);
    assert_true(json_scan_finish(&parsed->scanner, buffer_str(&parsed->text), &err));
    return message_read(&parsed->request.message, buffer_str(&parsed->text), &parsed->scanner,
                        &err);
}

/* Returns the fault's code, or 0. */
static int read_request(struct parsed *parsed, const char *text)
{
    struct fault fault;
    struct request *request = &parsed->request;
    if (!parse(parsed, text))
        return FAULT_INVALID_REQUEST;
    request->revision = NEWEST_HANDSHAKE;
    bool read = request_open(request, &fault) &&
                (!request_is_stateless(request, NO_STR) ||
                 request_read_stateless(request, STR("2026-07-28"), &fault)) &&
                request_read_method(request, &fault);
    return read ? 0 : fault.code;
}

static void requests_are_read_one_way_or_refused(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int code;
    } cases[] = {
        {CALL("'n\\u0061me':'a','arguments':null,'names':1"), 0},
        {CALL("'name':'a','_meta':{'" META_VERSION "':'2026-07-28','" META_CAPABILITIES "':{}}"),
         0},
        {"[]", FAULT_INVALID_REQUEST},
        {"{'id':1,'method':'ping'}", FAULT_INVALID_REQUEST},
        {"{'jsonrpc':'2.0','id':1.5,'method':'ping'}", FAULT_INVALID_REQUEST},
        {"{'jsonrpc':'2.0','id':1,'ID':2,'method':'ping'}", FAULT_INVALID_REQUEST},
        {"{'jsonrpc':'2.0','id':1,'method':'ping','result':{}}", FAULT_INVALID_REQUEST},
        {"{'jsonrpc':'2.0','id':1,'method':'ping','params':[]}", FAULT_INVALID_REQUEST},
        {"{'jsonrpc':'2.0','id':1,'method':'ping\\u0000'}", FAULT_UNKNOWN_METHOD},
        {"{'jsonrpc':'2.0','id':1,'method':'\\ud800'}", FAULT_UNKNOWN_METHOD},
        {CALL("'name':'a','name':'b'"), FAULT_INVALID_REQUEST},
        {CALL("'NAME':'a'"), FAULT_INVALID_REQUEST},
        {CALL("'name':'a','argument\\u017f':{}"), FAULT_INVALID_REQUEST},
        {CALL("'name':'a','_meta':{'ProgressToken':1}"), FAULT_INVALID_REQUEST},
        {CALL(""), FAULT_INVALID_PARAMS},
        {CALL("'name':['a']"), FAULT_INVALID_PARAMS},
        {CALL("'name':'\\ud800'"), FAULT_INVALID_PARAMS},
        {CALL("'name':'a','arguments':'{}'"), FAULT_INVALID_PARAMS},
        {CALL("'name':'a','_meta':1"), FAULT_INVALID_PARAMS},
        {CALL("'name':'a','_meta':{'progressToken':{}}"), FAULT_INVALID_PARAMS},
        {CALL("'name':'a','_meta':{'" META_VERSION "':'2026-07-28'}"), FAULT_INVALID_PARAMS},
        {CALL("'name':'a','_meta':{'" META_VERSION "':'2025-11-25'}"), FAULT_HEADER_MISMATCH},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_PARSED struct parsed parsed = {0};
        int code = read_request(&parsed, cases[i].text);
        if (code != cases[i].code)
            fail_msg("%s: got %d", cases[i].text, code);
    }
}

static void deliver(struct writer *out, const char *text, const struct delivery *delivery)
{
    AUTO_PARSED struct parsed call = {0};
    AUTO_PARSED struct parsed reply = {0};
    assert_int_equal(read_request(&call, CALL("'name':'a'")), 0);
    assert_true(parse(&reply, text));
    write_reply(out, &reply.request.message, &call.request, delivery);
}

static void replies_are_translated_between_revisions(void **state)
{
    (void)state;
    static const struct {
        enum revision from, to;
        const char *sent, *delivered;
    } cases[] = {
        {NEWEST_HANDSHAKE, STATELESS, RESULT(""), RESULT("'resultType':'complete'")},
        {NEWEST_HANDSHAKE, STATELESS, RESULT("'resultType':'input_required','ResultType':'x'"),
         RESULT("'resultType':'complete'")},
        {STATELESS, NEWEST_HANDSHAKE, RESULT("'resultType':'complete','structuredContent':[1]"),
         RESULT("'structuredContent':{'result':[1]}")},
        {NEWEST_HANDSHAKE, NEWEST_HANDSHAKE, RESULT("'_meta':{'a':1},'_META':{'b':2}"),
         RESULT("'_meta':{'a':1}")},
        {NEWEST_HANDSHAKE, REVISION_2024_11_05, RESULT("'content':[{'type':'audio','data':'AA'}]"),
         RESULT("'content':[{'type':'resource','resource':{'uri':'audio:inline','blob':'AA'}}]")},
        {NEWEST_HANDSHAKE, STATELESS, FAILURE("-32002"), FAILURE("-32602")},
        {NEWEST_HANDSHAKE, STATELESS, FAILURE("1.0"), FAILURE("1.0")},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_WRITER struct writer out = {0};
        AUTO_BUFFER struct buffer want = {0};
        deliver(&out, cases[i].sent, &(struct delivery){cases[i].from, cases[i].to, NULL, NO_STR});
        add_json(&want, cases[i].delivered);
        assert_string_equal(buffer_text(&out.text), buffer_text(&want));
    }
}

static const char *const values[] = {
    "1.0",
    "-0",
    "1E+400",
    "null",
    "'\\ud800\\/'",
    "[ ]",
    "{ }",
    "{'id' : [1,{'name':2}]}",
    "[7,{'type':'resource','resource':3},{'type':'audio'},{'type':'resource_link','uri':4}]",
};

static enum revision any_revision(void)
{
    return (enum revision)(1 + pick(STATELESS));
}

static void assert_valid_with_unknowns(const struct writer *out, const char *body_key,
                                       const char *value)
{
    struct error err;
    struct str text = buffer_str(&out->text);
    if (!json_validate(text, &err))
        fail_msg("%s: %.*s", err.message, STR_ARG(text));
    AUTO_BUFFER struct buffer want = {0};
    add_json(&want, value);
    struct str body = span_get(text, body_key);
    const struct str levels[] = {text, body, span_get(body, "_meta")};
    for (size_t i = 0; i < ARRAY_LEN(levels); i++)
        assert_true(str_equal(span_get(levels[i], "novel"), buffer_str(&want)));
}

static void what_is_forwarded_is_valid_and_keeps_unknown_members(void **state)
{
    (void)state;
    static const char *const extras[] = {"", ",'progressToken':'t'", ",'progressToken':null",
                                         ",'" META_CLIENT_INFO "':{}"};
    for (int round = 0; round < 1000; round++) {
        const char *value = PICK(values);
        AUTO_BUFFER struct buffer text = {0};
        buffer_printf(&text,
                      " {'novel': %s,'params':{'_meta':{'novel':%s%s},'name':'s__a','novel':%s },"
                      "'method':'tools/call','id':'x','jsonrpc':'2.0'} ",
                      value, value, PICK(extras), value);
        AUTO_PARSED struct parsed call = {0};
        assert_int_equal(read_request(&call, buffer_text(&text)), 0);
        AUTO_WRITER struct writer out = {0};
        struct voice voice = {any_revision(), (unsigned)pick(2 * (size_t)ABLE_ROOTS)};
        write_forwarded(&out, &call.request,
                        &(struct forwarding){.voice = voice, .id = STR("5"), .name = STR("a\"")});
        assert_valid_with_unknowns(&out, "params", value);
        assert_true(span_is(span_get(span_get(buffer_str(&out.text), "params"), "name"), "a\""));
    }
}

static void what_is_delivered_is_valid_and_keeps_unknown_members(void **state)
{
    (void)state;
    static const char *const known[] = {"content", "contents", "messages",  "structuredContent",
                                        "ttlMs",   "_Meta",    "resultType"};
    for (int round = 0; round < 2000; round++) {
        const char *value = PICK(values), *body_key = pick(4) ? "result" : "error";
        AUTO_BUFFER struct buffer text = {0};
        buffer_printf(&text,
                      "{'%s':{'_meta':{'ui':%s,'novel':%s},'%s':%s,'novel':%s},'novel':%s,"
                      "'id':9,'jsonrpc':'2.0'}",
                      body_key, PICK(values), value, PICK(known), PICK(values), value, value);
        AUTO_WRITER struct writer out = {0};
        deliver(
            &out, buffer_text(&text),
            &(struct delivery){any_revision(), any_revision(), pick(2) ? "s" : NULL, STR("{}")});
        assert_valid_with_unknowns(&out, body_key, value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_are_read_one_way_or_refused),
        cmocka_unit_test(replies_are_translated_between_revisions),
        cmocka_unit_test(what_is_forwarded_is_valid_and_keeps_unknown_members),
        cmocka_unit_test(what_is_delivered_is_valid_and_keeps_unknown_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
