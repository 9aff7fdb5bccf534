/* C++ and Rust names as people write them. */
#pragma once

/* Without parameters or hash, but with a suffix such as .cold; any other name stays as it is.
 * Printable, for the caller to free. */
char *ht_demangle(const char *name);
