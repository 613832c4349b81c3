# CPython's start and end, embedded or not. Objects are left out: there are far too many.
pack: cpython
description: the finalization of Python, and calls into it that come too late
files: ["libpython3*.so*", "python3", "python3.[0-9]", "python3.[0-9][0-9]"]

objects:
  # A process has one runtime, and no call names it, so its handle is a constant.
  interpreter: {opaque: true, finalizer: true}

# Where python3 is linked against libpython it holds none of these itself.
probes:
  - {symbol: Py_InitializeFromConfig, optional: true, event: create, object: interpreter, pointer: "1"}
  - {symbol: Py_InitializeEx, optional: true, event: create, object: interpreter, pointer: "1"}
  - symbol: [PyGILState_Ensure, PyRun_SimpleStringFlags]
    optional: true
    event: use
    object: interpreter
    pointer: "1"
  # Since 3.13 neither of these calls the other.
  - {symbol: [Py_Finalize, Py_FinalizeEx], optional: true, event: phase, label: finalize}
  - {symbol: Py_Finalize, optional: true, event: destroy, object: interpreter, pointer: "1"}
  - {symbol: Py_FinalizeEx, event: destroy, object: interpreter, pointer: "1"}
