/* cmocka glue for tests that each get a fresh scene. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/analysis/facts.h"
#include "lib/base/vec.h"
#include "tests/unit/scene.h"

#define HERE UINT64_C(0x600000001000)
#define THERE UINT64_C(0x600000002000)
#define WILD UINT64_C(0x123456789000)

static inline int scene_set_up(void **state)
{
	*state = scene_new();
	return 0;
}

static inline int scene_tear_down(void **state)
{
	scene_free(*state);
	return 0;
}

#define SCENE_TEST(name) cmocka_unit_test_setup_teardown(name, scene_set_up, scene_tear_down)

#define assert_verdict(scene, name)                                                                \
	assert_string_equal(verdict_kind_names[scene_judge(scene)->kind], name)
#define assert_confidence(scene, name)                                                             \
	assert_string_equal(confidence_names[(scene)->diagnosis.confidence], name)

static inline uint32_t suspect_at(const struct scene *scene, size_t rank)
{
	return rank < scene->diagnosis.suspects.count ? scene->diagnosis.suspects.items[rank].index
						      : NO_INDEX;
}
