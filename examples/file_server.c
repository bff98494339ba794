/* A small MCP server on stdio that reads and writes files. It checks no path, on purpose: behind
 * Postern, the policy and the sandbox decide what it can reach. */
#include <dirent.h>
#include <errno.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20 };
enum { METHOD_NOT_FOUND = -32601, INVALID_PARAMS = -32602 };

/* Each tool returns a JSON string, or NULL with errno set. */

static json_t *read_file(const char *path, const json_t *arguments)
{
    (void)arguments;
    static char bytes[MAX_FILE_BYTES + 1];
    FILE *file = fopen(path, "r");
    if (!file)
        return NULL;
    size_t len = fread(bytes, 1, sizeof bytes, file);
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        return NULL;

    json_t *text = len <= MAX_FILE_BYTES ? json_stringn(bytes, len) : NULL;
    errno = len <= MAX_FILE_BYTES ? EILSEQ : EFBIG;
    return text;
}

static json_t *write_file(const char *path, const json_t *arguments)
{
    const json_t *text = json_object_get(arguments, "text");
    errno = EINVAL;
    FILE *file = json_is_string(text) ? fopen(path, "w") : NULL;
    if (!file)
        return NULL;
    size_t len = json_string_length(text);
    bool failed = fwrite(json_string_value(text), 1, len, file) != len;
    return fclose(file) != 0 || failed ? NULL : json_sprintf("wrote %zu bytes", len);
}

static json_t *list_folder(const char *path, const json_t *arguments)
{
    (void)arguments;
    DIR *folder = opendir(path);
    if (!folder)
        return NULL;
    json_auto_t *names = json_array();
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            json_array_append_new(names, json_string(entry->d_name));
    }
    closedir(folder);

    char *listing = json_dumps(names, 0);
    json_t *text = json_string(listing);
    free(listing);
    return text;
}

static const struct tool {
    const char *name, *description;
    json_t *(*run)(const char *path, const json_t *arguments);
    bool takes_text;
} tools[] = {
    {"read_file", "Reads the text file at an absolute path", read_file, false},
    {"list_folder", "Lists the folder at an absolute path", list_folder, false},
    {"write_file", "Replaces the text file at an absolute path", write_file, true},
    {0},
};

static json_t *list_tools(void)
{
    json_t *list = json_array();
    for (const struct tool *tool = tools; tool->name; tool++) {
        json_t *properties = json_pack("{s:{s:s}}", "path", "type", "string");
        json_t *required = json_pack("[s]", "path");
        if (tool->takes_text) {
            json_object_set_new(properties, "text", json_pack("{s:s}", "type", "string"));
            json_array_append_new(required, json_string("text"));
        }
        json_t *schema = json_pack("{s:s, s:o, s:o}", "type", "object", "properties", properties,
                                   "required", required);
        json_array_append_new(list, json_pack("{s:s, s:s, s:o}", "name", tool->name, "description",
                                              tool->description, "inputSchema", schema));
    }
    return json_pack("{s:{s:o}}", "result", "tools", list);
}

static json_t *refusal(int code, const char *message)
{
    return json_pack("{s:{s:i, s:s}}", "error", "code", code, "message", message);
}

static json_t *call_tool(json_t *params)
{
    const char *name, *path;
    if (json_unpack(params, "{s:s, s:{s:s}}", "name", &name, "arguments", "path", &path) != 0)
        return refusal(INVALID_PARAMS, "a call needs a tool's name, and a path as an argument");

    const struct tool *tool = tools;
    while (tool->name && strcmp(tool->name, name) != 0)
        tool++;
    if (!tool->name)
        return refusal(INVALID_PARAMS, "no such tool");

    json_t *text = tool->run(path, json_object_get(params, "arguments"));
    bool failed = !text;
    if (failed)
        text = json_sprintf("%s: %s", path, strerror(errno));
    return json_pack("{s:{s:[{s:s, s:o}], s:b}}", "result", "content", "type", "text", "text", text,
                     "isError", failed);
}

/* An object that holds `result` or `error`. */
static json_t *answer(const char *method, json_t *params)
{
    if (strcmp(method, "initialize") == 0)
        return json_pack("{s:{s:s, s:{s:{}}, s:{s:s, s:s}}}", "result", "protocolVersion",
                         "2025-11-25", "capabilities", "tools", "serverInfo", "name", "file-server",
                         "version", POSTERN_VERSION);
    if (strcmp(method, "ping") == 0)
        return json_pack("{s:{}}", "result");
    if (strcmp(method, "tools/list") == 0)
        return list_tools();
    if (strcmp(method, "tools/call") == 0)
        return call_tool(params);
    return refusal(METHOD_NOT_FOUND, "no such method");
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        json_auto_t *request = json_loads(line, 0, NULL);
        const char *method = json_string_value(json_object_get(request, "method"));
        json_t *id = json_object_get(request, "id");
        if (!method || !id)
            continue; /* only requests get answers */

        json_auto_t *reply = answer(method, json_object_get(request, "params"));
        json_object_set_new(reply, "jsonrpc", json_string("2.0"));
        json_object_set(reply, "id", id);
        json_dumpf(reply, stdout, JSON_COMPACT);
        putchar('\n');
        fflush(stdout);
    }
    free(line);
    return 0;
}
