// A program with classes that no pack knows. With an argument, it uses an entry that was evicted.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

// jemalloc otherwise leaves freed memory as it was, and the stale call would go unnoticed.
const char *malloc_conf = "junk:free";

struct Entry {
	virtual ~Entry() = default;
	virtual long weight() const = 0;
};

struct Blob : Entry {
	long bytes[24] = { 1 };
	long weight() const override
	{
		return bytes[0];
	}
};

class Cache
{
	std::map<int, std::unique_ptr<Entry>> entries;

      public:
	__attribute__((noinline)) Entry *load(int key)
	{
		entries[key] = std::make_unique<Blob>();
		return entries[key].get();
	}

	__attribute__((noinline)) void evict(int key)
	{
		entries.erase(key);
		std::printf("evicted %d\n", key);
	}
};

// Each thread leaves blocks in its allocator's cache, which are freed once more when it exits.
static void churn()
{
	std::vector<std::string> words;
	void *buffer = nullptr;

	for (size_t i = 1; i <= 50; i++) {
		words.emplace_back(i, 'x');
		if (void *grown = std::realloc(buffer, i * 40))
			buffer = grown;
	}
	std::free(buffer);
}

int main(int argc, char **)
{
	Cache cache;

	for (int i = 0; i < 3; i++)
		std::thread(churn).join();

	const Entry *entry = cache.load(1);

	if (argc > 1)
		cache.evict(1);
	std::printf("%ld\n", entry->weight());
}
