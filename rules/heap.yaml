# Every block of the heap, for a use after free that no other pack knows about. It costs a program
# microseconds for each allocation, so turn it on for one program and lift the budget:
#   obsctl run --enable heap --budget off -- PROGRAM      or      enable: [heap@PROGRAM]
pack: heap
description: every block from malloc or new, in glibc, musl, jemalloc or tcmalloc
enabled: false
everywhere: true
files: ["libc.so*", "libc-[0-9]*.so", "ld-musl-*.so*", "libjemalloc.so*", "libtcmalloc*.so*"]

objects:
  heap block: {raw_memory: true}

probes:
  - {symbol: malloc, event: create, object: heap block, pointer: ret, size: arg0}
  - {symbol: [valloc, pvalloc], optional: true, event: create, object: heap block, pointer: ret, size: arg0}
  - {symbol: calloc, event: create, object: heap block, pointer: ret, size: arg0 * arg1}
  - {symbol: [aligned_alloc, memalign], event: create, object: heap block, pointer: ret, size: arg1}
  - {symbol: posix_memalign, event: create, object: heap block, pointer: "*arg0", size: arg2, when: "i32(ret) == 0"}
  # A realloc that fails keeps the old block, unless it was asked for no bytes.
  - {symbol: realloc, event: destroy, object: heap block, pointer: arg0, when: "arg0 && (ret || !arg1)"}
  - {symbol: realloc, event: create, object: heap block, pointer: ret, size: arg1}
  - {symbol: free, event: destroy, object: heap block, pointer: arg0, when: arg0}

  # The C++ runtime's own new and delete call malloc and free. These allocators replace them.
  - {symbol: ["operator new", "operator new[]"], files: &replacements ["libjemalloc.so*", "libtcmalloc*.so*"],
     optional: true, event: create, object: heap block, pointer: ret, size: arg0}
  - {symbol: ["operator delete", "operator delete[]"], files: *replacements,
     optional: true, event: destroy, object: heap block, pointer: arg0, when: arg0}

  - {symbol: mallocx, files: &jemalloc ["libjemalloc.so*"], event: create, object: heap block, pointer: ret, size: arg0}
  - {symbol: rallocx, files: *jemalloc, event: destroy, object: heap block, pointer: arg0, when: ret}
  - {symbol: rallocx, event: create, object: heap block, pointer: ret, size: arg1}
  - {symbol: [dallocx, sdallocx], files: *jemalloc, event: destroy, object: heap block, pointer: arg0}
