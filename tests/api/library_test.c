/* libkiln as a program sees it, through kiln.h and the shared library. */
#include <criterion/criterion.h>
#include <fenv.h>
#include <kiln.h>
#include <string.h>

static const kiln_engine engines[] = {KILN_ENGINE_TCC, KILN_ENGINE_ORC};

#define EACH_ENGINE(options) \
    for (size_t n = 0; n < sizeof engines / sizeof *engines; n++) \
        if (kiln_has_engine((options).engine = engines[n]))

static kiln_module *compile(const char *plan, const kiln_options *options)
{
    char *error = NULL;
    kiln_module *module = kiln_compile(plan, options, &error);
    cr_assert(module && !error, "%s", error);
    return module;
}

static void expect_error(const char *plan, const kiln_options *options, const char *wanted)
{
    char *error = NULL;
    cr_assert_null(kiln_compile(plan, options, &error));
    cr_assert(error && strstr(error, wanted), "'%s' is not in: %s", wanted, error);
    free(error);
}

static void needs_an_engine(void)
{
    if (!kiln_has_engine(KILN_ENGINE_DEFAULT)) cr_skip_test("kiln was built without an engine");
}

TestSuite(library, .init = needs_an_engine);

static const char layer[] = "N = 1\n"
                            "def layer(x: ColMajor[f32[2, 3]], w: Packed[f32[3, N]], alpha: f32):\n"
                            "    'One layer.'\n"
                            "    return alpha * (x @ w)\n"
                            "def bump(c: Mut[Strided[i64[2], (3,)]]):\n"
                            "    c += 1\n";

Test(library, describes_what_the_header_would)
{
    kiln_options options = {(const char *[]){"N=20"}, 1};
    EACH_ENGINE(options)
    {
        kiln_module *module = compile(layer, &options);
        cr_assert_eq(kiln_kernel_count(module), 2);
        const kiln_kernel *kernel = kiln_kernel_at(module, 0);
        cr_assert_eq(kiln_kernel_named(module, "layer"), kernel);
        cr_assert(!kiln_kernel_at(module, 2) && !kiln_kernel_named(module, "layer_with"));
        cr_assert_str_eq(kernel->doc, "One layer.");
        cr_assert_eq(kernel->argument_count, 4);
        const kiln_argument *x = kernel->arguments, *w = x + 1, *alpha = x + 2, *out = x + 3;
        cr_assert(x->type == KILN_F32 && x->rank == 2 && x->strides[0] == 1 && x->strides[1] == 2);
        cr_assert(w->packed && w->packed_bytes >= sizeof(float[3][20]) && !x->packed);
        cr_assert(alpha->by_value && alpha->rank == 0 && !w->by_value);
        cr_assert(out->role == KILN_RESULT && out->extents[1] == 20 && strcmp(out->name, "out") == 0);
        const kiln_argument *c = kiln_kernel_named(module, "bump")->arguments;
        cr_assert(c->role == KILN_MUTABLE && c->type == KILN_I64 && c->strides[0] == 3);
        cr_assert(kiln_lookup(module, "layer_with") && kiln_lookup(module, "layer_pack_w"));
        cr_assert(!kiln_lookup(module, "malloc") && !kiln_lookup(module, "layer_pack_x"));
        kiln_release(module);
    }
}

Test(library, calls_by_type_and_through_pointers)
{
    kiln_options options = {(const char *[]){"N=20"}, 1};
    EACH_ENGINE(options)
    {
        kiln_module *module = compile(layer, &options);
        const kiln_kernel *kernel = kiln_kernel_at(module, 0);
        float x[] = {1, 4, 2, 5, 3, 6}, w[3][20], alpha = 0.5F, typed[2][20], generic[2][20];
        for (int i = 0; i < 60; i++) w[i / 20][i % 20] = (float)(i % 20);
        void *packed = malloc(kernel->arguments[1].packed_bytes);
        cr_assert_eq(kiln_pack(kernel, 0, w, packed), -1);
        cr_assert_eq(kiln_pack(kernel, 4, w, packed), -1);
        cr_assert_eq(kiln_pack(kernel, 1, w, packed), 0);
        int (*function)(const float *, const void *, float, float *) =
            (int (*)(const float *, const void *, float, float *))kiln_lookup(module, "layer");
        cr_assert_eq(function(x, packed, alpha, typed[0]), KILN_OK);
        cr_assert_eq(kiln_call(kernel, NULL, (void *[]){x, packed, &alpha, generic}), KILN_OK);
        for (int j = 0; j < 20; j++)
            cr_assert(typed[0][j] == 3.0F * (float)j && typed[1][j] == 7.5F * (float)j &&
                      generic[1][j] == typed[1][j]);
        cr_assert_eq(function(typed[0], packed, alpha, typed[0]), KILN_OVERLAP);
        free(packed);
        kiln_release(module);
    }
}

static void backwards(void *pool, void (*task)(void *, size_t), void *closure, size_t count)
{
    *(size_t *)pool += count;
    while (count-- > 0) task(closure, count);
}

Test(library, takes_a_context)
{
    enum { SIDE = 256, CELLS = SIDE * SIDE };
    kiln_options options = {0};
    EACH_ENGINE(options)
    {
        kiln_module *module = compile("def cube(a: f32[256, 256]): return a @ a @ a", &options);
        const kiln_kernel *kernel = kiln_kernel_at(module, 0);
        size_t tasks = 0;
        float *a = malloc(2 * sizeof(float[CELLS])), *out = a + CELLS;
        for (int i = 0; i < CELLS; i++) a[i] = 1;
        kiln_context context = {malloc(kiln_scratch_bytes(kernel, 3)), 3, backwards, &tasks};
        cr_assert_eq(kiln_call(kernel, &context, (void *[]){a, out}), KILN_OK);
        cr_assert_gt(tasks, 1);
        for (int i = 0; i < CELLS; i++)
            if (out[i] != CELLS) cr_assert_fail("cell %d is %g", i, out[i]);
        free(context.scratch);
        free(a);
        kiln_release(module);
    }
}

Test(library, returns_the_messages_of_the_command)
{
    const char *wrong = "def f(a: f32[2, 3], b: f32[4, 2]):\n    return a @ b\n";
    expect_error(wrong, NULL, "<plan>:2:");
    expect_error(wrong, &(kiln_options){.plan_name = "mine.plan"}, "mine.plan:2:");
    expect_error(wrong, NULL, "return a @ b\n");
    expect_error(layer, &(kiln_options){(const char *[]){"WIDTH=2"}, 1}, "WIDTH");
    expect_error(layer, &(kiln_options){NULL, 1}, "definition 0 is NULL");
    expect_error(layer, &(kiln_options){.engine = (kiln_engine)9}, "no engine 9");
    expect_error(NULL, NULL, "NULL");
    cr_assert_null(kiln_compile(wrong, NULL, NULL));
    kiln_release(NULL);
}

Test(library, both_engines_refuse_the_names_that_the_command_does)
{
    kiln_options options = {0};
    EACH_ENGINE(options) expect_error("def main(x: f32): return x", &options, "'main'");
}

Test(library, loads_only_from_the_folder_it_is_given)
{
    expect_error("def f(x: f32): return x + load('w.npy')", NULL, "load");
    expect_error("def f(x: f32): return x + load('../w.npy')", &(kiln_options){.load_folder = "."}, "within");
}

Test(library, folds_constants_in_the_default_mode_and_leaves_the_callers)
{
    kiln_options options = {0};
    EACH_ENGINE(options)
    {
        fesetround(FE_UPWARD);
        feclearexcept(FE_ALL_EXCEPT);
        kiln_module *module = compile("def third(x: f64): return x * (array(1.0) / 3)", &options);
        cr_assert(fegetround() == FE_UPWARD && !fetestexcept(FE_ALL_EXCEPT));
        fesetround(FE_TONEAREST);
        double one = 1, third = 0;
        cr_assert_eq(kiln_call(kiln_kernel_at(module, 0), NULL, (void *[]){&one, &third}), KILN_OK);
        cr_assert_eq(third, 0x1.5555555555555p-2);
        kiln_release(module);
    }
}
