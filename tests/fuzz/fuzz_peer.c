/* Fuzzes the messages of a peer that has the cluster's key. Three daemons run jobs together, and the input
 * changes, repeats, drops and forges the packets between them. */
#include "daemon/algorithms/choice.h"
#include "daemon/engine/op/agreement.h"
#include "daemon/transport/host/ucx.h"
#include "daemon/transport/links/hello.h"
#include "tests/fuzz/calls.h"
#include "tests/fuzz/fibers.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/names.h"
#include "tests/fuzz/network.h"
#include "tests/fuzz/testbed.h"

#define GREETING_PACKETS 2
#define HEARTBEAT_BYTES 2 /* the size of a notice that has only its kind */
#define TAMPER_DISTANCE_MAX 12
#define PORTS_IN_USE 9 /* by the service workers, and by two data workers on each node */
#define FORGERIES_MAX 5

static struct datagram *captured[32]; /* the latest packets */
static size_t captured_count;
static uint32_t until_tampering; /* in packets; 0 if none is scheduled */

static void deliver(endpoint_handle to, const struct packet *packet, bool offered)
{
    struct datagram *datagram = datagram_new(to, packet);
    datagram->offered = offered;
    network_deliver(datagram);
}

static void deliver_message(endpoint_handle to, const void *message)
{
    const ProtobufCBinaryData packed = message_pack(message);
    deliver(to, &(struct packet){.payload = packed.data, .payload_bytes = packed.len}, false);
}

/* Changes four bytes at the start of one field. */
static void edit_header(uint8_t *header)
{
    static const size_t fields[] = {
        offsetof(struct packet_header, offset),  offsetof(struct packet_header, total),
        offsetof(struct packet_header, ordinal), offsetof(struct packet_header, segment),
        offsetof(struct packet_header, sender),  offsetof(struct packet_header, exchange),
        offsetof(struct packet_header, kind),    offsetof(struct packet_header, address),
        offsetof(struct packet_header, epoch),
    };
    uint8_t *field = header + INPUT_AMONG(fields);
    uint32_t value;

    memcpy(&value, field, sizeof(value));
    if (input_one_in(3))
        value = (uint32_t)input_number();
    else if (input_one_in(2))
        value ^= UINT32_C(1) << input_below(32);
    else
        value += input_one_in(2) ? 1 : -1;
    memcpy(field, &value, sizeof(value));
}

static void edit_bytes(struct datagram *datagram)
{
    uint8_t *payload = datagram->bytes + datagram->header_bytes;
    const uint32_t part = input_below(10);

    if (part < 3 && datagram->header_bytes == sizeof(struct packet_header))
        edit_header(datagram->bytes);
    else if (part < 4)
        input_scribble(datagram->bytes, datagram->header_bytes);
    else if (part < 6 || datagram->payload_bytes < sizeof(struct agreement_msg))
        input_scribble(payload, MIN(datagram->payload_bytes, sizeof(struct agreement_msg)));
    else if (part < 8)
        input_scribble(payload + offsetof(struct agreement_msg, totals), sizeof(struct vcoll_totals));
    else if (part == 8)
        datagram->payload_bytes = input_number() % (datagram->payload_bytes + 1);
    else
        datagram->offered = !datagram->offered;
}

static void deliver_edited(const struct datagram *original)
{
    const struct packet packet = datagram_packet(original);
    const ProtobufCMessageDescriptor *type =
        original->to->received ? &pb__notice__descriptor : &pb__hello__descriptor;
    void *message = packet.header_bytes ? NULL : message_unpack(type, packet.payload, packet.payload_bytes);
    uint32_t edits = 1 + input_one_in(3);

    if (message && !input_one_in(16)) {
        while (edits--)
            message_edit(message);
        return deliver_message(original->to, message);
    }

    struct datagram *copy = datagram_new(original->to, &packet);
    copy->offered = original->offered;
    while (edits--)
        edit_bytes(copy);
    network_deliver(copy);
}

/* A changed hello would only fail its proof. Heartbeats are so frequent that they would displace all other
 * packets. */
static bool is_worth_changing(const struct datagram *datagram)
{
    if (datagram->to->received < GREETING_PACKETS)
        return false;
    if (datagram->header_bytes == sizeof(struct packet_header))
        return ((const struct packet_header *)datagram->bytes)->kind <= PACKET_AGREEMENT;
    return datagram->payload_bytes > HEARTBEAT_BYTES;
}

static void intercept(struct datagram *datagram)
{
    if (!is_worth_changing(datagram))
        return network_deliver(datagram);

    struct datagram **kept = &captured[captured_count++ % LENGTH(captured)];
    const struct packet packet = datagram_packet(datagram);
    free(*kept);
    *kept = datagram;
    if (!until_tampering || --until_tampering)
        return deliver(datagram->to, &packet, datagram->offered);

    /* Most forgeries are dropped, so several are sent before the real packet. The real one may be lost or
     * duplicated. */
    for (uint32_t copies = input_below(FORGERIES_MAX + 1); copies > 0; copies--)
        deliver_edited(datagram);
    for (uint32_t copies = input_one_in(4) ? 2 * input_below(2) : 1; copies > 0; copies--)
        deliver(datagram->to, &packet, datagram->offered);
}

static void schedule_tampering(void)
{
    until_tampering = 1 + input_below(input_one_in(2) ? TAMPER_DISTANCE_MAX : NODES);
}

static void tamper_with_join(void)
{
    schedule_tampering();
    fake_clients_form_group();
}

static void tamper_with_call(void)
{
    schedule_tampering();
    calls_run();
}

static void tamper_with_shrink(void)
{
    schedule_tampering();
    fake_clients_shrink();
}

static void tamper_with_inquiry(void)
{
    schedule_tampering();
    fake_clients_inquire();
}

static void replay(void)
{
    if (!captured_count)
        return;

    struct datagram *datagram = captured[input_below(MIN(captured_count, LENGTH(captured)))];
    endpoint_handle elsewhere = input_one_in(4) ? network_choose_end() : NULL;
    datagram->to = elsewhere ? elsewhere : datagram->to;
    deliver_edited(datagram);
    fake_clients_poll();
}

static void forge_data(endpoint_handle to)
{
    static const uint8_t zeros[PIGGYBACK_BYTES_MAX];
    const size_t bytes = input_number() % sizeof(zeros);
    const struct fake_member *fake_member = fake_member_choose();
    struct packet_header header = {.total = (uint32_t)bytes};

    header.generation = fake_member ? fake_member->shm.header.generation : 0;
    header.exchange = (fake_member ? fake_member->posted : 0) + input_below(3);
    header.segment = (uint32_t)input_number();
    header.sender = input_below(NODES);
    header.kind = input_below(8);
    while (input_one_in(2))
        input_scribble(&header, sizeof(header));
    deliver(to, &(struct packet){&header, zeros, sizeof(header), bytes, NULL}, input_one_in(8));
}

static void forge_for(endpoint_handle to)
{
    static const char *const idle_close_headers[] = {"g", "s"};

    if (input_one_in(16))
        deliver(to, &(struct packet){.header = INPUT_AMONG(idle_close_headers), .header_bytes = 1}, false);
    else if (to->service)
        deliver_message(to, message_draw(&pb__notice__descriptor));
    else
        forge_data(to);
    fake_clients_poll();
}

static void forge(void)
{
    endpoint_handle to = network_choose_end();
    if (to)
        forge_for(to);
}

/* Connects to a worker with a hello that the input generates, and proves the key. */
static void impersonate(void)
{
    const struct address address = {NODE_HOST, 1 + input_below(PORTS_IN_USE)};
    endpoint_handle end = network_dial(&address);
    Pb__Hello *message = message_draw(&pb__hello__descriptor);
    if (!end || !end->other)
        return;

    deliver_message(end->other, message);
    fibers_settle();

    const ProtobufCBinaryData packed = message_pack(message);
    struct hello own = {.length = packed.len},
                 theirs = {.length = end->hello ? end->hello->payload_bytes : 0};
    if (own.length > HELLO_BYTES_MAX || !theirs.length)
        return;
    memcpy(own.bytes, packed.data, own.length);
    memcpy(theirs.bytes, end->hello->bytes, theirs.length);

    uint8_t proof[PROOF_BYTES];
    hello_prove(&own, &theirs, testbed_daemon(0)->runtime.node_table->self.key, proof);
    proof[0] ^= input_one_in(8);
    deliver(end->other, &(struct packet){.payload = proof, .payload_bytes = sizeof(proof)}, false);
    forge_for(end->other);
}

static void break_something(void)
{
    endpoint_handle end = network_choose_end();
    if (!end || input_one_in(4))
        testbed_restart(input_below(NODES));
    else if (input_one_in(2))
        end->drops_input = true;
    else
        network_fail(end);
    fake_clients_poll();
}

/* Starts tuning, so that there are report and trial messages to change. */
static void tune(void)
{
    struct fake_client *root = fake_client_get(FAKE_CLIENT_ROOT);
    fake_client_request(root, PB__REQUEST__KIND_TUNE, &(Pb__TuneQuery)PB__TUNE_QUERY__INIT, -1);
    fake_clients_poll();

    Pb__TrialQuery trial = PB__TRIAL_QUERY__INIT;
    trial.collective = input_below(COLLECTIVE_COUNT);
    trial.size = KIB;
    trial.tuning = (Pb__Tuning *)&testbed_daemon(0)->runtime.node_table->config->tuning;
    fake_client_request(root, input_one_in(4) ? PB__REQUEST__KIND_PREDICTION : PB__REQUEST__KIND_TRIAL,
                        &trial, -1);
    fake_clients_poll();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static operation *const operations[] = {
        calls_run,
        tamper_with_call,
        tamper_with_call,
        tamper_with_call,
        fake_clients_form_group,
        tamper_with_join,
        tamper_with_join,
        schedule_tampering,
        replay,
        replay,
        forge,
        forge,
        forge,
        impersonate,
        fake_clients_request,
        fake_clients_request,
        fake_clients_lose_one,
        break_something,
        testbed_wait,
        fake_clients_time_out,
        tamper_with_inquiry,
        tamper_with_shrink,
        tamper_with_shrink,
        tune,
    };

    input_open(bytes, size);
    testbed_open(NODES);
    network_set_tap(intercept);
    fake_clients_form_group();
    input_run(operations, LENGTH(operations));
    testbed_close();

    for (size_t i = 0; i < LENGTH(captured); i++)
        free(TAKE(captured[i]));
    captured_count = until_tampering = 0;
    return 0;
}
