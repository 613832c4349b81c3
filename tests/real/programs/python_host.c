/* A program that embeds Python, and imports the module of python_pools.cpp. */
#include <Python.h>
#include <signal.h>
#include <unistd.h>

#include "scenario.h"

static FRAME void stop_python(void)
{
	Py_Finalize();
}

/* Stands for a crash reporter that waits for a lock which the crashed code holds. */
static void report_crash(int number)
{
	for (;;)
		pause();
}

static FRAME void log_through_python(void)
{
	PyGILState_STATE state = PyGILState_Ensure();

	PyRun_SimpleString("len('stopping')");
	PyGILState_Release(state);
}

int main(int argc, char **argv)
{
	int at_exit = scenario_is(argv, "at-exit") || scenario_is(argv, "at-exit-hang");

	Py_InitializeEx(0);
	/* Registered before the module's static, so it runs after that static's destructor. */
	if (at_exit)
		atexit(stop_python);
	if (scenario_is(argv, "at-exit-hang")) {
		signal(SIGSEGV, report_crash);
		signal(SIGBUS, report_crash);
		signal(SIGABRT, report_crash);
		/* Python's handler comes first, and passes the signal on. */
		CHECK(PyRun_SimpleString("import faulthandler; faulthandler.enable()") == 0);
	}
	CHECK(PyRun_SimpleString("import pools; kept = [pools.Pool() for _ in range(3)]") == 0);
	log_through_python();
	if (at_exit)
		return 0;

	stop_python();
	if (scenario_is(argv, "finalized"))
		log_through_python();
	Py_InitializeEx(0);
	log_through_python();
	stop_python();
	stop_python(); /* allowed, and does nothing */
	return 0;
}
