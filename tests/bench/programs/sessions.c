/* Usage: sessions. A step opens a session, indexes 200 words in it, and closes it. */
#include <string.h>

#include "tests/bench/programs/steady.h"

#define BUCKETS 32
#define OUT_OF_LINE __attribute__((noinline))

struct word {
	struct word *next;
	long count;
	char text[8];
};

struct session {
	struct word *buckets[BUCKETS];
};

OUT_OF_LINE struct session *session_open(void)
{
	struct session *session = calloc(1, sizeof(*session));

	if (!session)
		abort();
	return session;
}

static void count_word(struct session *session, unsigned int number)
{
	struct word **link = &session->buckets[number % BUCKETS];
	char text[sizeof((*link)->text)] = "";

	for (size_t i = 0; number; number /= 5)
		text[i++] = (char)('a' + number % 5);
	while (*link && memcmp((*link)->text, text, sizeof(text)) != 0)
		link = &(*link)->next;
	if (!*link) {
		*link = calloc(1, sizeof(**link));
		memcpy((*link)->text, text, sizeof(text));
	}
	(*link)->count++;
}

OUT_OF_LINE void session_index(struct session *session, unsigned int *seed)
{
	for (int i = 0; i < 200; i++)
		count_word(session, rand_r(seed) % 150);
}

OUT_OF_LINE void session_close(struct session *session)
{
	for (size_t i = 0; i < BUCKETS; i++) {
		for (struct word *word = session->buckets[i], *next; word; word = next) {
			next = word->next;
			free(word);
		}
	}
	free(session);
}

static void serve(void *seed)
{
	struct session *session = session_open();

	session_index(session, seed);
	session_close(session);
}

int main(void)
{
	unsigned int seed = 1;

	return steady_run(serve, &seed);
}
