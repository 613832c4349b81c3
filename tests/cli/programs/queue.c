/* A library that has no pack, with the usual ways of handing out an object. */
#include <stdlib.h>
#include <string.h>

struct queue {
	long count;
	long items[31];
};

typedef struct {
	struct queue *queue;
	long position;
	int references;
} Cursor;

struct scratch {
	char *bytes;
	size_t size;
};

int queue_limit = 31;

struct queue *queue_new(void)
{
	return calloc(1, sizeof(struct queue));
}

void queue_push(struct queue *queue, long item)
{
	queue->items[queue->count++ % 31] = item;
}

double queue_scale(double factor, int index, const struct queue *queue)
{
	return factor * (double)queue->items[index];
}

void queue_free(struct queue *queue)
{
	free(queue);
}

int QU_OpenCursor(struct queue *queue, Cursor **opened)
{
	Cursor *cursor = malloc(sizeof(*cursor));

	if (!cursor)
		return -1;
	*cursor = (Cursor){ queue, 0, 1 };
	*opened = cursor;
	return 0;
}

long QU_CursorNext(Cursor *cursor)
{
	return cursor->queue->items[cursor->position++];
}

void QU_CloseCursor(Cursor *cursor)
{
	free(cursor);
}

void scratch_init(struct scratch *scratch, size_t size)
{
	scratch->size = size;
	scratch->bytes = malloc(size);
}

void scratch_fini(struct scratch *scratch)
{
	free(scratch->bytes);
}

/* These pair up by name, but what they pass is a number. */
int channel_open(int id)
{
	return id * 3 + 1;
}

void channel_close(int channel)
{
	queue_limit = channel;
}

void orphan_destroy(struct scratch *orphan)
{
	memset(orphan->bytes, 0, orphan->size);
}
