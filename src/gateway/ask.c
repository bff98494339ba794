#include "gateway/ask.h"

void ask_receive(struct instance *instance, const struct incoming *request)
{
    /* A server that asks and never reads must not fill the gateway's memory. */
    if (instance_is_behind(instance))
        return;
    AUTO_OUTGOING struct outgoing out = {0};
    if (span_is(request->message.method, "ping")) {
        message_begin_result(&out.writer, request->message.id);
        WRITE(&out.writer, "{}}");
    } else {
        fault_write(&out.writer, &(struct fault){FAULT_UNKNOWN_METHOD, 0, "Method not found", ""},
                    request->message.id);
    }
    instance_send(instance, &out);
}
