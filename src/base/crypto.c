/* The SHA256_* calls are deprecated in favour of EVP, which allocates for every digest and takes
 * several times as long on the short inputs that each call has. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "base/crypto.h"

#include <assert.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <sys/random.h>

void hasher_start(struct hasher *hasher)
{
    SHA256_Init(&hasher->context);
}

void hasher_add(struct hasher *hasher, struct str bytes)
{
    SHA256_Update(&hasher->context, bytes.data, bytes.len);
}

struct digest hasher_finish(struct hasher *hasher)
{
    struct digest digest;
    SHA256_Final(digest.bytes, &hasher->context);
    return digest;
}

struct digest digest_of(struct str bytes)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, bytes);
    return hasher_finish(&hasher);
}

struct digest digest_sign(const struct digest *key, struct str bytes)
{
    struct digest signature;
    if (!HMAC(EVP_sha256(), key->bytes, sizeof key->bytes, (const unsigned char *)bytes.data,
              bytes.len, signature.bytes, NULL))
        abort();
    return signature;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return CRYPTO_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

void random_bytes(void *out, size_t len)
{
    const size_t most = 256; /* that getentropy gives at once */
    for (size_t done = 0; done < len; done += most)
        if (getentropy((char *)out + done, len - done < most ? len - done : most) != 0)
            abort();
}

void hex_encode(struct buffer *out, struct str bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.len; i++) {
        buffer_add_byte(out, digits[(unsigned char)bytes.data[i] >> 4]);
        buffer_add_byte(out, digits[bytes.data[i] & 0xF]);
    }
}

bool hex_decode(struct buffer *out, struct str text)
{
    if (text.len % 2 != 0)
        return false;
    char *room = buffer_reserve(out, text.len / 2);
    for (size_t i = 0; i < text.len; i += 2) {
        int high = OPENSSL_hexchar2int((unsigned char)text.data[i]);
        int low = OPENSSL_hexchar2int((unsigned char)text.data[i + 1]);
        if (high < 0 || low < 0)
            return false;
        room[i / 2] = (char)(high << 4 | low);
    }
    out->len += text.len / 2;
    return true;
}

void base64_encode(struct buffer *out, struct str bytes)
{
    assert(bytes.len < INT_MAX / 2);
    char *room = buffer_reserve(out, (bytes.len + 2) / 3 * 4 + 1);
    out->len += (size_t)EVP_EncodeBlock((unsigned char *)room, (const unsigned char *)bytes.data,
                                        (int)bytes.len);
}

bool base64_decode(struct buffer *out, struct str text)
{
    if (text.len % 4 != 0 || text.len >= INT_MAX / 2)
        return false;
    char *room = buffer_reserve(out, text.len / 4 * 3 + 1);
    int len =
        EVP_DecodeBlock((unsigned char *)room, (const unsigned char *)text.data, (int)text.len);
    int padding = str_ends_with(text, STR("==")) ? 2 : str_ends_with(text, STR("="));
    if (len < padding)
        return false;

    /* OpenSSL skips spaces and stray padding. Only the canonical spelling encodes back. */
    struct str decoded = {room, (size_t)(len - padding)};
    AUTO_BUFFER struct buffer again = {0};
    base64_encode(&again, decoded);
    if (!str_equal(buffer_str(&again), text))
        return false;
    out->len += decoded.len;
    return true;
}
