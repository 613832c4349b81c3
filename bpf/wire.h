/*
 * The contract between the BPF programs and the daemon: the tables that tell the probe program what
 * to read, and the records that come back. Both sides are built together, so none of it is stored.
 * Pids and tids are those of the daemon's pid namespace.
 */
#pragma once

#include <linux/types.h>

#include "bpf/bytecode.h"
#include "bpf/cpu.h"

#define WIRE_SIZE_IS(type, bytes)                                                                  \
	_Static_assert(sizeof(struct type) == (bytes), #type " changed size")

/* Powers of two, so that a mask proves an index to the verifier. */
#define WIRE_MAX_CODE 32768
#define WIRE_MAX_RULES 8192
#define WIRE_MAX_FUNCTIONS 8192
#define WIRE_MAX_SITES 16384
#define WIRE_MAX_METERS 32768
#define WIRE_MAX_GATES 65536

#define WIRE_MAX_CGROUPS 64
#define WIRE_MAX_PROCESSES 32768
#define WIRE_RULES_PER_FUNCTION 32
#define WIRE_ITEMS_PER_CALL 64
#define WIRE_FIELDS 4
#define WIRE_COMM_BYTES 16

#define WIRE_NOTICE_RING_BYTES (1 << 20)
#define WIRE_CRASH_RING_BYTES (8 << 20)

/* ---- Tables ---- */

/* The attach cookie of one probed instruction. */
union wire_cookie {
	__u64 bits;
	struct {
		__u16 site;
		__u16 meter;
		/*
		 * The probe counts only while gates[gate] == generation. One store thus silences a
		 * link that will take 100 ms to close, or switches from a link to its replacement.
		 */
		__u16 gate;
		__u16 generation;
	};
};

enum wire_site_role {
	WIRE_ENTRY,
	WIRE_EXIT,
	WIRE_ESCAPE,
	WIRE_LANDING,
};

/* How to read a call's state at one instruction. */
struct wire_site {
	__u16 function;
	__u8 role;
	__u8 stepped;
	__s32 return_sp_delta;
	__u16 slide;
	__u8 then;	 /* an entry that is an exit or escape too: that role */
	__u8 args_moved; /* some are no longer where the caller put them */
	__u8 arg_words[8];
};
WIRE_SIZE_IS(wire_site, 20);

struct wire_function {
	__u16 first_rule;
	__u16 args; /* bit N: read argN */
	__u8 rule_count;
	__u8 awaits_return;
	__u8 is_loader;
	__u8 pad;
};
WIRE_SIZE_IS(wire_function, 8);

enum wire_rule_flag {
	WIRE_RULE_AT_ENTRY = 1 << 0,
	WIRE_RULE_AT_RETURN = 1 << 1, /* with AT_ENTRY: pending at entry, settled at the return */
	WIRE_RULE_STACK = 1 << 2,
	WIRE_RULE_CREATES = 1 << 3,
	WIRE_RULE_BURIES = 1 << 4, /* later events on this pointer deserve a stack */
	WIRE_RULE_LEARNS = 1 << 5,
	WIRE_RULE_ARRAY = 1 << 6,
	WIRE_RULE_LIST = 1 << 7,
	WIRE_RULE_VALUES = 1 << 8,
};

enum wire_value {
	WIRE_PARENT,
	WIRE_QUEUE,
	WIRE_SIZE,
	WIRE_FAILED,
	WIRE_FIELD,
	WIRE_VALUES = WIRE_FIELD + WIRE_FIELDS,
};

/* An expression is the index of its first instruction; 0 is none. */
struct wire_rule {
	__u16 flags;
	__u16 when;
	__u16 pointer;
	__u16 first;
	__u16 count;
	__u16 pad;
	__u32 stride;
	__u16 values[WIRE_VALUES];
};
WIRE_SIZE_IS(wire_rule, 32);

/* One function in one process: what it costs and what it lost. The counters wrap. */
struct wire_meter {
	__u32 pid;
	__u16 muted;
	__u16 answer;	   /* the daemon's, to WIRE_LOADED */
	__u32 traps[2][2]; /* [not at the entry][single-stepped] */
	__u32 stack_kib;
	__u32 lost;
	__u64 lost_since_ns; /* the daemon clears it */
	__u64 unmuted_ns;    /* a call that began before then may have ended unseen */
};
WIRE_SIZE_IS(wire_meter, 48);

enum wire_answer {
	WIRE_UNANSWERED,
	WIRE_GO_ON,
	WIRE_STOP,
};

/* Mapped into the daemon. It writes a row before it attaches a probe that refers to it. */
struct wire_tables {
	struct expr_insn code[WIRE_MAX_CODE];
	struct wire_rule rules[WIRE_MAX_RULES];
	struct wire_function functions[WIRE_MAX_FUNCTIONS];
	struct wire_site sites[WIRE_MAX_SITES];
	struct wire_meter meters[WIRE_MAX_METERS];
	__u16 gates[WIRE_MAX_GATES];
};

enum wire_activity {
	WIRE_QUIET,  /* no probe has fired since the daemon last read the meters */
	WIRE_DOZING, /* the same, and it will not look again for a while unless it is told */
	WIRE_ACTIVE,
};

/* Mapped too. Probes mostly only read it, so its cache line stays shared. */
struct wire_state {
	__u32 asleep;	/* the daemon wants waking when the event ring fills */
	__u32 activity; /* enum wire_activity */
	__u32 events_lost;
	__u32 notices_lost;
	__u32 crashes_lost;
	__u32 calls_full;
	__u32 stopping; /* hold nothing more */
};

/* A call whose result is awaited. Not keyed by thread: a coroutine may return on another. */
struct wire_call_key {
	__u64 return_sp;
	__u32 pid;
	__u32 meter;
};

struct wire_call {
	__u64 entry_ns;
	__u64 return_address;
	__u64 args[EXPR_MAX_ARGS];
};

struct wire_sender {
	__u32 pid; /* 0: outside the daemon's namespace */
	__u32 uid;
	__u32 present;
	char comm[WIRE_COMM_BYTES];
};

/* The daemon adds a zeroed one for a process that was already running. */
struct wire_process {
	__u64 code_pages; /* when the loader last reported */
	__u32 faults;
	__u8 newborn;	      /* hold it at its first page fault */
	__u8 holding;	      /* we sent it SIGSTOP, and that is not yet delivered */
	__u8 hold_unreported; /* it was, but the notice was lost */
	__u8 pad;
	struct wire_sender sender;
	__s32 child_signal; /* the latest that a child or grandchild died of, and when */
	__u64 child_signal_ns;
};
WIRE_SIZE_IS(wire_process, 56);

/* ---- Records. Each begins with this header. ---- */

struct wire_header {
	__u64 time_ns;
	__u32 pid;
	__u32 tid;
};

/* Stack bytes follow. They begin a little below the stack pointer. */
struct wire_stack {
	__u64 regs[REG_WORDS];
	__u64 address;
	__u64 size;
};

/* The event ring. */

enum wire_moment {
	WIRE_AT_ENTRY,
	WIRE_PENDING,
	WIRE_SUCCEEDED,
	WIRE_CALL_FAILED,
	WIRE_AT_RETURN,
};

enum wire_event_flag {
	WIRE_SAME_HIT = 1 << 0,	  /* not the first event of this hit */
	WIRE_SAME_STACK = 1 << 1, /* an earlier event of this hit carried the stack */
};

struct wire_event {
	struct wire_header header;
	__u16 rule;
	__u8 moment;
	__u8 flags;
	__u32 known; /* bit N: values[N] could be read */
	__u64 entry_ns;
	__u64 return_address;
	__u64 return_sp;
	__u64 pointer;
};
WIRE_SIZE_IS(wire_event, 56);

/* A record's size tells which of the three it is. */
struct wire_valued_event {
	struct wire_event event;
	__u64 values[WIRE_VALUES];
};

struct wire_stack_event {
	struct wire_valued_event valued;
	__u64 ended_sp; /* the return_sp of the pointer's destroy, if that call is over */
	struct wire_stack stack;
};

/* The notice ring: changes in what there is to watch. */

enum wire_notice_kind {
	WIRE_FORKED,  /* the header is the parent's; value: the child */
	WIRE_VFORKED, /* the same, for a child that shares its memory */
	WIRE_EXECED,  /* value: the thread that called it was not the leader */
	WIRE_THREAD_EXITED,
	WIRE_EXITED,  /* value: the wait status */
	WIRE_MOVED,   /* to another cgroup; it need not be watched */
	WIRE_STIRRED, /* a probe fired while the daemon was dozing */
	WIRE_HELD,
	WIRE_LOADED,  /* index: the meter that waits for an answer */
	WIRE_LEARNED, /* index: the rule; value: the function's address */
	WIRE_ESCAPED, /* index: the function; value: the return address */
};

struct wire_notice {
	struct wire_header header;
	__u32 kind;
	__u32 index;
	__u64 value;
};
WIRE_SIZE_IS(wire_notice, 32);

/* The crash ring: a thread's parts, then its wire_fault. All bear the same header. */

enum wire_crash_kind {
	WIRE_PART_STACK,
	WIRE_PART_PEEK,
	WIRE_PART_ARGUMENTS,
	WIRE_PART_ENVIRONMENT,
	WIRE_PART_ABORT_MESSAGE,
	/* Paths: names from the leaf up, each ending in NUL. */
	WIRE_PART_CGROUP,
	WIRE_PART_DEVICE,
	WIRE_PART_MAPPED_FILE, /* address: the offset in it */
	/* struct wire_fault */
	WIRE_FATAL,   /* the signal will end the process */
	WIRE_HANDLED, /* a handler will run */
	WIRE_IGNORED, /* a container's pid 1 called abort(), and the kernel drops the signal */
	WIRE_KILLED,  /* a thread is taken down with its process */
	WIRE_LEAVING, /* a thread exits by itself, or calls exec */
	WIRE_SAMPLE,  /* from the task iterator */
};

struct wire_part {
	struct wire_header header;
	__u32 kind;
	__u32 size; /* of the bytes that follow */
	__u64 address;
};
WIRE_SIZE_IS(wire_part, 32);

enum wire_fault_flag {
	WIRE_ROUTINE = 1 << 0,	  /* the process has survived this instruction's faults before */
	WIRE_INCOMPLETE = 1 << 1, /* some part found no room */
	WIRE_ON_SIGNAL_STACK = 1 << 2,
	WIRE_ENDS_PROGRAM = 1 << 3, /* and not only this thread */
	WIRE_NO_DEFER = 1 << 4,	    /* the handler runs with its signal unblocked */
	WIRE_RELAYED = 1 << 5, /* the process only passes on the signal that its child died of */
};

struct wire_fault {
	struct wire_header header;
	__u32 kind;
	__u32 flags;
	__s32 signal;
	__s32 code;
	__u64 address;
	__u64 blocked;	 /* the thread's signal mask */
	__u64 stack_top; /* 0: unknown */
	__u64 mapped_file_size;
	__u32 ns_pid;
	__u32 uid;
	__u32 thread_count;
	__u32 faults; /* so far in this process */
	char comm[WIRE_COMM_BYTES];
	char thread_name[WIRE_COMM_BYTES];
	struct wire_sender sender;
	__u32 pad;
	__u64 regs[REG_WORDS];
};
WIRE_SIZE_IS(wire_fault, 144 + 8 * REG_WORDS);

/* From the iterator over memory locks. While a lock's record stays the same, it has not moved. */

struct wire_memory_lock {
	__u64 holder;		/* the writer, or the latest reader */
	__u64 page_table_bytes; /* they change while one thread fills or frees much memory */
	__u32 pid;
	__u32 pad;
	char comm[WIRE_COMM_BYTES];
};
WIRE_SIZE_IS(wire_memory_lock, 40);
