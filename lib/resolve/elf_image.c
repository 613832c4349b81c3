#include "lib/resolve/elf_image.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct bytes bytes_slice(struct bytes whole, uint64_t offset, uint64_t size)
{
	if (offset >= whole.size || !size)
		return (struct bytes){ 0 };

	size_t left = whole.size - offset;

	return (struct bytes){ whole.at + offset, size < left ? size : left };
}

bool bytes_read(struct bytes whole, uint64_t offset, void *value, size_t size)
{
	struct bytes part = bytes_slice(whole, offset, size);

	if (!part.at || part.size != size)
		return false;
	memcpy(value, part.at, size);
	return true;
}

const void *bytes_as_array(struct bytes bytes, size_t item_size, size_t alignment, size_t *count)
{
	*count = (uintptr_t)bytes.at % alignment ? 0 : bytes.size / item_size;
	return *count ? bytes.at : NULL;
}

struct bytes bytes_as_strings(struct bytes bytes)
{
	const uint8_t *last = bytes.at ? memrchr(bytes.at, '\0', bytes.size) : NULL;

	return bytes_slice(bytes, 0, last ? last - bytes.at + 1 : 0);
}

char *build_id_text(const void *id, ssize_t size)
{
	if (size < 2 || size > BUILD_ID_MAX_BYTES)
		return NULL;

	char *text = xcalloc(size + 1, 2);

	for (ssize_t i = 0; i < size; i++)
		snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
	return text;
}

static int identify(struct elf_image *image)
{
	const char *ident = image->elf ? elf_getident(image->elf, NULL) : NULL;
	const void *id = NULL;

	if (!ident || ident[EI_CLASS] != ELFCLASS64 || ident[EI_DATA] != ELFDATA2LSB)
		return -ENOEXEC;
	image->contents.at = (const uint8_t *)elf_rawfile(image->elf, &image->contents.size);
	if (!image->contents.at)
		return -ENOEXEC;

	ssize_t id_size = dwelf_elf_gnu_build_id(image->elf, &id);

	image->build_id = build_id_text(id, id_size);
	return 0;
}

static int adopt(struct elf_image parts, struct elf_image **image)
{
	CLEANUP(elf_image_close) struct elf_image *adopted = xmemdup(&parts, sizeof(parts));
	int err = identify(adopted);

	if (!err)
		*image = TAKE(adopted);
	return err;
}

int elf_image_from_fd(int fd, const char *path, struct elf_image **image)
{
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	return adopt((struct elf_image){ .elf = elf, .path = xstrdup(path), .fd = fd }, image);
}

int elf_image_from_buffer(void *buffer, size_t size, struct elf_image **image)
{
	elf_version(EV_CURRENT);

	Elf *elf = elf_memory(buffer, size);

	return adopt((struct elf_image){ .elf = elf, .buffer = buffer, .fd = -1 }, image);
}

void elf_image_close(struct elf_image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	if (image->fd >= 0)
		close(image->fd);
	free(image->buffer);
	free(image->path);
	free(image->build_id);
	free(image);
}

Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, header))
			continue;

		const char *own_name = elf_strptr(image->elf, names, header->sh_name);

		if (own_name && strcmp(own_name, name) == 0)
			return section;
	}
	return NULL;
}

struct bytes elf_image_section_bytes(const struct elf_image *image, const GElf_Shdr *header)
{
	if (header->sh_type == SHT_NOBITS)
		return (struct bytes){ 0 };
	return bytes_slice(image->contents, header->sh_offset, header->sh_size);
}

struct bytes elf_image_named_bytes(const struct elf_image *image, const char *name)
{
	GElf_Shdr header;

	if (!elf_image_section(image, name, &header))
		return (struct bytes){ 0 };
	return elf_image_section_bytes(image, &header);
}

bool elf_image_has(const struct elf_image *image, const char *section)
{
	return elf_image_named_bytes(image, section).size > 0;
}

bool elf_image_has_dwarf(const struct elf_image *image)
{
	return elf_image_has(image, ".debug_info") || elf_image_has(image, ".zdebug_info");
}
