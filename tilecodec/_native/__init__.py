"""The only use of cffi: typed wrappers that check arrays, call the C core and word its errors."""
