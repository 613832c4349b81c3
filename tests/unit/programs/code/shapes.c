/* Shapes of crash for test_origin.c and of table for test_plan.c. Faults are at ->mark. */
struct inner {
	struct inner *next;
	char unused[0x7a0];
	long mark;
};

struct outer {
	long id;
	struct inner *inner;
	struct inner *many[8];
	struct outer *parent;
};

void other(void);
void take(struct outer *outer);

long one_load(struct outer *outer)
{
	return outer->inner->mark;
}

long two_loads(struct outer *outer)
{
	return outer->parent->inner->mark;
}

long after_calls(struct outer *outer, int times)
{
	while (times--)
		other();
	return outer->inner->mark + outer->id;
}

long in_array(struct outer *outer, long i)
{
	return outer->many[i]->mark;
}

long down_list(struct outer *outer)
{
	long sum = 0;

	for (struct inner *at = outer->inner; at; at = at->next)
		sum += at->mark;
	return sum;
}

long after_switch(struct outer *outer, int what)
{
	switch (what) {
	case 0:
		other();
		break;
	case 1:
		take(0);
		break;
	case 2:
		take(outer);
		/* fall through */
	case 3:
		outer->id = 5;
		break;
	case 4:
		outer->id++;
		break;
	case 5:
		outer->id *= 3;
		break;
	}
	other();
	return outer->inner->mark;
}

long loaded_before_call(struct outer *outer)
{
	struct inner *inner = outer->inner;

	take(outer);
	return inner->mark;
}

long unrelated(struct outer *outer, struct inner *inner)
{
	take(outer);

	long mark = inner->mark;

	take(outer);
	return mark;
}

void clear(struct outer *outer)
{
	outer->parent = 0;
}

struct api {
	long (*first)(struct outer *outer);
	long (*hidden)(struct outer *outer);
	const char *text;
};

struct base {
	const struct api *(*get_api)(unsigned int version);
};

static long hidden(struct outer *outer)
{
	return outer->id;
}

const struct api exported_api = { one_load, hidden, "not code" };
static const struct api other_api = { two_loads, two_loads, "" };

static const struct api *get_api(unsigned int version)
{
	if (version >= 1 && version <= 24)
		return &exported_api;
	other();
	return 0;
}

const struct base *get_base(void)
{
	static const struct base base = { get_api };

	return &base;
}

const struct api *get_either(int which)
{
	return which ? &exported_api : &other_api;
}
