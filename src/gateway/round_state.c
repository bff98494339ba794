#include "gateway/round_state.h"

#include <inttypes.h>

#define FORMAT "1."
#define LASTS HOUR

/* The text is FORMAT, the expiry, a dot, the payload in base64, and the signature in hex. */
enum { SIGNATURE_LEN = 2 * sizeof(struct digest) };

static struct digest sign(const struct call *call, struct str text)
{
    const struct principal *principal = call->caller.principal;
    AUTO_BUFFER struct buffer bound = {0};
    buffer_printf(&bound, "round%c%s%c%s%c%s%c%s%c%.*s%c", 0, principal->user, 0, principal->client,
                  0, call->link->name, 0, call->request.method->name, 0, STR_ARG(call->name), 0);
    buffer_add(&bound, digest_str(&call->argument_digest));
    buffer_add(&bound, text);
    return digest_sign(store_signing_key(gateway_of(call)->admin.store), buffer_str(&bound));
}

void round_state_write(struct writer *writer, const struct call *call, struct str payload)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, FORMAT "%" PRId64 ".", clock_wall() + LASTS);
    base64_encode(&text, payload);
    struct digest signature = sign(call, buffer_str(&text));
    hex_encode(&text, digest_str(&signature));
    write_string(writer, buffer_str(&text));
}

bool round_state_read(const struct call *call, struct buffer *payload)
{
    AUTO_BUFFER struct buffer scratch = {0};
    AUTO_BUFFER struct buffer presented = {0};
    struct str text = span_text(call->request.params[PARAM_STATE], &scratch), expiry, encoded;
    if (text.len < SIGNATURE_LEN ||
        !hex_decode(&presented, str_skip(text, text.len - SIGNATURE_LEN)))
        return false;
    text.len -= SIGNATURE_LEN;
    struct digest signature, expected = sign(call, text);
    memcpy(signature.bytes, presented.data, sizeof signature.bytes);
    uint64_t expires;
    return digest_equal(&signature, &expected) && str_starts_with(text, STR(FORMAT)) &&
           str_split(str_skip(text, strlen(FORMAT)), STR("."), &expiry, &encoded) &&
           str_to_unsigned(expiry, &expires) && (int64_t)expires > clock_wall() &&
           base64_decode(payload, encoded);
}
