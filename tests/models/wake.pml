/* How a daemon and two members wake one another, while the daemon crashes between any two steps. The code is in
 * proto/shm/group_shm.c, daemon/engine/engine.c and client/lib/op/progress.c. Its fences make these accesses
 * sequentially consistent, as Spin assumes.
 *
 * Checked: every call completes, although nobody here wakes up by a timeout. */
#define MEMBERS 2
#define CALLS 2
#define CRASHES 2

/* The shared segment. */
byte posted[MEMBERS], completed, futex, sleep_seq = 1;
/* The kernel. */
bool doorbell, is_asleep[MEMBERS];

byte crashes, last_sleep_seq = 1;

#define is_posted (posted[0] > completed && posted[1] > completed)

active [MEMBERS] proctype member() {
    byte call, ticket, seen, rung;
    for (call : 1 .. CALLS) {
        posted[_pid] = call;
        if
        :: posted[1 - _pid] >= call ->
            seen = sleep_seq;
            if
            :: seen && seen != rung -> rung = seen; doorbell = true
            :: else
            fi;
            seen = 0
        :: else
        fi;
        do
        :: completed >= call -> break
        :: else ->
            d_step { futex = futex | 1; ticket = futex } /* shm_arm */
            if
            :: completed >= call
            :: else -> atomic { is_asleep[_pid] = futex == ticket; ticket = 0 } !is_asleep[_pid] /* shm_sleep */
            fi;
            ticket = 0
        od
    }
}

/* The daemon may crash before each step. */
inline step() {
    if
    :: crashes < CRASHES -> crashes++; goto inherit
    :: skip
    fi
}

inline shm_wake() {
    if
    :: atomic { futex & 1 -> futex++ }
        step();
        atomic { is_asleep[0] = false; is_asleep[1] = false }
    :: else
    fi
}

active proctype daemon() {
end_asleep:
    if
    :: doorbell -> doorbell = false
    :: crashes < CRASHES -> crashes++; goto inherit
    fi;
    step();
awake:
    sleep_seq = 0;
    step();
    do
    :: is_posted -> completed++; step(); shm_wake()
    :: else -> break
    od;
    atomic { last_sleep_seq++; sleep_seq = last_sleep_seq }
    step();
    if
    :: is_posted -> completed++; step(); shm_wake(); goto awake
    :: else -> goto end_asleep
    fi;

inherit:
    futex = futex | 1;
    step();
    shm_wake();
    goto awake
}
