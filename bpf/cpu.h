/* The processor that this build is for. Shared by the BPF programs and the daemon. */
#pragma once

#if defined(__x86_64__) || defined(OBSD_TARGET_x86_64)
#include "bpf/x86_64.h"
#elif defined(__aarch64__) || defined(OBSD_TARGET_aarch64)
#include "bpf/arm64.h"
#else
#error "obsd runs on x86-64 and arm64"
#endif
