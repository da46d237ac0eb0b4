/* Prints what an inquiry has found. */
#pragma once

#include <jansson.h>

#include "proto/control.pb-c.h"

json_t *findings_encode(const Pb__Findings *findings, Pb__Topic topic);
json_t *findings_encode_silent(const Pb__Findings *findings);

void findings_print_why(const Pb__Findings *findings);
void findings_print_history(const Pb__Findings *findings);
void findings_print_stragglers(const Pb__Findings *findings);
void findings_print_abort(const Pb__Findings *findings);
