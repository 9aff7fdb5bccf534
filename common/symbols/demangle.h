/* C++ and Rust names as people write them. */
#pragma once

/* Without parameters or hash; any other name stays as it is. Printable, for the caller to free. */
char *ht_demangle(const char *name);
