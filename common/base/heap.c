#include "common/base/heap.h"

void ht_heap_push(struct ht_heap_entry **heap, struct ht_heap_entry entry)
{
    size_t at = arrlenu(*heap);

    arrput(*heap, entry);
    for (; at && ht_heap_before(&entry, &(*heap)[(at - 1) / 2]); at = (at - 1) / 2)
        (*heap)[at] = (*heap)[(at - 1) / 2];
    (*heap)[at] = entry;
}

struct ht_heap_entry ht_heap_pop(struct ht_heap_entry *heap)
{
    const struct ht_heap_entry first = heap[0];
    const struct ht_heap_entry last = arrpop(heap);
    const size_t count = arrlenu(heap);
    size_t at = 0;

    for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
        child += child + 1 < count && ht_heap_before(&heap[child + 1], &heap[child]);
        if (!ht_heap_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}
