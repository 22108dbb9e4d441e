/* Words to columns and back, for NumPy arrays that need no conversion. This is the binding's,
 * because the core knows no Python. It is C because checking seven arrays in Python takes as long
 * as unpacking 30,000 words. */
#include "api/words.h"

/* What `__array_struct__` holds, by NumPy's array interface. */
typedef struct {
    int two, rank;
    char kind;
    int width, flags;
    intptr_t *shape, *strides;
    void *data;
} tc_array_struct;

enum { TC_C_ORDER = 0x1, TC_ALIGNED = 0x100, TC_NATIVE_ORDER = 0x200, TC_WRITABLE = 0x400 };

/* The capsule keeps the struct alive. NULL, with no exception, for what is no such array. */
static PyObject *tc_exact_capsule(PyObject *array, PyObject *type, PyObject *attribute,
                                  size_t width, bool writable) {
    if ((PyObject *)Py_TYPE(array) != type) return NULL;
    PyObject *capsule = PyObject_GetAttr(array, attribute);
    const tc_array_struct *about = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    int flags = TC_C_ORDER | TC_ALIGNED | TC_NATIVE_ORDER | (writable ? TC_WRITABLE : 0);
    if (about && about->kind == 'u' && (size_t)about->width == width &&
        (about->flags & flags) == flags)
        return capsule;
    Py_XDECREF(capsule);
    PyErr_Clear();
    return NULL;
}

/* Gives the data of the columns and then of the words, and their common size; or -1. */
static intptr_t tc_exact_data(const tc_word_layout *layout, PyObject *given, bool to_words,
                              void **data) {
    PyObject *type = PyTuple_GetItem(given, 0), *attribute = PyTuple_GetItem(given, 1);
    PyObject *first = NULL;
    intptr_t size = PyTuple_Size(given) == 3 + TC_FIELDS ? 1 : -1;
    for (int f = 0; f <= TC_FIELDS && size >= 0; f++) {
        size_t width = f < TC_LOW_FIELDS ? layout->low[f].width : f < TC_FIELDS ? 4 : 8;
        bool is_output = to_words == (f == TC_FIELDS);
        PyObject *array = PyTuple_GetItem(given, 2 + f);
        PyObject *capsule = tc_exact_capsule(array, type, attribute, width, is_output);
        if (!capsule) {
            size = -1;
            break;
        }
        const tc_array_struct *about = PyCapsule_GetPointer(capsule, NULL);
        const tc_array_struct *model = first ? PyCapsule_GetPointer(first, NULL) : about;
        data[f] = about->data;
        if (about->rank != model->rank) size = -1;
        for (int axis = 0; axis < about->rank && size >= 0; axis++)
            size = about->shape[axis] != model->shape[axis] ? -1
                   : first                                  ? size
                                                            : size * about->shape[axis];
        if (first)
            Py_DECREF(capsule);
        else
            first = capsule;
    }
    Py_XDECREF(first);
    return size;
}

/* `tuple` is the id of (ndarray, "__array_struct__", six columns, words). False if the arrays do
 * not fit, have more than `most` words, or give any error. */
static bool tc_convert_exact(const tc_word_layout *layout, uintptr_t tuple, bool to_words,
                             size_t most) {
    void *data[TC_FIELDS + 1];
    PyGILState_STATE state = PyGILState_Ensure(); /* cffi has released it */
    intptr_t size = tc_exact_data(layout, (PyObject *)tuple, to_words, data);
    PyGILState_Release(state);
    if (size < 0 || (size_t)size > most) return false;
    const tc_share all = {0, 1};
    return TC_OK == (to_words ? tc_pack_words(layout, data, 0, size, data[TC_FIELDS], all, NULL)
                              : tc_unpack_words(layout, data[TC_FIELDS], size, data, all));
}
