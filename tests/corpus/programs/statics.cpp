// Statics that are destroyed at exit.
#include <vector>

#include "corpus.h"

struct Registry {
	std::vector<long> ids{ 1, 2, 3 };
	stats *volatile totals = new stats{};

	~Registry()
	{
		delete totals;
		totals = nullptr;
	}

	APART void unregister()
	{
		totals->runs--;
		ids.pop_back();
	}
};

APART static Registry &registry()
{
	static Registry instance;

	return instance;
}

static void say_goodbye()
{
	registry().unregister();
	NO_TAIL_CALL();
}

PROGRAM(exit_handler_uses_later_static)
{
	atexit(say_goodbye);
	sink = registry().ids.size();
}

struct Logger {
	~Logger()
	{
		say_goodbye();
	}
};

PROGRAM(destructor_uses_later_static)
{
	static Logger logger;

	sink = registry().ids.size();
	exit(0);
}

static void flush_nothing()
{
	sink = *nowhere;
}

// No lifetime bug: the registry is gone by then, but the handler never touches it.
PROGRAM(exit_handler_reads_null)
{
	atexit(flush_nothing);
	sink = registry().ids.size();
}

APART static void fail(session *)
{
	throw 1;
}

// No lifetime bug.
PROGRAM(uncaught_exception)
{
	retire_session(new_session());
	fail(new_session());
}
