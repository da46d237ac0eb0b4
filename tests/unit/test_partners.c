/* Which agreement messages share a packet, and when it leaves. The transport is replaced by a list. */
#include "daemon/engine/op/partners.h"
#include "tests/harness/testing.h"

#define MSG_BYTES sizeof(struct agreement_msg)

static size_t packet_bytes[8], packets;
static struct link open_link;
static struct group_peer peer = {.route = {.count = 1, .links = {&open_link}}};
static struct group_net net = {.peers = &peer};
static struct partner partner;
static struct partners partners = {&net, &partner, 1, NULL};

int transfer_send(UNUSED struct transfer *transfer, UNUSED struct rails *rails,
                  UNUSED const struct route *route, UNUSED const struct packet_header *header,
                  struct local_buffer data, UNUSED enum protocol protocol)
{
    assert_true(packets < LENGTH(packet_bytes));
    packet_bytes[packets++] = data.bytes;
    return 0;
}

int route_open(UNUSED struct route *route, UNUSED struct rails *rails, UNUSED uint32_t node,
               UNUSED uint64_t incarnation, UNUSED const Pb__Worker *worker)
{
    return -ENOMEM;
}

static void begin(void)
{
    partners_clear(&partners);
    packets = 0;
}

static void receive(uint64_t exchange, uint32_t flags)
{
    const struct agreement_msg msg = {exchange, .flags = flags};
    partners_receive(&partners, 0, &(struct packet){.payload = &msg, .payload_bytes = sizeof(msg)}, 0,
                     UINT64_MAX);
}

static void put(uint64_t exchange, uint32_t bytes)
{
    static const uint8_t payload[MEASURED_BYTES_MIN];
    partners_put(&partners, &partner, &(struct agreement_msg){exchange, .bytes = bytes}, payload);
}

/* Answers an exchange for which nobody waits. */
static void answer(uint64_t exchange)
{
    receive(exchange, MSG_NOBODY_WAITS);
    assert_non_null(partner_peek(&partner, exchange));
    put(exchange, 0);
    partner_pop(&partner);
}

TEST(the_messages_of_many_calls_share_one_packet)
{
    begin();
    for (uint64_t exchange = 1; exchange <= 100; exchange++)
        put(exchange, 8);
    assert_false(partners_have_sent(&partners, 1));
    partners_flush(&partners, false);
    assert_int_equal(packets, 1);
    assert_int_equal(packet_bytes[0], 100 * (MSG_BYTES + 8));
}

TEST(an_answer_is_deferred_until_the_partner_waits)
{
    begin();
    answer(1);
    partners_flush(&partners, false);
    assert_int_equal(packets, 0);
    assert_true(partners_have_sent(&partners, 1));

    receive(2, 0);
    partners_flush(&partners, false);
    assert_int_equal(packets, 1);
}

/* The transport may queue a large packet, and drops it if the later call fails. */
TEST(a_deferred_answer_never_shares_a_large_packet)
{
    begin();
    answer(1);
    put(2, 8);
    put(3, MEASURED_BYTES_MIN);
    partners_flush(&partners, false);
    assert_int_equal(packets, 2);
    assert_int_equal(packet_bytes[0], 2 * MSG_BYTES + 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_messages_of_many_calls_share_one_packet),
        cmocka_unit_test(an_answer_is_deferred_until_the_partner_waits),
        cmocka_unit_test(a_deferred_answer_never_shares_a_large_packet),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    partners_clear(&partners);
    return failures;
}
