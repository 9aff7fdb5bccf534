#include "tests/fuzz/events.h"

#include "common/event/parser.h"

size_t fuzz_events(struct ht_bytes bytes)
{
    HT_AUTO_FREE char *text = ht_format("%.*s", (int)bytes.size, (const char *)bytes.data);
    HT_AUTO(ht_events_free) struct ht_event *events = NULL;
    struct ht_error err;

    ht_events_parse(&(struct ht_machine){"sys", "proc"}, text, &events, &err);
    return arrlenu(events);
}
