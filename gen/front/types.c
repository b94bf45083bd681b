/* Types as values: the element types, which are also NumPy's dtypes, and the annotations made from them. */
#include "gen/front/array.h"
#include "gen/front/library.h"

#include <string.h>

static const Argument plain_types[TYPE_COUNT] = {{.type = TYPE_BOOL}, {.type = TYPE_U8},  {.type = TYPE_I32},
                                                 {.type = TYPE_I64},  {.type = TYPE_F32}, {.type = TYPE_F64}};

Value type_value(Type type)
{
    return (Value){VALUE_TYPE, .type = &plain_types[type]};
}

Value type_named(const char *name)
{
    static const char *const numpy_names[TYPE_COUNT] = {"bool_", "uint8",   "int32",
                                                        "int64", "float32", "float64"};
    static const char *const qualifiers[] = {"ColMajor", "Strided", "Mut", "Packed"};
    for (int type = 0; type < TYPE_COUNT; type++)
        if (strcmp(name, type_name((Type)type)) == 0 || strcmp(name, numpy_names[type]) == 0)
            return type_value((Type)type);
    for (int i = 0; i < COUNT_OF(qualifiers); i++)
        if (strcmp(name, qualifiers[i]) == 0) return (Value){VALUE_QUALIFIER, .string = qualifiers[i]};
    return (Value){VALUE_UNSET};
}

Type to_type(Evaluator *ev, Value value)
{
    const char *name = value.kind == VALUE_STRING ? value.string : "";
    if (value.kind == VALUE_FUNCTION && value.function->in_library) name = value.function->name;
    if (strcmp(name, "float") == 0) return TYPE_F64;
    if (strcmp(name, "int") == 0) return TYPE_I64;
    Value type = *name ? type_named(name) : value;
    if (type.kind != VALUE_TYPE || type.type->shape.rank)
        refuse(ev, "expected one of the types f32, f64, i32, i64, u8 and bool, not %s",
               *name ? name : describe(ev, value));
    return type.type->type;
}

Value cast_to(Evaluator *ev, Value type, Value value)
{
    Type target = to_type(ev, type);
    if (target == TYPE_BOOL) return BOOL_VALUE(to_bool(ev, value));
    if (value.kind == VALUE_ARRAY && value.array->shape.rank && array_type(value.array) == target)
        return value;
    return new_result(ev, to_node(ev, value, target), &value, 1);
}

static void set_layout(Evaluator *ev, Argument *type, Layout layout)
{
    if (type->layout != LAYOUT_ROW_MAJOR) refuse(ev, "this type has a layout already");
    type->layout = layout;
}

static void set_column_major(Evaluator *ev, Argument *type)
{
    set_layout(ev, type, LAYOUT_COLUMN_MAJOR);
    type->strides = column_major_strides(type->shape, NEW_ARRAY(ev->job, int64_t, type->shape.rank));
}

static void set_strides(Evaluator *ev, Argument *type, Value given)
{
    set_layout(ev, type, LAYOUT_STRIDED);
    Shape strides = to_shape(ev, given), shape = type->shape;
    const char *both = formatted(ev->job, "the strides %s of %s", describe_shape(ev, strides),
                                 array_spelling(ev->job, type->type, shape));
    if (strides.rank != shape.rank) refuse(ev, "%s are not one for each axis", both);
    int64_t room = MAX_ARRAY_BYTES / type_size(type->type) - 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t stride = strides.extents[axis], steps = MAX(shape.extents[axis] - 1, 0);
        if (stride < 0) refuse(ev, "%s cannot be negative", both);
        if (stride > room / MAX(steps, 1)) refuse(ev, "%s span more than the limit of 2^46 bytes", both);
        room -= stride * steps;
    }
    type->strides = strides.extents;
}

static Value qualify(Evaluator *ev, const char *qualifier, Value index)
{
    bool strided = strcmp(qualifier, "Strided") == 0;
    if (strided && (index.kind != VALUE_TUPLE || index.sequence->items.count != 2))
        refuse(ev, "Strided takes a type and its strides, as in Strided[f32[2, 3], (4, 1)]");
    Value inner = strided ? index.sequence->items.at[0] : index;
    if (inner.kind != VALUE_TYPE) refuse(ev, "%s takes a type, not %s", qualifier, describe(ev, inner));
    Argument *type = duplicate(ev->job, inner.type, 1, sizeof *type);
    if (strided) set_strides(ev, type, index.sequence->items.at[1]);
    if (strcmp(qualifier, "ColMajor") == 0) set_column_major(ev, type);
    if (strcmp(qualifier, "Mut") == 0) type->role = ROLE_MUTABLE;
    if (strcmp(qualifier, "Packed") == 0) type->packed = true;
    if (type->packed && type->role == ROLE_MUTABLE)
        refuse(ev, "a Packed array is an input, so it cannot be Mut");
    return (Value){VALUE_TYPE, .type = type};
}

Value subscript_type(Evaluator *ev, Value object, Value index)
{
    if (object.kind == VALUE_QUALIFIER) return qualify(ev, object.string, index);
    if (object.kind == VALUE_FUNCTION && object.function->in_library) {
        if (strcmp(object.function->name, "tuple") == 0)
            return index.kind == VALUE_TUPLE ? index : tuple_of(ev, &index, 1);
        if (strcmp(object.function->name, "list") == 0) return object;
    }
    if (object.kind != VALUE_TYPE || object.type != &plain_types[object.type->type])
        refuse(ev, "%s cannot be indexed", describe(ev, object));
    Argument type = {.type = object.type->type, .shape = to_shape(ev, index)};
    check_shape(ev, type.type, type.shape);
    type.strides = row_major_strides(type.shape, NEW_ARRAY(ev->job, int64_t, type.shape.rank));
    return (Value){VALUE_TYPE, .type = CLONE(ev->job, &type, 1)};
}
