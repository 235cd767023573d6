// Times problems on ggml's Vulkan back end, or only compiles them. ../peers.go describes the arguments, the input and the output.
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-vulkan.h>
#include <ggml.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 4096, MOST_SAMPLES = 256, MOST_REPETITIONS = 200, FEW_SAMPLES = 3, WORD = 64 };
static const float EPSILON = 1e-5f;

typedef struct ggml_tensor Tensor;
typedef struct {
	double warm_up, run, patience;
	int samples;
} Watch;

static ggml_backend_t backend;

static void *must(void *pointer, const char *what) {
	if (pointer) return pointer;
	fprintf(stderr, "could not get %s\n", what);
	exit(1);
}

static int64_t length(const char *line, const char *axis) {
	char key[WORD];
	int size = snprintf(key, sizeof key, " %s=", axis);
	return atoll((char *)must(strstr(line, key), axis) + size);
}

static enum ggml_type type_named(const char *name) {
	const enum ggml_type all[] = {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0, GGML_TYPE_Q4_1,
		GGML_TYPE_Q5_0, GGML_TYPE_Q5_1, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K};
	for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
		if (!strcasecmp(ggml_type_name(all[i]), name)) return all[i];
	}
	fprintf(stderr, "there is no type %s\n", name);
	exit(1);
}

static Tensor *attention(struct ggml_context *c, const char *line, enum ggml_type cache) {
	int64_t dim = length(line, "dim"), queries = length(line, "queries"), keys = length(line, "keys"), kv_heads = length(line, "kv_heads");
	Tensor *q = ggml_new_tensor_3d(c, GGML_TYPE_F32, dim, queries, length(line, "heads"));
	Tensor *k = ggml_new_tensor_3d(c, cache, dim, keys, kv_heads), *v = ggml_dup_tensor(c, k);
	Tensor *mask = queries > 1 && !strstr(line, " unmasked=1") ? ggml_set_name(ggml_new_tensor_2d(c, GGML_TYPE_F16, keys, queries), "mask") : NULL;
	Tensor *result = ggml_flash_attn_ext(c, q, k, v, mask, 1 / sqrtf(dim), 0, 0);
	ggml_flash_attn_ext_set_prec(result, GGML_PREC_F32);
	return result;
}

// ggml takes only images of f32 with the channels first.
static Tensor *image(struct ggml_context *c, const char *line) {
	int64_t side = length(line, "side");
	return ggml_new_tensor_4d(c, GGML_TYPE_F32, side, side, length(line, "channels"), length(line, "batch"));
}

static Tensor *convolution(struct ggml_context *c, const char *line, enum ggml_type type) {
	int window = length(line, "window"), stride = length(line, "stride"), groups = length(line, "groups"), padding = window / 2;
	Tensor *filter = ggml_new_tensor_4d(c, type, window, window, length(line, "channels") / groups, length(line, "filters"));
	bool copies = getenv("PEER_IM2COL");
	if (groups > 1) return copies ? NULL : ggml_conv_2d_dw_direct(c, filter, image(c, line), stride, stride, padding, padding, 1, 1);
	return (copies ? ggml_conv_2d : ggml_conv_2d_direct)(c, filter, image(c, line), stride, stride, padding, padding, 1, 1);
}

// Returns NULL for an operation that ggml does not have in the same form.
static Tensor *build(struct ggml_context *c, const char *line, const char *operation, enum ggml_type first, enum ggml_type main) {
	if (!strcmp(operation, "causal_attention")) return attention(c, line, main);
	if (!strcmp(operation, "conv_2d")) return convolution(c, line, main);
	if (!strcmp(operation, "max_pool_2d")) {
		int window = length(line, "window"), stride = length(line, "stride");
		return ggml_pool_2d(c, image(c, line), GGML_OP_POOL_MAX, window, window, stride, stride, window / 2, window / 2);
	}
	if (!strcmp(operation, "matmul")) {
		int64_t k = length(line, "k");
		Tensor *product = ggml_mul_mat(c, ggml_new_tensor_2d(c, main, k, length(line, "n")), ggml_new_tensor_2d(c, first, k, length(line, "m")));
		ggml_mul_mat_set_prec(product, GGML_PREC_F32);
		return product;
	}
	if (!strcmp(operation, "chain") || !strcmp(operation, "wide_chain")) {
		Tensor *x = ggml_new_tensor_1d(c, main, length(line, "elements"));
		for (int64_t step = length(line, "steps"); step > 0; step--) x = ggml_scale(c, x, 1.001f);
		return x;
	}
	if (!strstr(line, " columns=")) return NULL;
	Tensor *x = ggml_new_tensor_2d(c, main, length(line, "columns"), length(line, "rows"));
	if (!strcmp(operation, "add")) return ggml_add(c, x, ggml_dup_tensor(c, x));
	if (!strcmp(operation, "gelu")) return ggml_gelu_erf(c, x);
	if (!strcmp(operation, "cast_to_f16")) return ggml_cast(c, x, GGML_TYPE_F16);
	if (!strcmp(operation, "transpose")) return ggml_cont(c, ggml_transpose(c, x));
	if (!strcmp(operation, "softmax")) return ggml_soft_max(c, x);
	if (!strcmp(operation, "rms_norm")) return ggml_rms_norm(c, x, EPSILON);
	if (!strcmp(operation, "layer_norm")) return ggml_norm(c, x, EPSILON);
	if (!strcmp(operation, "row_sum")) return ggml_sum_rows(c, x);
	if (!strcmp(operation, "arg_max")) return ggml_argmax(c, x);
	if (!strcmp(operation, "prefix_sum")) return ggml_cumsum(c, x);
	if (!strcmp(operation, "argsort")) return ggml_argsort(c, x, GGML_SORT_ORDER_ASC);
	if (!strcmp(operation, "top_k")) return ggml_top_k(c, x, length(line, "k"));
	return NULL;
}

// Quantising is slow, so the rows of a large operand repeat.
static void fill(Tensor *t) {
	const int64_t columns = t->ne[0], rows = ggml_nrows(t), row_bytes = ggml_row_size(t->type, columns);
	const bool is_mask = !strcmp(ggml_get_name(t), "mask");
	const int64_t distinct = is_mask || rows < 251 ? rows : 251;
	float *values = must(malloc(sizeof *values * columns * distinct), "memory");
	void *encoded = must(malloc(row_bytes * distinct), "memory");
	for (int64_t i = 0; i < columns * distinct; i++) {
		bool is_seen = i % columns <= columns - rows + i / columns;
		values[i] = !is_mask ? drand48() - 0.5 : is_seen ? 0 : -INFINITY;
	}
	ggml_quantize_chunk(t->type, values, encoded, 0, distinct, columns, NULL);
	for (int64_t row = 0; row < rows; row += distinct) {
		ggml_backend_tensor_set(t, encoded, row * row_bytes, row_bytes * (rows - row < distinct ? rows - row : distinct));
	}
	free(values);
	free(encoded);
}

static double now(void) { return ggml_time_us() * 1e-6; }

static double run_once(struct ggml_cgraph *graph) {
	double start = now();
	if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) must(NULL, "a result");
	return now() - start;
}

static int rising(const void *a, const void *b) {
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

static double median_seconds(struct ggml_cgraph *graph, Tensor *result, Watch watch) {
	int repetitions = 1, count = 0;
	run_once(graph); // compiles
	for (int growth; repetitions < MOST_REPETITIONS && (growth = 2 * watch.run / fmin(run_once(graph), run_once(graph))) > 1;) {
		for (int wanted = fmin((double)repetitions * growth, MOST_REPETITIONS); repetitions < wanted; repetitions++) ggml_graph_add_node(graph, result);
	}
	for (double start = now(); now() - start < watch.warm_up;) run_once(graph);
	double samples[MOST_SAMPLES];
	for (double start = now(); count < watch.samples && count < MOST_SAMPLES && (count < FEW_SAMPLES || now() - start < watch.patience);) {
		samples[count++] = run_once(graph) / repetitions;
	}
	qsort(samples, count, sizeof *samples, rising);
	return samples[count / 2];
}

static void time_problem(const char *line) {
	char name[WORD], operation[WORD], first[WORD], main[WORD];
	Watch watch;
	if (sscanf(line, "%63s %63s %63s %63s %lf %lf %d %lf", name, operation, first, main, &watch.warm_up, &watch.run, &watch.samples, &watch.patience) != 8) {
		must(NULL, "a problem from the input");
	}
	struct ggml_init_params params = {.mem_size = MOST_NODES * ggml_tensor_overhead() + ggml_graph_overhead_custom(MOST_NODES, false), .no_alloc = true};
	struct ggml_context *c = must(ggml_init(params), "a context");
	Tensor *result = build(c, line, operation, type_named(first), type_named(main));
	if (result && ggml_backend_supports_op(backend, result)) {
		struct ggml_cgraph *graph = ggml_new_graph_custom(c, MOST_NODES, false);
		ggml_build_forward_expand(graph, result);
		ggml_backend_buffer_t buffer = must(ggml_backend_alloc_ctx_tensors(c, backend), "device memory");
		for (Tensor *t = ggml_get_first_tensor(c); t; t = ggml_get_next_tensor(c, t)) {
			if (t->op == GGML_OP_NONE && watch.samples > 0) fill(t);
		}
		if (watch.samples > 0) {
			printf("%s %g\n", name, median_seconds(graph, result, watch));
		} else {
			run_once(graph);
		}
		ggml_backend_buffer_free(buffer);
	}
	if (watch.samples == 0) printf("%s done\n", name);
	fflush(stdout);
	ggml_free(c);
}

int main(int argc, char **argv) {
	if (argc != 2) must(NULL, "the name of a device from the arguments");
	ggml_time_init();
	for (int i = 0; !backend && i < ggml_backend_vk_get_device_count(); i++) {
		char description[256];
		ggml_backend_vk_get_device_description(i, description, sizeof description);
		if (!*argv[1] || !strcmp(description, argv[1])) backend = ggml_backend_vk_init(i);
	}
	printf("%s\n", ggml_backend_name(must(backend, "a device of that name; set GGML_VK_VISIBLE_DEVICES")));
	for (char line[1024]; fgets(line, sizeof line, stdin);) time_problem(line);
	ggml_backend_free(backend);
}
