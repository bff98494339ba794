/* Address rules, as pure functions: nothing here is dialled. */
#include "test.h"

#include "base/memory.h"
#include "policy/address.h"

static struct in6_addr parsed(const char *text)
{
    struct in6_addr address;
    assert_true(address_parse(text, &address));
    return address;
}

static void expect_all(const char *list, bool is_public)
{
    AUTO_FREE char *copy = copy_text(str_from(list));
    for (char *rest = copy, *text; (text = strsep(&rest, " "));) {
        struct in6_addr address = parsed(text);
        if (address_is_public(&address) != is_public)
            fail_msg("%s", text);
    }
}

static void special_addresses_are_not_public_in_any_form(void **state)
{
    (void)state;
    expect_all("0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 169.254.169.254 "
               "168.63.129.16 172.16.0.0 172.31.255.255 192.0.0.192 192.168.0.1 198.19.0.1 "
               "224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::10.0.0.1 ::ffff:0:a00:1 "
               "64:ff9b::169.254.169.254 64:ff9b:1::8.8.8.8 2002:7f00:1:: 2001::1 2001:db8::1 "
               "2600::5efe:10.0.0.1 3fff::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1 100::1",
               false);
    expect_all("1.1.1.1 9.255.255.255 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 "
               "198.20.0.0 223.255.255.255 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808:: "
               "2001:200::1 2606:4700::1",
               true);
}

static void a_destination_reaches_only_what_it_is_granted(void **state)
{
    (void)state;
    static const struct {
        struct destination destination;
        const char *address;
        bool secure, own_port;
        const char *refusal;
    } rows[] = {
        {{0}, "8.8.8.8", true, false, NULL},
        {{0}, "10.0.0.1", true, false, "not public"},
        {{.may_be_private = true}, "10.0.0.1", false, false, NULL},
        {{.may_be_private = true}, "8.8.8.8", false, false, "https"},
        {{.may_be_private = true}, "127.0.0.1", true, true, "own"},
        {{.address = "10.0.0.1"}, "::ffff:10.0.0.1", false, false, NULL},
        {{.address = "10.0.0.1"}, "10.0.0.2", true, false, "not the one"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct contact contact = {parsed(rows[i].address), rows[i].secure, rows[i].own_port};
        const char *refusal = contact_refusal(&rows[i].destination, &contact);
        if (rows[i].refusal ? !refusal || !strstr(refusal, rows[i].refusal) : refusal != NULL)
            fail_msg("row %zu", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(special_addresses_are_not_public_in_any_form),
        cmocka_unit_test(a_destination_reaches_only_what_it_is_granted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
