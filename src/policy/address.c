#include "policy/address.h"

#include <arpa/inet.h>

enum { IPV4_BYTES = 4, LAST_FOUR = 12 };

struct range {
    uint8_t start[16];
    unsigned bits;
};

static const struct range special_ipv4[] = {
    {{0}, 8},                 /* this network */
    {{10}, 8},                /* private */
    {{100, 64}, 10},          /* carriers' NAT */
    {{127}, 8},               /* loopback */
    {{168, 63, 129, 16}, 32}, /* Azure's host services */
    {{169, 254}, 16},         /* link-local, and clouds' metadata */
    {{172, 16}, 12},          /* private */
    {{192, 0, 0}, 24},        /* protocol assignments */
    {{192, 0, 2}, 24},        /* documentation */
    {{192, 88, 99}, 24},      /* 6to4 relays */
    {{192, 168}, 16},         /* private */
    {{198, 18}, 15},          /* benchmarks */
    {{198, 51, 100}, 24},     /* documentation */
    {{203, 0, 113}, 24},      /* documentation */
    {{224}, 3},               /* multicast, reserved and broadcast */
};

static const struct range global_ipv6 = {{0x20}, 3};
static const struct range special_ipv6[] = {
    {{0x20, 0x01}, 23},             /* protocol assignments, Teredo among them */
    {{0x20, 0x01, 0x0D, 0xB8}, 32}, /* documentation */
    {{0x3F, 0xFE}, 15},             /* documentation, and the old test network */
};
static const struct range nat64 = {{0x00, 0x64, 0xFF, 0x9B}, 96};
static const struct range six_to_four = {{0x20, 0x02}, 16};

static bool lies_in(const uint8_t *bytes, const struct range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        unsigned whole = ranges[i].bits / 8, rest = ranges[i].bits % 8;
        if (memcmp(bytes, ranges[i].start, whole) == 0 &&
            (rest == 0 || (bytes[whole] ^ ranges[i].start[whole]) >> (8 - rest) == 0))
            return true;
    }
    return false;
}

static bool ipv4_is_public(const uint8_t *bytes)
{
    return !lies_in(bytes, special_ipv4, ARRAY_LEN(special_ipv4));
}

/* ISATAP tunnels to the IPv4 address that ends an interface id of this form. */
static bool is_isatap(const uint8_t *bytes)
{
    return (bytes[8] & ~3) == 0 && bytes[9] == 0 && bytes[10] == 0x5E && bytes[11] == 0xFE;
}

bool address_is_public(const struct in6_addr *address)
{
    const uint8_t *bytes = address->s6_addr;
    if (IN6_IS_ADDR_V4MAPPED(address) || lies_in(bytes, &nat64, 1))
        return ipv4_is_public(bytes + LAST_FOUR);
    return lies_in(bytes, &global_ipv6, 1) &&
           !lies_in(bytes, special_ipv6, ARRAY_LEN(special_ipv6)) &&
           (!lies_in(bytes, &six_to_four, 1) || ipv4_is_public(bytes + 2)) &&
           (!is_isatap(bytes) || ipv4_is_public(bytes + LAST_FOUR));
}

struct in6_addr address_from_ipv4(struct in_addr ipv4)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xFF, [11] = 0xFF}};
    memcpy(address.s6_addr + LAST_FOUR, &ipv4, IPV4_BYTES);
    return address;
}

bool address_parse(const char *text, struct in6_addr *out)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, out) == 1;
    *out = address_from_ipv4(ipv4);
    return true;
}

const char *contact_refusal(const struct destination *destination, const struct contact *contact)
{
    struct in6_addr granted;
    if (contact->own_port)
        return "its address is the gateway's own";
    if (destination->address && !(address_parse(destination->address, &granted) &&
                                  IN6_ARE_ADDR_EQUAL(&granted, &contact->address)))
        return "its address is not the one that the policy gives";
    if (address_is_public(&contact->address))
        return contact->secure ? NULL : "its address is public, so it needs https";
    if (!destination->may_be_private && !destination->address)
        return "its address is not public, so it needs \"private: true\"";
    return NULL;
}
