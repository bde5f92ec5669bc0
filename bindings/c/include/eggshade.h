/* eggshade, a shader optimizer. This file is generated from bindings/c/src/lib.rs.
 *
 * Every function may be called from any thread, on one object from several at once, except to free it.
 * A function that can fail returns 0 or an object on success. Otherwise it stores a message in `*error`, unless `error`
 * is NULL; release that with eggshade_free. Strings are UTF-8. A pointer to no elements may be NULL.
 */

#ifndef EGGSHADE_H
#define EGGSHADE_H

#include <stddef.h>
#include <stdint.h>

// What `eggshade_check` returns if it found no difference, or with `--prove` a proof.
#define EGGSHADE_SAME 0

// It found an input on which the shaders differ.
#define EGGSHADE_DIFFERENT 1

// Any function's flags or input were refused.
#define EGGSHADE_ERROR 2

// It could not decide.
#define EGGSHADE_UNDECIDED 3

// A set of flags, with the rule files and the target that they name.
typedef struct eggshade_optimizer eggshade_optimizer;

// What `eggshade_run` made of one shader. The pointers that it gives out live as long as it does.
typedef struct eggshade_result eggshade_result;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *eggshade_version(void);

// Makes an optimizer from the flags of `eggshade opt`, one word in each string, as in {"--float", "strict"}.
// Returns NULL on failure.
struct eggshade_optimizer *eggshade_optimizer_new(const char *const *flags, size_t count, char **error);

// The likely mistakes in its rule files and target file, or NULL if there are none. Release it with `eggshade_free`.
char *eggshade_optimizer_warnings(const struct eggshade_optimizer *optimizer);

// Releases an optimizer. NULL is ignored.
void eggshade_optimizer_free(struct eggshade_optimizer *optimizer);

// Optimizes SPIR-V. Release `*out` with `eggshade_free`; on failure it is NULL.
//
// A module that eggshade does not support is copied unchanged. That returns 0 too, with the reason in `*error`.
int eggshade_optimize(const struct eggshade_optimizer *optimizer,
                      const uint32_t *words,
                      size_t count,
                      uint32_t **out,
                      size_t *out_count,
                      char **error);

// Optimizes a shader in any form that the command reads, and keeps the report and the evaluator too.
// Returns NULL on failure.
struct eggshade_result *eggshade_run(const struct eggshade_optimizer *optimizer,
                                     const void *input,
                                     size_t size,
                                     char **error);

// The bytes that the command would write. Text has no terminating zero.
const void *eggshade_result_output(const struct eggshade_result *result, size_t *size);

// The JSON object of `--report`. Its member "hoisted" has the block's place, size and sources.
const char *eggshade_result_report(const struct eggshade_result *result);

// What the command would warn of, such as a module that comes back unchanged, or NULL.
const char *eggshade_result_warning(const struct eggshade_result *result);

// The compute shader that fills the hoisted block, or NULL if nothing was hoisted.
const uint32_t *eggshade_result_evaluator(const struct eggshade_result *result, size_t *count);

// The size of the hoisted block in bytes, or 0 if nothing was hoisted. It also stores the block's set and binding.
size_t eggshade_result_block(const struct eggshade_result *result, uint32_t *set, uint32_t *binding);

// Fills the hoisted block on the CPU. `sources` and `sizes` give the bytes of each source that the report lists, in
// its order. `block` must have room for `eggshade_result_block` bytes.
int eggshade_result_evaluate(const struct eggshade_result *result,
                             const void *const *sources,
                             const size_t *sizes,
                             size_t count,
                             void *block,
                             char **error);

// Releases a result. NULL is ignored.
void eggshade_result_free(struct eggshade_result *result);

// Tests or proves that `second` may stand in for `first`, with the flags of `eggshade check`. Returns one of the
// constants above. `*message` always gets the verdict or the error in words; release it with `eggshade_free`.
int eggshade_check(const char *const *flags,
                   size_t count,
                   const void *first,
                   size_t first_size,
                   const void *second,
                   size_t second_size,
                   char **message);

// Releases the output of `eggshade_optimize`, or a message. NULL is ignored.
void eggshade_free(void *memory);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* EGGSHADE_H */
