/* How a member takes its buffers back from a call, while the daemon crashes between any two steps. The code is in
 * daemon/engine/local/members.c and client/lib/op/failure.c.
 *
 * Checked: the daemon writes no output that has been taken back, and completes no call on an input that has been
 * reused. The member does not wait for ever. */
#define FRAGMENTS 2
#define CRASHES 2

bool withdrawn, writing; /* in the shared segment */
byte written; /* the checkpoint */
bool is_reused; /* the member's buffers */
byte crashes;

active proctype member() {
    withdrawn = true;
    !writing;
    is_reused = true
}

inline step() {
    if
    :: crashes < CRASHES -> crashes++; goto inherit
    :: skip
    fi
}

active proctype daemon() {
    bool has_read_garbage;
inherit:
    writing = false;
    do
    :: written == FRAGMENTS -> break
    :: else ->
        has_read_garbage = is_reused;
        step();
        if
        :: withdrawn -> break /* members_end_reading */
        :: else -> assert(!has_read_garbage)
        fi;
        writing = true; /* members_begin_writing */
        step();
        if
        :: withdrawn
        :: else -> step(); assert(!is_reused)
        fi;
        step();
        written++; /* members_end_writing */
        step();
        writing = false
    od
}
