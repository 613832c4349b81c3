# Every process pays for these probes, so there are few and none reads a result.
pack: runtime
description: exit, the destructors of statics, and libraries that are unloaded
everywhere: true
files: ["libc.so*", "libc-[0-9]*.so", "ld-musl-*.so*"]   # musl's loader is its C library
abort_message: __abort_msg

# A crash in one of these shows that the heap is corrupt, not who corrupted it. What one returns is
# new memory, whatever lived there before.
allocators: [
  malloc, calloc, realloc, reallocarray, free, cfree, free_sized, memalign, posix_memalign,
  aligned_alloc, valloc, pvalloc, "operator new*", "operator delete*", "_Zn[wa]m*", "_Zd[la]Pv*",
  mmap, mmap64,
  # glibc
  "__libc_malloc*", "__libc_calloc*", __libc_realloc, __libc_free, __libc_memalign,
  "__GI___libc_*alloc", __GI___libc_free, "_int_malloc", "_int_free*", _int_realloc, _int_memalign,
  malloc_printerr, malloc_consolidate, malloc_trim, malloc_usable_size, "unlink_chunk*",
  munmap_chunk, sysmalloc, "tcache_*",
  # jemalloc
  mallocx, rallocx, xallocx, dallocx, sdallocx, "je_*",
  # tcmalloc
  "tc_malloc*", tc_calloc, tc_realloc, "tc_free*", tc_cfree, tc_memalign, tc_posix_memalign,
  "tc_new*", "tc_delete*", "tcmalloc::*", "TCMallocInternal*",
]

probes:
  - {symbol: exit, event: phase, role: exit, label: exit}

  # atexit() is linked into its caller and comes here with no object.
  - symbol: __cxa_atexit
    event: phase
    role: at-exit
    pointer: arg1
    fields: {function: {value: arg0, format: pointer}}
  - symbol: on_exit
    optional: true
    event: phase
    role: at-exit
    pointer: arg1
    fields: {function: {value: arg0, format: pointer}}

  # A handle is a link_map, whose first member is the load bias. Since glibc 2.34 both versions of
  # dlclose are one function in libc; before, it was in libdl, which is now an empty stub.
  - symbol: dlclose
    files: ["libc.so*", "libdl-[0-9]*.so"]
    optional: true
    event: phase
    role: unload
    label: unload
    pointer: "*arg0"

  - symbol: _dl_debug_state
    files: ["ld-linux*.so*", "ld-[0-9]*.so", "ld-musl-*.so*"]
    event: phase
    role: loader
