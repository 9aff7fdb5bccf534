/* The event syntax that both recorders share:
 *
 *   PMU/TERM,TERM=VALUE,@SINK/MODIFIERS    NAME[:MODIFIERS]    NAME/TERMS/MODIFIERS
 *   probe:FILE:FUNCTION[%return][/TERMS/]  SYSTEM:TRACEPOINT   {EVENT,EVENT}[:MODIFIERS]
 */
#pragma once

#include "common/event/event.h"

/* Appends the events of a comma-separated list to a vector, for ht_events_free even on failure. On
 * a hybrid machine a name gives one event for each kind of core. A mistake in the text is a usage
 * error that points at its column; what the machine lacks is a failure. */
bool ht_events_parse(const struct ht_machine *machine, const char *text, struct ht_event **events,
                     struct ht_error *err);
