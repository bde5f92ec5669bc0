/* Uses the installed library as a C program would. The test script makes its files with the command. */
#include <eggshade.h>

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint32_t words[4096];
    size_t size;
} File;

static File load(const char *name) {
    File file;
    FILE *stream = fopen(name, "rb");
    assert(stream);
    file.size = fread(file.words, 1, sizeof file.words, stream);
    assert(feof(stream) && fclose(stream) == 0);
    return file;
}

static int equals(const char *name, const void *bytes, size_t size) {
    File file = load(name);
    return file.size == size && memcmp(file.words, bytes, size) == 0;
}

static void expect_message(char *message, const char *part) {
    if (!message || !strstr(message, part)) {
        fprintf(stderr, "expected `%s`, got `%s`\n", part, message ? message : "nothing");
        abort();
    }
    eggshade_free(message);
}

static eggshade_optimizer *with_flag(const char *flag) {
    eggshade_optimizer *optimizer = eggshade_optimizer_new(&flag, 1, NULL);
    assert(optimizer);
    return optimizer;
}

static void expect_output(const eggshade_optimizer *optimizer, const char *input, const char *expected) {
    File file = load(input);
    uint32_t *out;
    size_t count;
    char *error = "unset";
    assert(eggshade_optimize(optimizer, file.words, file.size / 4, &out, &count, &error) == 0 && !error);
    assert(equals(expected, out, 4 * count));
    eggshade_free(out);
}

static void *optimize_fog(void *optimizer) {
    expect_output(optimizer, "fog.spv", "strict.spv");
    return NULL;
}

static void threads_with_small_stacks_share_an_optimizer(void) {
    const char *flags[] = {"--float", "strict", "--target", "rdna2"};
    eggshade_optimizer *optimizer = eggshade_optimizer_new(flags, 4, NULL);
    pthread_t threads[4];
    pthread_attr_t small;
    assert(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 256 << 10) == 0);
    for (int i = 0; i < 4; i++) assert(pthread_create(&threads[i], &small, optimize_fog, optimizer) == 0);
    for (int i = 0; i < 4; i++) assert(pthread_join(threads[i], NULL) == 0);
    assert(!eggshade_optimizer_warnings(optimizer));
    eggshade_optimizer_free(optimizer);
}

static void it_legalizes(void) {
    eggshade_optimizer *optimizer = with_flag("--legalize-hlsl");
    expect_output(optimizer, "raw.spv", "legal.spv");
    eggshade_optimizer_free(optimizer);
}

static void it_hoists(void) {
    eggshade_optimizer *optimizer = with_flag("--hoist-uniforms=1:7");
    File fog = load("fog.spv");
    eggshade_result *result = eggshade_run(optimizer, fog.words, fog.size, NULL);
    eggshade_optimizer_free(optimizer);
    size_t size;
    const void *bytes = eggshade_result_output(result, &size);
    assert(equals("hoisted.spv", bytes, size) && !eggshade_result_warning(result));
    bytes = eggshade_result_evaluator(result, &size);
    assert(equals("hoisted.evaluator.spv", bytes, 4 * size));
    assert(strstr(eggshade_result_report(result), "\"binding\":7"));

    uint32_t set, binding;
    assert(eggshade_result_block(result, &set, &binding) == 16 && set == 1 && binding == 7);
    float angle = 0.5f, block[4];
    const void *sources[] = {&angle};
    size = sizeof angle;
    assert(eggshade_result_evaluate(result, sources, &size, 1, block, NULL) == 0);
    /* The tangent, times the log2(e) that turns the shader's exp into exp2. */
    assert(fabsf(block[0] - 0.7881f) < 1e-3f);
    char *error;
    assert(eggshade_result_evaluate(result, NULL, NULL, 0, block, &error) == EGGSHADE_ERROR);
    expect_message(error, "was given 0");
    eggshade_result_free(result);
}

static void it_checks(void) {
    File fog = load("fog.spv"), same = load("strict.spv"), other = load("clear.spv");
    const char *flags[] = {"--cases", "8"};
    char *message;
    assert(eggshade_check(flags, 2, fog.words, fog.size, same.words, same.size, &message) == EGGSHADE_SAME);
    expect_message(message, "no difference");
    assert(eggshade_check(flags, 2, fog.words, fog.size, other.words, other.size, &message) == EGGSHADE_DIFFERENT);
    expect_message(message, "colour");
    assert(eggshade_check(NULL, 0, fog.words, 40, same.words, same.size, &message) == EGGSHADE_ERROR);
    expect_message(message, "first: ");
}

static void bad_input_gets_a_message(void) {
    const char *flags[] = {"--flaot=strict", "--report=a.html", NULL};
    const char *causes[] = {"--flaot", "leave out", "NULL"};
    char *error;
    for (int i = 0; i < 3; i++) {
        assert(!eggshade_optimizer_new(flags + i, 1, &error));
        expect_message(error, causes[i]);
    }
    eggshade_optimizer *optimizer = eggshade_optimizer_new(NULL, 0, NULL);
    File fog = load("fog.spv");
    uint32_t *out;
    size_t count;
    assert(eggshade_optimize(optimizer, fog.words, 9, &out, &count, &error) && !out && !count);
    expect_message(error, "word ");
    assert(eggshade_optimize(optimizer, NULL, 0, &out, &count, NULL) && !out);
    assert(eggshade_optimize(optimizer, NULL, 9, &out, &count, NULL));
    assert(eggshade_optimize(NULL, fog.words, 9, NULL, NULL, NULL));

    /* An opcode that no grammar has. */
    fog.words[fog.size / 4] = 1 << 16 | 0xfff0;
    assert(eggshade_optimize(optimizer, fog.words, fog.size / 4 + 1, &out, &count, &error) == 0);
    assert(count == fog.size / 4 + 1 && memcmp(out, fog.words, 4 * count) == 0);
    expect_message(error, "left unchanged");
    eggshade_free(out);
    eggshade_optimizer_free(optimizer);
    eggshade_optimizer_free(NULL);
    eggshade_result_free(NULL);
}

int main(void) {
    threads_with_small_stacks_share_an_optimizer();
    it_legalizes();
    it_hoists();
    it_checks();
    bad_input_gets_a_message();
    printf("eggshade %s\n", eggshade_version());
    return 0;
}
