/* Statics that are used during exit, each with a look-alike that is innocent. */
#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <unistd.h>

#include "evidence.h"

volatile long sink;

/* Its destructor ends in a jump, and leaves a pointer that cannot be followed. */
struct catalogue {
	long padding[9];
	long *volatile entries = new long[4];

	~catalogue()
	{
		long *old = entries;

		entries = nullptr;
		delete[] old;
	}
};

__attribute__((noinline)) catalogue &the_catalogue()
{
	static catalogue instance;

	return instance;
}

APART void read_catalogue()
{
	catalogue &instance = the_catalogue();

	sink = instance.entries[0];
	KEEP(&instance);
}

APART void last_words()
{
	read_catalogue();
}

APART void handler_jumps_to_a_dead_static()
{
	atexit(last_words);
	the_catalogue();
}

APART void spoil_catalogue()
{
	the_catalogue().entries = nullptr;
	read_catalogue();
}

APART void handler_breaks_a_live_static()
{
	the_catalogue();
	atexit(spoil_catalogue);
}

struct twin {
	twin *peer = nullptr;
	long *volatile value = new long;

	~twin()
	{
		if (peer)
			sink = *peer->value;
		KEEP(this);
		value = nullptr;
	}
};

APART void destructor_uses_its_later_twin()
{
	static twin first, second;

	first.peer = &second;
}

APART void destructor_breaks_on_its_earlier_twin()
{
	static twin first, second;

	first.value = nullptr;
	second.peer = &first;
}

struct settings {
	long padding[2] = {}; /* free() writes here */
	long *volatile values = new long[4]();

	~settings()
	{
		delete[] values;
		values = nullptr;
	}
};

APART struct settings *the_settings()
{
	static struct settings settings;

	return &settings;
}

APART void handler_reads_through_an_accessor()
{
	atexit([] { sink = the_settings()->values[1]; });
	sink = the_settings()->values[0];
}

APART struct settings *owned_settings()
{
	static std::unique_ptr<struct settings> owner(new settings);

	return owner.get();
}

APART struct settings *shared_settings()
{
	static auto owner = std::make_shared<struct settings>();

	return owner.get();
}

APART void handler_reads_through_a_unique_ptr()
{
	atexit([] { sink = owned_settings()->values[1]; });
	owned_settings();
}

APART void handler_reads_through_a_shared_ptr()
{
	atexit([] { sink = shared_settings()->values[1]; });
	shared_settings();
}

APART void handler_breaks_a_live_unique_ptr()
{
	owned_settings()->values = nullptr;
	atexit([] { sink = owned_settings()->values[1]; });
	shared_settings();
}

APART void linger()
{
	sleep(60);
}

APART void worker_outlives_a_static()
{
	static std::atomic<bool> late;

	atexit([] {
		late = true;
		linger();
	});
	the_catalogue();
	std::thread([] {
		while (!late)
			sched_yield();
		read_catalogue();
	}).detach();
}

struct chain {
	struct chain *volatile next = nullptr;

	~chain()
	{
		next = this;
	}
};

static inline struct chain &the_list()
{
	static struct chain head;

	return head;
}

APART void count_links()
{
	for (struct chain *link = &the_list(); link; link = link->next)
		sink++;
}

APART void stuck_on_a_dead_static()
{
	atexit(count_links);
	the_list();
}

int main(int argc, char **argv)
{
	const std::map<std::string, void (*)()> programs = {
		PROGRAM(handler_jumps_to_a_dead_static),
		PROGRAM(worker_outlives_a_static),
		PROGRAM(handler_reads_through_an_accessor),
		PROGRAM(handler_breaks_a_live_static),
		PROGRAM(destructor_uses_its_later_twin),
		PROGRAM(destructor_breaks_on_its_earlier_twin),
		PROGRAM(stuck_on_a_dead_static),
		PROGRAM(handler_reads_through_a_unique_ptr),
		PROGRAM(handler_reads_through_a_shared_ptr),
		PROGRAM(handler_breaks_a_live_unique_ptr),
	};

	if (argc == 2)
		programs.at(argv[1])();
	return 0;
}
