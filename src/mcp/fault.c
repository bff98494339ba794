#include "mcp/fault.h"

#include "mcp/capability.h"
#include "mcp/message.h"

#include <stdio.h>

bool fault_set(struct fault *fault, enum fault_code code, unsigned status, const char *format, ...)
{
    fault->code = code;
    fault->status = status;
    fault->data[0] = '\0';
    va_list args;
    va_start(args, format);
    vsnprintf(fault->message, sizeof fault->message, format, args);
    va_end(args);
    return false;
}

void fault_missing_abilities(struct fault *fault, unsigned abilities)
{
    AUTO_WRITER struct writer needed = {0};
    abilities_write(&needed, abilities);
    fault_set(fault, FAULT_MISSING_CAPABILITY, HTTP_BAD_REQUEST,
              "The server needs client capabilities that were not declared: %s",
              buffer_text(&needed.text));
    snprintf(fault->data, sizeof fault->data, "{\"requiredCapabilities\":%s}",
             buffer_text(&needed.text));
}

void fault_write(struct writer *writer, const struct fault *fault, struct str id)
{
    WRITE(writer, "{\"jsonrpc\":\"2.0\"");
    write_optional(writer, "id", id);
    buffer_printf(&writer->text, ",\"error\":{\"code\":%d,\"message\":", fault->code);
    write_string(writer, str_from(fault->message));
    write_optional(writer, "data", str_from(fault->data));
    WRITE(writer, "}}");
}

void fault_write_as_result(struct writer *writer, const struct fault *fault, struct str id,
                           bool stateless)
{
    message_begin_result(writer, id);
    WRITE(writer, "{\"content\":[{\"type\":\"text\",\"text\":");
    write_string(writer, str_from(fault->message));
    WRITE(writer, "}],\"isError\":true");
    if (stateless)
        WRITE(writer, ",\"resultType\":\"complete\"");
    WRITE(writer, "}}");
}
