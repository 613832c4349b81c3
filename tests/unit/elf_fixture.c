#include "tests/unit/elf_fixture.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/file.h"
#include "lib/base/vec.h"

char *elf_fixture_path(const char *name)
{
	CLEANUP(free) char *folder = file_beside_executable("../fixtures/elf");

	return name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", folder, name);
}

char *elf_fixture_read(const char *name, size_t *size)
{
	CLEANUP(free) char *path = elf_fixture_path(name);
	char *bytes = NULL;

	assert_int_equal(file_read(AT_FDCWD, path, 1 << 24, &bytes, size), 0);
	return bytes;
}

struct elf_file *elf_fixture_open(const char *name, const struct file_opener *opener)
{
	CLEANUP(free) char *path = elf_fixture_path(name);
	CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct elf_file *file = NULL;

	assert_int_equal(elf_file_open(fd, path, opener, &file), 0);
	return file;
}

struct elf_file *elf_fixture_from_bytes(const void *bytes, size_t size)
{
	CLEANUP(close) int fd = memfd_create("elf", MFD_CLOEXEC);
	struct elf_file *file = NULL;

	assert_int_equal(file_write_all(fd, bytes, size), 0);
	return elf_file_open(fd, NULL, NULL, &file) == 0 ? file : NULL;
}

static size_t find(struct elf_file *file, const char *name, struct symbol *first)
{
	symbol_vec found = { 0 };

	elf_file_find_symbols(file, &name, 1, &found);

	size_t count = found.count;

	*first = count ? found.items[0] : (struct symbol){ 0 };
	vec_free(&found);
	return count;
}

size_t elf_fixture_count(struct elf_file *file, const char *name)
{
	struct symbol first;

	return find(file, name, &first);
}

struct symbol elf_fixture_symbol(struct elf_file *file, const char *name)
{
	struct symbol first;
	size_t count = find(file, name, &first);

	if (count != 1)
		fail_msg("%s has %zu definitions", name, count);
	return first;
}
