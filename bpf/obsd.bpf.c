/*
 * The kernel's half of obsd. It filters, copies and counts what it loses, and interprets nothing.
 * wire.h is its contract with the daemon. All of it loads on Linux 5.15.
 */
#include "bpf/locks.bpf.h"
#include "bpf/probe.bpf.h"
#include "bpf/process.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
