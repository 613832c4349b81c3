// An extension module with the fault of protobuf 3.2 to 3.6: its objects are listed in a static
// map.
#include <Python.h>

#include <tr1/unordered_map>

static std::tr1::unordered_map<const void *, PyObject *> pool_map;

static PyObject *pool_new(PyTypeObject *type, PyObject *, PyObject *)
{
	PyObject *self = type->tp_alloc(type, 0);

	pool_map[self] = self;
	return self;
}

static void pool_dealloc(PyObject *self)
{
	pool_map.erase(self);
	Py_TYPE(self)->tp_free(self);
}

PyMODINIT_FUNC PyInit_pools()
{
	static PyType_Slot slots[] = {
		{ Py_tp_new, reinterpret_cast<void *>(pool_new) },
		{ Py_tp_dealloc, reinterpret_cast<void *>(pool_dealloc) },
		{},
	};
	static PyType_Spec pool = { "pools.Pool", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots };
	static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "pools", nullptr, -1 };
	PyObject *module = PyModule_Create(&definition);

	PyModule_AddObject(module, "Pool", PyType_FromSpec(&pool));
	return module;
}
