/*
 * The container of a 64-bit little-endian ELF file: a program, a library or a debug file. Whatever
 * is returned has been checked against the file's size and lives as long as the image.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "lib/base/alloc.h"

#define BUILD_ID_MAX_BYTES 64

struct bytes {
	const uint8_t *at; /* NULL if there are none */
	size_t size;
};

struct elf_image {
	Elf *elf;
	struct bytes contents;
	char *path;	/* may be NULL */
	char *build_id; /* hexadecimal, or NULL */
	int fd;
	void *buffer;
};

/* Each takes over its first argument, even on failure. -ENOEXEC if that is no such ELF file. */
int elf_image_from_fd(int fd, const char *path, struct elf_image **image);
int elf_image_from_buffer(void *buffer, size_t size, struct elf_image **image);
void elf_image_close(struct elf_image *image);
DEFINE_CLEANUP(struct elf_image *, elf_image_close)

Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header);
struct bytes elf_image_section_bytes(const struct elf_image *image, const GElf_Shdr *header);
struct bytes elf_image_named_bytes(const struct elf_image *image, const char *name);
bool elf_image_has(const struct elf_image *image, const char *section);
bool elf_image_has_dwarf(const struct elf_image *image);

/* As much of the range as `whole` holds. */
struct bytes bytes_slice(struct bytes whole, uint64_t offset, uint64_t size);

/* Copies exactly `size` bytes, or returns false. */
bool bytes_read(struct bytes whole, uint64_t offset, void *value, size_t size);

/* `bytes` as an array of whole, aligned items; an empty one if they are not aligned. */
const void *bytes_as_array(struct bytes bytes, size_t item_size, size_t alignment, size_t *count);
#define BYTES_AS(type, bytes, count)                                                               \
	((const type *)bytes_as_array(bytes, sizeof(type), _Alignof(type), count))

/* Cuts `bytes` after its last NUL, which makes strings_at() safe. */
struct bytes bytes_as_strings(struct bytes bytes);

static inline const char *strings_at(struct bytes strings, uint64_t offset)
{
	return offset < strings.size ? (const char *)strings.at + offset : "";
}

/* The caller frees it. NULL if the size is none that a build id has. */
char *build_id_text(const void *id, ssize_t size);
