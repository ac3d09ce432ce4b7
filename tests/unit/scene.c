#include "tests/unit/scene.h"

#include <inttypes.h>
#include <stdio.h>

struct mapping *scene_map(struct scene *scene, uint64_t time, uint64_t pid, uint64_t start,
			  uint64_t size, const char *path)
{
	vec_push(&scene->sideband.mappings,
		 (struct mapping){ .time = time,
				   .pid = pid,
				   .start = start,
				   .size = size,
				   .flags = MAPPING_READ,
				   .path = sideband_keep(&scene->sideband, path) });
	return vec_last(&scene->sideband.mappings);
}

struct task *scene_task(struct scene *scene, uint64_t time, enum task_change change, uint64_t pid,
			uint64_t parent_pid, const char *comm)
{
	vec_push(&scene->sideband.tasks,
		 (struct task){ time, change, pid, pid, parent_pid, parent_pid, comm });
	return vec_last(&scene->sideband.tasks);
}

void scene_start(struct scene *scene)
{
	scene->set = binary_set_create(&scene->search, &scene->notes);
	scene->timeline = timeline_create(&scene->sideband, scene->set);
	scene->resolver = resolver_create(scene->timeline);
}

void scene_deinit(struct scene *scene)
{
	resolver_destroy(scene->resolver);
	timeline_destroy(scene->timeline);
	binary_set_destroy(scene->set);
	notes_deinit(&scene->notes);
	sideband_deinit(&scene->sideband);
}

const char *scene_describe(struct scene *scene, struct site site)
{
	if (site.binary == SITE_NONE)
		return "nowhere";
	struct binary *binary = binary_set_get(scene->set, site.binary);
	const char *name = path_base(binary_path(binary));
	if (site.symbol == SITE_NONE)
		return name;
	const struct symbol *symbol = binary_symbol(binary, site.symbol);
	snprintf(scene->text, sizeof(scene->text), "%s:%s+%" PRIx64, name, symbol->name,
		 site.vaddr - symbol->vaddr);
	return scene->text;
}

const char *scene_code(struct scene *scene, uint64_t pid, uint64_t time, uint64_t ip)
{
	return scene_describe(scene, resolve_code(scene->resolver, pid, time, MODE_USER, ip));
}

struct site scene_data_site(struct scene *scene, uint64_t pid, uint64_t time, uint64_t addr)
{
	struct batch batch = {
		.rows = 1, .col = { [COL_PID] = &pid, [COL_TIME] = &time, [COL_ADDR] = &addr }
	};
	struct site site;
	resolve_data_batch(scene->resolver, &batch, &site);
	return site;
}

const char *scene_data(struct scene *scene, uint64_t pid, uint64_t time, uint64_t addr)
{
	return scene_describe(scene, scene_data_site(scene, pid, time, addr));
}
