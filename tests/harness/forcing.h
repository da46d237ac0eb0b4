/* Rules for colld.conf that force an algorithm on every collective at once. */
#pragma once

/* After this many turns, every algorithm but the agreement has been forced on each of its collectives. */
unsigned forcing_turns(void);

/* `variant` picks the radix, depth, window and rendezvous. The caller frees the text. */
char *forcing_rules(unsigned turn, unsigned variant);
