/* kiln._native: libkiln's modules and kernels as Python objects. A call takes what already fits the kernel,
 * in a few nanoseconds an argument. Anything else goes to the kernel's `adapter`, written in Python, which
 * converts it or says what is wrong. */
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>

#include <kiln.h>
#include <kiln_runtime.h>
#include <stdbool.h>
#include <time.h>

enum { ALIGNMENT = 64, BRIEF_NANOSECONDS = 5000, MAX_ARGUMENTS = 1000 };

static const int numpy_types[] = {NPY_BOOL, NPY_UINT8, NPY_INT32, NPY_INT64, NPY_FLOAT32, NPY_FLOAT64};
static const char MODULE_CAPSULE[] = "kiln_module";

typedef struct {
    PyObject base;
    vectorcallfunc call;
    PyObject *module, *adapter;
    const kiln_kernel *kernel;
    Py_ssize_t parameters, results;
    void *scratch;   /* kept between calls; a call takes it while it holds the GIL */
    bool fixed_work; /* it has no integer parameter, which might count a loop */
    bool brief;      /* too short to be worth giving up the GIL */
} Kernel;

/* One argument of a call. */
typedef struct {
    PyObject *owner;
    void *packed; /* a copy for this call alone */
    union {
        bool truth;
        float f32;
        double f64;
        int32_t i32;
        int64_t i64;
    } value;
} Slot;

static void *allocate_aligned(size_t bytes)
{
    void *memory = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT);
    return memory ? memory : PyErr_NoMemory();
}

/* The first cell, if the object is an array with the argument's type, shape and strides. */
static void *fitting_cells(const kiln_argument *argument, PyObject *object)
{
    if (!PyArray_CheckExact(object)) return NULL;
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_EquivTypenums(PyArray_TYPE(array), numpy_types[argument->type]) ||
        PyArray_NDIM(array) != argument->rank || !PyArray_ISBEHAVED_RO(array) ||
        (argument->role != KILN_INPUT && !PyArray_ISWRITEABLE(array)))
        return NULL;
    bool strides_fit = true, empty = false;
    for (int axis = 0; axis < argument->rank; axis++) {
        int64_t extent = argument->extents[axis];
        if (PyArray_DIM(array, axis) != extent) return NULL;
        empty |= extent == 0;
        strides_fit &=
            extent == 1 || PyArray_STRIDE(array, axis) == argument->strides[axis] * PyArray_ITEMSIZE(array);
    }
    return strides_fit || empty ? PyArray_DATA(array) : NULL;
}

/* np.float32 and its like. NumPy's own descriptors are never freed. */
static PyTypeObject *scalar_type(const kiln_argument *argument)
{
    PyArray_Descr *type = PyArray_DescrFromType(numpy_types[argument->type]);
    Py_DECREF(type);
    return type->typeobj;
}

static void *fitting_number(const kiln_argument *argument, PyObject *object, Slot *slot)
{
    if (argument->type >= KILN_F32 && (PyFloat_CheckExact(object) || PyLong_CheckExact(object))) {
        slot->value.f64 = PyFloat_AsDouble(object);
        if (PyErr_Occurred()) return NULL;
        if (argument->type == KILN_F32) slot->value.f32 = (float)slot->value.f64;
        return &slot->value;
    }
    if (argument->type == KILN_BOOL && PyBool_Check(object)) {
        slot->value.truth = object == Py_True;
        return &slot->value;
    }
    if (Py_IS_TYPE(object, scalar_type(argument))) {
        PyArray_ScalarAsCtype(object, &slot->value);
        return &slot->value;
    }
    if ((argument->type != KILN_I32 && argument->type != KILN_I64) || !PyLong_CheckExact(object)) return NULL;
    int overflow = 0;
    int64_t value = slot->value.i64 = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (argument->type == KILN_I32) overflow |= (slot->value.i32 = (int32_t)value) != value;
    return overflow ? NULL : &slot->value;
}

static void *packed_copy(const kiln_kernel *kernel, const kiln_argument *argument, const void *plain)
{
    void *packed = allocate_aligned(argument->packed_bytes);
    if (packed) kiln_pack(kernel, (size_t)(argument - kernel->arguments), plain, packed);
    return packed;
}

/* A packed array is a capsule. Its name is the very string that names its argument, which lives as long as
 * the module that the capsule holds. */
static void *fitting_pointer(const kiln_kernel *kernel, const kiln_argument *argument, Slot *slot)
{
    PyObject *object = slot->owner;
    if (PyCapsule_CheckExact(object) && PyCapsule_GetName(object) == argument->name)
        return PyCapsule_GetPointer(object, argument->name);
    void *cells = fitting_cells(argument, object);
    if (cells && argument->packed) return slot->packed = packed_copy(kernel, argument, cells);
    return cells || !argument->by_value ? cells : fitting_number(argument, object, slot);
}

static PyObject *new_result(const kiln_argument *argument)
{
    PyArray_Descr *type = PyArray_DescrFromType(numpy_types[argument->type]);
    npy_intp strides[NPY_MAXDIMS], size = PyDataType_ELSIZE(type), span = 1, cells = 1;
    for (int axis = 0; axis < argument->rank; axis++) {
        strides[axis] = argument->strides[axis] * size;
        span += (argument->extents[axis] - 1) * argument->strides[axis];
        cells *= argument->extents[axis];
    }
    /* NumPy allocates only for the cells, so a result with gaps is a view of a larger array. */
    PyObject *base = cells && span > cells ? PyArray_ZEROS(1, &span, numpy_types[argument->type], 0) : NULL;
    if (PyErr_Occurred()) return NULL;
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, type, argument->rank, argument->extents, strides,
                                           base ? PyArray_DATA((PyArrayObject *)base) : NULL,
                                           base ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (array && base) PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(base));
    Py_XDECREF(base);
    return array;
}

static int64_t nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static bool run_kernel(Kernel *self, void *const *pointers)
{
    kiln_context context = {self->scratch ? self->scratch
                                          : allocate_aligned(kiln_scratch_bytes(self->kernel, 1))};
    if (!context.scratch) return false;
    self->scratch = NULL;
    int status = 0;
    if (self->brief) {
        status = kiln_call(self->kernel, &context, pointers);
    } else {
        PyThreadState *state = PyEval_SaveThread();
        int64_t start = nanoseconds();
        status = kiln_call(self->kernel, &context, pointers);
        bool brief = status == KILN_OK && nanoseconds() - start < BRIEF_NANOSECONDS;
        PyEval_RestoreThread(state);
        self->brief = brief && self->fixed_work;
    }
    free(self->scratch); /* another thread's, if it ran meanwhile */
    self->scratch = context.scratch;

    const char *name = self->kernel->name;
    if (status == KILN_NO_MEMORY) PyErr_NoMemory();
    if (status == KILN_OVERLAP)
        PyErr_Format(PyExc_ValueError, "%s: an array that it writes overlaps another argument", name);
    if (status == KILN_BAD_INDEX) PyErr_Format(PyExc_IndexError, "%s: an index is out of range", name);
    return status == KILN_OK;
}

/* As a function gives them: None, one value, or a tuple. */
static PyObject *gather_results(const Kernel *self, const Slot *slots, PyObject *out)
{
    if (out) return Py_NewRef(out);
    if (self->results == 0) Py_RETURN_NONE;
    if (self->results == 1) return PyArray_Return((PyArrayObject *)Py_NewRef(slots[self->parameters].owner));
    PyObject *tuple = PyTuple_New(self->results);
    for (Py_ssize_t i = 0; tuple && i < self->results; i++) {
        PyObject *result = PyArray_Return((PyArrayObject *)Py_NewRef(slots[self->parameters + i].owner));
        if (result) PyTuple_SET_ITEM(tuple, i, result);
        if (!result) Py_CLEAR(tuple);
    }
    return tuple;
}

/* Gives NotImplemented, having done nothing, unless every argument fits. `out` may be NULL. */
static PyObject *call_if_fitting(Kernel *self, PyObject *const *values, PyObject *out)
{
    if (out && self->results != 1 && !(PyTuple_CheckExact(out) && PyTuple_GET_SIZE(out) == self->results))
        Py_RETURN_NOTIMPLEMENTED;
    Slot slots[MAX_ARGUMENTS];
    void *pointers[MAX_ARGUMENTS];
    Py_ssize_t count = self->parameters + self->results, filled = 0;
    bool fits = true;
    for (; fits && filled < count; filled++) {
        const kiln_argument *argument = &self->kernel->arguments[filled];
        Py_ssize_t result = filled - self->parameters;
        PyObject *owner = result < 0 ? Py_NewRef(values[filled])
                          : out      ? Py_NewRef(self->results == 1 ? out : PyTuple_GET_ITEM(out, result))
                                     : new_result(argument);
        slots[filled] = (Slot){owner};
        pointers[filled] = owner ? fitting_pointer(self->kernel, argument, &slots[filled]) : NULL;
        fits = pointers[filled] != NULL;
    }
    PyObject *answer = NULL;
    if (fits && run_kernel(self, pointers)) answer = gather_results(self, slots, out);
    if (!fits && !PyErr_Occurred()) answer = Py_NewRef(Py_NotImplemented);
    while (filled--) {
        Py_XDECREF(slots[filled].owner);
        free(slots[filled].packed);
    }
    return answer;
}

/* The position of the parameter that a keyword names. `out` comes after them all, and any other after that.
 */
static Py_ssize_t keyword_position(const Kernel *self, PyObject *keyword)
{
    for (Py_ssize_t i = 0; i < self->parameters; i++)
        if (PyUnicode_CompareWithASCIIString(keyword, self->kernel->arguments[i].name) == 0) return i;
    return self->parameters + (PyUnicode_CompareWithASCIIString(keyword, "out") != 0);
}

static PyObject *kernel_attempt(PyObject *object, PyObject *const *values, Py_ssize_t count,
                                PyObject *keywords)
{
    Kernel *self = (Kernel *)object;
    if (count > self->parameters) Py_RETURN_NOTIMPLEMENTED;
    PyObject *ordered[MAX_ARGUMENTS + 1];
    memset(ordered, 0, (size_t)(self->parameters + 1) * sizeof *ordered);
    if (count) memcpy(ordered, values, (size_t)count * sizeof *ordered);
    Py_ssize_t missing = self->parameters - count;
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); i++) {
        Py_ssize_t position = keyword_position(self, PyTuple_GET_ITEM(keywords, i));
        if (position > self->parameters || ordered[position]) Py_RETURN_NOTIMPLEMENTED;
        ordered[position] = values[count + i];
        missing -= position < self->parameters;
    }
    if (missing) Py_RETURN_NOTIMPLEMENTED;
    PyObject *out = ordered[self->parameters];
    return call_if_fitting(self, ordered, out == Py_None ? NULL : out);
}

static PyObject *kernel_call(PyObject *object, PyObject *const *values, size_t flags, PyObject *keywords)
{
    PyObject *answer = kernel_attempt(object, values, PyVectorcall_NARGS(flags), keywords);
    if (answer != Py_NotImplemented) return answer;
    Py_DECREF(answer);
    PyObject *adapter = PyMethod_New(((Kernel *)object)->adapter, object);
    answer = adapter ? PyObject_Vectorcall(adapter, values, flags, keywords) : NULL;
    Py_XDECREF(adapter);
    return answer;
}

static void free_packed(PyObject *capsule)
{
    free(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
    Py_DECREF((PyObject *)PyCapsule_GetContext(capsule));
}

static PyObject *kernel_pack_at(PyObject *object, PyObject *values)
{
    const Kernel *self = (Kernel *)object;
    Py_ssize_t position = 0;
    PyObject *array = NULL;
    if (!PyArg_ParseTuple(values, "nO", &position, &array)) return NULL;
    const kiln_argument *argument =
        position >= 0 && position < self->parameters ? &self->kernel->arguments[position] : NULL;
    const void *plain = argument && argument->packed ? fitting_cells(argument, array) : NULL;
    if (!plain)
        return PyErr_Format(PyExc_TypeError, "that array does not fit a Packed parameter at %zd", position);
    void *packed = packed_copy(self->kernel, argument, plain);
    PyObject *capsule = packed ? PyCapsule_New(packed, argument->name, free_packed) : NULL;
    if (!capsule) {
        free(packed);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef(self->module));
    return capsule;
}

static PyObject *integer_tuple(const int64_t *values, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (item) PyTuple_SET_ITEM(tuple, i, item);
        if (!item) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *kernel_describe(PyObject *object, PyObject *unused)
{
    (void)unused;
    const kiln_kernel *kernel = ((Kernel *)object)->kernel;
    PyObject *arguments = PyList_New(0);
    for (size_t i = 0; arguments && i < kernel->argument_count; i++) {
        const kiln_argument *argument = &kernel->arguments[i];
        PyObject *row = Py_BuildValue("(siNNNN)", argument->name, (int)argument->role,
                                      PyArray_DescrFromType(numpy_types[argument->type]),
                                      integer_tuple(argument->extents, argument->rank),
                                      integer_tuple(argument->strides, argument->rank),
                                      PyBool_FromLong(argument->packed));
        if (!row || PyList_Append(arguments, row) != 0) Py_CLEAR(arguments);
        Py_XDECREF(row);
    }
    return Py_BuildValue("(szN)", kernel->name, kernel->doc, arguments);
}

static void kernel_free(PyObject *object)
{
    Kernel *self = (Kernel *)object;
    free(self->scratch);
    Py_XDECREF(self->module);
    Py_XDECREF(self->adapter);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *kernel_new(PyTypeObject *type, PyObject *values, PyObject *keywords)
{
    (void)keywords;
    PyObject *module = NULL, *adapter = NULL;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(values, "OnO", &module, &index, &adapter)) return NULL;
    const kiln_kernel *kernel = kiln_kernel_at(PyCapsule_GetPointer(module, MODULE_CAPSULE), (size_t)index);
    if (!kernel) return PyErr_Format(PyExc_IndexError, "there is no kernel %zd", index);
    if (kernel->argument_count > MAX_ARGUMENTS)
        return PyErr_Format(PyExc_ValueError, "%s has more than %d arguments", kernel->name, MAX_ARGUMENTS);
    Kernel *self = (Kernel *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    *self =
        (Kernel){self->base, kernel_call, Py_NewRef(module), Py_NewRef(adapter), kernel, .fixed_work = true};
    for (size_t i = 0; i < kernel->argument_count; i++) {
        const kiln_argument *argument = &kernel->arguments[i];
        self->results += argument->role == KILN_RESULT;
        self->parameters += argument->role != KILN_RESULT;
        self->fixed_work &= argument->role == KILN_RESULT || argument->type >= KILN_F32;
    }
    return (PyObject *)self;
}

static void release_module(PyObject *capsule)
{
    kiln_release(PyCapsule_GetPointer(capsule, MODULE_CAPSULE));
}

/* Gives the module and its number of kernels, or the error's text. */
static PyObject *compile(PyObject *module, PyObject *values)
{
    (void)module;
    const char *plan = NULL;
    PyObject *definitions = NULL;
    kiln_options options = {0};
    int engine = 0;
    if (!PyArg_ParseTuple(values, "yO!izz", &plan, &PyTuple_Type, &definitions, &engine, &options.load_folder,
                          &options.plan_name))
        return NULL;
    options.engine = (kiln_engine)engine;
    options.definition_count = (size_t)PyTuple_GET_SIZE(definitions);
    const char **texts = PyMem_Calloc(options.definition_count + 1, sizeof *texts);
    if (!texts) return PyErr_NoMemory();
    options.definitions = texts;
    bool readable = true;
    for (size_t i = 0; readable && i < options.definition_count; i++)
        readable = PyArg_Parse(PyTuple_GET_ITEM(definitions, i), "s", &texts[i]);
    char *error = NULL;
    PyThreadState *state = PyEval_SaveThread();
    kiln_module *compiled = readable ? kiln_compile(plan, &options, &error) : NULL;
    PyEval_RestoreThread(state);
    PyMem_Free(texts);
    if (!readable) return NULL;
    if (!compiled) {
        PyObject *message =
            error ? PyUnicode_DecodeUTF8(error, (Py_ssize_t)strlen(error), "replace") : PyErr_NoMemory();
        free(error);
        return message;
    }
    Py_ssize_t count = (Py_ssize_t)kiln_kernel_count(compiled);
    PyObject *capsule = PyCapsule_New(compiled, MODULE_CAPSULE, release_module);
    if (!capsule) kiln_release(compiled);
    return Py_BuildValue("(Nn)", capsule, count);
}

static PyObject *has_engine(PyObject *module, PyObject *engine)
{
    (void)module;
    long number = PyLong_AsLong(engine);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(kiln_has_engine((kiln_engine)number));
}

/* Python's API wants these four to be static and writable. */
static PyMethodDef kernel_methods[] = {
    {"_attempt", (PyCFunction)(void (*)(void))kernel_attempt, METH_FASTCALL | METH_KEYWORDS},
    {"_pack_at", kernel_pack_at, METH_VARARGS},
    {"_describe", kernel_describe, METH_NOARGS},
    {0},
};

static PyTypeObject kernel_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL)},
    .tp_name = "kiln._native.Kernel",
    .tp_basicsize = sizeof(Kernel),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Kernel, call),
    .tp_call = PyVectorcall_Call,
    .tp_new = kernel_new,
    .tp_dealloc = kernel_free,
    .tp_methods = kernel_methods,
};

static PyMethodDef functions[] = {
    {"compile", compile, METH_VARARGS}, {"has_engine", has_engine, METH_O}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "kiln._native", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void)
{
    if (PyArray_ImportNumPyAPI() < 0) return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddType(module, &kernel_type) < 0 ||
                   PyModule_AddStringConstant(module, "version", kiln_version()) < 0))
        Py_CLEAR(module);
    return module;
}
