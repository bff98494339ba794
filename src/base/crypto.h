/* Digests, signatures, randomness and their encodings, all by OpenSSL. */
#ifndef BASE_CRYPTO_H
#define BASE_CRYPTO_H

#include "base/buffer.h"

#include <openssl/sha.h>

/* SHA-256. */
struct digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

struct hasher {
    SHA256_CTX context;
};

void hasher_start(struct hasher *hasher);
void hasher_add(struct hasher *hasher, struct str bytes);
struct digest hasher_finish(struct hasher *hasher);
struct digest digest_of(struct str bytes);

/* HMAC-SHA-256. */
struct digest digest_sign(const struct digest *key, struct str bytes);

/* In constant time. */
bool digest_equal(const struct digest *a, const struct digest *b);

static inline struct str digest_str(const struct digest *digest)
{
    return (struct str){(const char *)digest->bytes, sizeof digest->bytes};
}

void random_bytes(void *out, size_t len);

/* Hex is lower case; base64 is the standard, padded form. Decoders are strict, and append. */
void hex_encode(struct buffer *out, struct str bytes);
MUST_CHECK bool hex_decode(struct buffer *out, struct str text);
void base64_encode(struct buffer *out, struct str bytes);
MUST_CHECK bool base64_decode(struct buffer *out, struct str text);

#endif
