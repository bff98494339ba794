#include "test.h"

#include "base/crypto.h"

static void assert_hex(struct digest digest, const char *hex)
{
    AUTO_BUFFER struct buffer text = {0};
    hex_encode(&text, digest_str(&digest));
    assert_string_equal(buffer_text(&text), hex);
}

static void digests_match_published_values(void **state)
{
    (void)state;
    assert_hex(digest_of(NO_STR),
               "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, STR("a"));
    hasher_add(&hasher, STR("bc"));
    assert_hex(hasher_finish(&hasher),
               "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");

    /* RFC 4231, case 2. HMAC pads a short key with zeros. */
    struct digest key = {"Jefe"}, other = key;
    assert_hex(digest_sign(&key, STR("what do ya want for nothing?")),
               "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
    assert_true(digest_equal(&key, &other));
    other.bytes[sizeof other.bytes - 1] = 1;
    assert_false(digest_equal(&key, &other));
}

static void random_bytes_fill_any_length(void **state)
{
    (void)state;
    char bytes[1000] = {0}, zeros[16] = {0};
    random_bytes(bytes, sizeof bytes);
    assert_null(memmem(bytes, sizeof bytes, zeros, sizeof zeros));
}

static void decoders_are_strict(void **state)
{
    (void)state;
    static const struct {
        bool (*decode)(struct buffer *out, struct str text);
        const char *text, *bytes;
    } cases[] = {
        {hex_decode, NULL, ""},
        {hex_decode, "4a4B", "JK"},
        {hex_decode, "414", NULL},
        {hex_decode, "4g", NULL},
        {hex_decode, "41 2", NULL},
        {base64_decode, NULL, ""},
        {base64_decode, "Zg==", "f"},
        {base64_decode, "Zm8=", "fo"},
        {base64_decode, "Zm9v", "foo"},
        {base64_decode, "Zg", NULL},
        {base64_decode, "Zh==", NULL},
        {base64_decode, "====", NULL},
        {base64_decode, "    ", NULL},
        {base64_decode, "Zm9v\r\n\r\n", NULL},
        {base64_decode, "Zg==Zg==", NULL},
        {base64_decode, "-_-_", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_BUFFER struct buffer out = {0};
        bool accepted = cases[i].decode(&out, str_from(cases[i].text));
        if (accepted != (cases[i].bytes != NULL) ||
            !str_equal(buffer_str(&out), str_from(cases[i].bytes)))
            fail_msg("case %zu", i);
    }
}

static void encodings_come_back_and_append(void **state)
{
    (void)state;
    for (size_t len = 0; len < 600; len++) {
        AUTO_BUFFER struct buffer bytes = {0}, hex = {0}, base64 = {0}, out = {0};
        while (bytes.len < len)
            buffer_add_byte(&bytes, (char)pick(256));
        hex_encode(&hex, buffer_str(&bytes));
        base64_encode(&base64, buffer_str(&bytes));
        assert_true(hex_decode(&out, buffer_str(&hex)) && base64_decode(&out, buffer_str(&base64)));
        assert_true(str_equal(str_head(buffer_str(&out), len), buffer_str(&bytes)));
        assert_true(str_equal(str_skip(buffer_str(&out), len), buffer_str(&bytes)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(digests_match_published_values),
        cmocka_unit_test(random_bytes_fill_any_length),
        cmocka_unit_test(decoders_are_strict),
        cmocka_unit_test(encodings_come_back_and_append),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
