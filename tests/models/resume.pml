/* The resume protocol of daemon/group/resume.h, on three nodes. Node 0 leads, and is the parent of the others.
 *
 * Daemons crash, and links fail, between any two steps. Any message in transit may then be lost. A call is
 * reduced to one packet from each node to each other, which counts only if it has the receiver's epoch and goes
 * to the address of its current daemon.
 *
 * Checked: the nodes of an epoch start from one position, which none is behind; no node ends while another
 * lacks a call; and all nodes end. */
#define NODES 3
#define LEADER 0
#define CALLS 1
#define CRASHES 2
#define FAULTS 2 /* crashes, failed data links and failed control links together */

mtype = { REQUEST, STOP, REPORT, START, FINISHED, ENDED };
mtype:state = { Running, Requesting, Stopping, Reported, Ended };

/* A set of addresses has two bits for each node, which count its daemons. */
#define address_in(set, node) ((set) >> 2 * (node) & 3)
#define bit(node) (1 << (node))
#define ALL (bit(NODES) - 1)

/* Kind, epoch, position and addresses. Each other node has a channel each way, and the leader one to itself. */
chan to_leader[NODES] = [8] of { mtype, byte, byte, byte };
chan from_leader[NODES] = [8] of { mtype, byte, byte, byte };

/* What outlives a daemon. */
byte completed[NODES], daemons;

/* What does not. */
mtype:state state[NODES] = Running;
byte epoch[NODES], addresses[NODES], call[NODES];
bool is_started[NODES] = true, has_finished[NODES];
bool has_sent[NODES];
byte received[NODES * NODES]; /* a bit for each call */
byte round_epoch, round_start, round_addresses, has_reported = ALL, finished_children;

byte last_epoch, crashes, faults, repeats;
hidden byte i, kind, m_epoch, m_position, m_addresses;

inline send_down(to, what, position, set) {
    if
    :: (to) == LEADER -> to_leader[LEADER]!what, round_epoch, position, set
    :: else -> from_leader[to]!what, round_epoch, position, set
    fi
}

inline tell_leader(n) {
    if
    :: state[n] == Requesting -> to_leader[n]!REQUEST, 0, 0, 0
    :: state[n] == Reported -> to_leader[n]!REPORT, epoch[n], call[n], daemons & 3 << 2 * n
    :: else
    fi
}

inline request(n) {
    is_started[n] = false;
    state[n] = Requesting;
    tell_leader(n)
}

inline end_group(n) {
    for (i : 0 .. NODES - 1) {
        assert(completed[i] == CALLS);
        if
        :: n == LEADER && i != LEADER && state[n] != Ended -> from_leader[i]!ENDED, 0, 0, 0
        :: else
        fi
    }
    state[n] = Ended;
    is_started[n] = false
}

inline tell_parent(n) {
    if
    :: state[n] != Ended && has_finished[n] && n != LEADER -> to_leader[n]!FINISHED, 0, 0, 0
    :: state[n] != Ended && has_finished[n] && n == LEADER && finished_children == ALL - bit(LEADER) -> end_group(n)
    :: else
    fi
}

inline send_stops() {
    for (i : 0 .. NODES - 1) {
        if
        :: has_reported & bit(i)
        :: else -> send_down(i, STOP, 0, 0)
        fi
    }
}

inline take_request(from) {
    if
    :: has_reported & bit(from) ->
        last_epoch++;
        round_epoch = last_epoch;
        round_start = CALLS;
        round_addresses = 0;
        has_reported = 0;
        send_stops()
    :: else
    fi
}

inline take_report(from) {
    if
    :: m_epoch == round_epoch && has_reported == ALL -> send_down(from, START, round_start, round_addresses)
    :: m_epoch == round_epoch && !(has_reported & bit(from)) ->
        has_reported = has_reported | bit(from);
        round_addresses = round_addresses | m_addresses;
        round_start = (m_position < round_start -> m_position : round_start);
        for (i : 0 .. NODES - 1) {
            if
            :: has_reported == ALL -> send_down(i, START, round_start, round_addresses)
            :: else
            fi
        }
    :: else
    fi
}

inline take_start(n) {
    if
    :: state[n] != Reported || m_epoch != epoch[n]
    :: else ->
        state[n] = Running;
        if
        :: address_in(m_addresses, n) != address_in(daemons, n) -> request(n)
        :: else ->
            assert(m_position <= completed[n]);
            call[n] = m_position;
            addresses[n] = m_addresses;
            is_started[n] = true
        fi
    fi
}

inline take(n, from) {
    if
    :: kind == ENDED -> end_group(n)
    :: kind != ENDED && state[n] == Ended ->
        if
        :: n == LEADER && from != LEADER -> from_leader[from]!ENDED, 0, 0, 0
        :: n != LEADER -> to_leader[n]!ENDED, 0, 0, 0
        :: else
        fi
    :: else ->
        if
        :: kind == FINISHED -> finished_children = finished_children | bit(from); tell_parent(n)
        :: kind == REQUEST -> take_request(from)
        :: kind == REPORT -> take_report(from)
        :: kind == STOP && m_epoch == epoch[n] -> tell_leader(n)
        :: kind == STOP && m_epoch != epoch[n] -> epoch[n] = m_epoch; state[n] = Stopping; is_started[n] = false
        :: kind == START -> take_start(n)
        fi
    fi
}

inline drop_work(n) {
    call[n] = completed[n];
    has_sent[n] = false;
    addresses[n] = 0;
    for (i : 0 .. NODES - 1) {
        received[n * NODES + i] = 0
    }
}

inline send_packets(n) {
    has_sent[n] = true;
    for (i : 0 .. NODES - 1) {
        if
        :: address_in(addresses[n], i) != address_in(daemons, i) && state[n] == Running -> request(n)
        :: address_in(addresses[n], i) == address_in(daemons, i) && epoch[i] == epoch[n] && state[i] != Stopping ->
            received[i * NODES + n] = received[i * NODES + n] | bit(call[n])
        :: else
        fi
    }
}

inline note_finished(n) {
    if
    :: completed[n] == CALLS && !has_finished[n] -> has_finished[n] = true; tell_parent(n)
    :: else
    fi
}

#define may_send(n) (is_started[n] && call[n] < CALLS && !has_sent[n])
#define has_packet(n, from) (received[(n) * NODES + (from)] & bit(call[n]))
#define may_complete(n) (is_started[n] && has_sent[n] && has_packet(n, 0) && has_packet(n, 1) && has_packet(n, 2))

/* Loses the end of what is in a channel: none, some or all of it. */
inline lose(channel) {
    do
    :: nempty(channel) ->
        d_step {
            for (i : 2 .. len(channel)) {
                channel?kind, m_epoch, m_position, m_addresses;
                channel!kind, m_epoch, m_position, m_addresses
            }
            channel?_, _, _, _
        }
    :: break
    od;
    skip
}

inline cut_off(n) {
    lose(to_leader[n]);
    lose(from_leader[n])
}

inline crash(n) {
    if
    :: n == LEADER -> cut_off(1); cut_off(2)
    :: else -> cut_off(n)
    fi;
    d_step {
        do
        :: n == LEADER && len(to_leader[LEADER]) -> to_leader[LEADER]?_, _, _, _
        :: else -> break
        od;
        if
        :: n == LEADER ->
            round_epoch = 0; round_start = 0; round_addresses = 0; has_reported = ALL; finished_children = 0
        :: else
        fi;
        daemons = daemons + (1 << 2 * n);
        epoch[n] = 0;
        has_finished[n] = false;
        drop_work(n)
    }
    if
    :: state[n] == Ended /* that had been saved */
    :: request(n); note_finished(n)
    fi
}

#define have_all_ended (state[0] == Ended && state[1] == Ended && state[2] == Ended)

active [NODES] proctype node() {
end:
    do
    :: d_step { _pid == LEADER && nempty(to_leader[0]) ->
                to_leader[0]?kind, m_epoch, m_position, m_addresses; take(_pid, 0); skip }
    :: d_step { _pid == LEADER && nempty(to_leader[1]) ->
                to_leader[1]?kind, m_epoch, m_position, m_addresses; take(_pid, 1); skip }
    :: d_step { _pid == LEADER && nempty(to_leader[2]) ->
                to_leader[2]?kind, m_epoch, m_position, m_addresses; take(_pid, 2); skip }
    :: d_step { nempty(from_leader[_pid]) ->
                from_leader[_pid]?kind, m_epoch, m_position, m_addresses; take(_pid, LEADER); skip }
    :: d_step { state[_pid] == Stopping -> drop_work(_pid); state[_pid] = Reported; tell_leader(_pid) }
    :: d_step { may_send(_pid) -> send_packets(_pid); skip }
    :: d_step { may_complete(_pid) ->
                call[_pid]++;
                has_sent[_pid] = false;
                completed[_pid] = (call[_pid] > completed[_pid] -> call[_pid] : completed[_pid]);
                note_finished(_pid); skip }
    :: atomic { faults < FAULTS && crashes < CRASHES -> faults++; crashes++; repeats = 0; crash(_pid) }
    :: atomic { faults < FAULTS && state[_pid] == Running -> faults++; repeats = 0; request(_pid) }
    :: atomic { faults < FAULTS && _pid != LEADER -> faults++; repeats = 0; cut_off(_pid) }
    od
}

#define is_quiet(n) \
    (len(to_leader[n]) + len(from_leader[n]) == 0 && state[n] != Stopping && !may_send(n) && !may_complete(n))

inline repeat(n) {
    tell_leader(n);
    if
    :: n != LEADER -> tell_parent(n)
    :: n == LEADER && state[n] != Ended -> send_stops()
    :: else
    fi
}

/* Nodes repeat what has not been answered. If two repeats do not end a quiet group, it hangs. One node may also
 * repeat too early. */
active proctype timer() {
    bool was_early;
end:
    do
    :: d_step { !have_all_ended && is_quiet(0) && is_quiet(1) && is_quiet(2) ->
                repeats++; assert(repeats <= 2); repeat(0); repeat(1); repeat(2); skip }
    :: d_step { !was_early && has_reported != ALL -> was_early = true; repeat(0); skip }
    :: d_step { !was_early && state[1] != Running -> was_early = true; repeat(1); skip }
    od
}
