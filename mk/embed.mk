# Files that EMBED_TEXT() builds in, which the compiler's dependency lists leave out.

embedders = $(call objects,obj,$(1)) $(call objects,san,$(1))

$(call embedders,lib/store/schema.c): $(wildcard lib/store/*.sql)
$(call embedders,lib/render/html.c): $(wildcard lib/render/page/*)
