#include "bindings/op.h"

#include <structmember.h>

#include "autograd/history.h"
#include "bindings/module.h"
#include "bindings/signature.h"
#include "core/turns.h"
#include "ops/creation.h"

namespace emery {
namespace {

struct Definition {
  Signature signature;
  unsigned placement;
  std::function<py::object(const Arguments&)> call;
};

// Ops live as long as the process, so their definitions are never freed.
struct Op {
  PyObject_HEAD;
  vectorcallfunc vectorcall;
  const Definition* definition;
};

PyTypeObject* op_type;
py::handle core_module;

const Definition& definition_of(PyObject* self) { return *reinterpret_cast<Op*>(self)->definition; }

struct WrongArgument : Error {
  using Error::Error;
};

// pin_memory and layout have nothing to act on.
constexpr std::pair<const char*, const char*> kFactoryOptions[] = {{"device=None", "device | str"},
                                                                   {"requires_grad=False", "bool"},
                                                                   {"pin_memory=False", "bool"},
                                                                   {"layout=None", "Any"},
                                                                   {"memory_format=None", "Any"}};

py::object call_factory(const Definition& definition, const Arguments& arguments) {
  const int first =
      static_cast<int>(definition.signature.parameters.size() - std::size(kFactoryOptions));
  if (arguments.values[first] != Py_None)
    python_type("require_cpu")(py::handle(arguments.values[first]));
  py::object result = definition.call(arguments);
  const py::handle format = arguments.values[first + 4];
  if (!format.is_none() && python_type("asks_for_contiguous")(format).cast<bool>())
    result = to_python(contiguous(as_tensor(result.ptr())));
  if (arguments.get<bool>(first + 1)) set_requires_grad(as_tensor(result.ptr()), true);
  return result;
}

py::object store_in(const char* op, PyObject* out, const Tensor& result) {
  const Tensor target = as_tensor(out);
  EMERY_CHECK_AS(Type, target, op, ": out must be a Tensor, but is ", Py_TYPE(out)->tp_name);
  EMERY_CHECK(can_store(result.dtype(), target.dtype()), op, ": the result type ", result.dtype(),
              " can't be cast to out's type ", target.dtype());
  if (target.shape() != result.shape()) set_data(target, empty(result.shape(), target.dtype()));
  return to_python(copy_(target, result));
}

PyObject* call_op(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  const Definition& definition = definition_of(self);
  try {
    const TensorCall call;
    Arguments arguments;
    py::object packed;
    PyObject* out = Py_None;
    definition.signature.match(args, PyVectorcall_NARGS(count), keywords, arguments, packed, out);
    py::object result = definition.placement & kFactory ? call_factory(definition, arguments)
                                                        : definition.call(arguments);
    if (out != Py_None) result = store_in(arguments.op, out, as_tensor(result.ptr()));
    return result.release().ptr();
  } catch (const WrongArgument& error) {
    if (definition.placement & kOperator) Py_RETURN_NOTIMPLEMENTED;
    raise_in_python(error);
  } catch (const Error& error) {
    raise_in_python(error);
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject*) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

template <std::string (*describe)(const Signature&)>
PyObject* text_of(PyObject* self, void* = nullptr) {
  return PyUnicode_FromString(describe(definition_of(self).signature).c_str());
}

std::string name_of(const Signature& signature) { return signature.name; }
std::string plain_signature(const Signature& signature) { return signature.text(false); }
std::string docstring(const Signature& signature) {
  return signature.name + signature.text(true) + "\n" + signature.description;
}
std::string representation(const Signature& signature) {
  return "<emery op " + signature.name + ">";
}

}  // namespace

void Arguments::reject(int index) const {
  const Parameter& parameter = parameters[index];
  throw WrongArgument(ErrorKind::Type, std::string(op) + ": " + parameter.name + " must be " +
                                           parameter.annotation + ", but is " +
                                           Py_TYPE(values[index])->tp_name);
}

void create_op_type(py::module_& module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Op, vectorcall), READONLY}, {}};
  static PyGetSetDef accessors[] = {{"__name__", text_of<name_of>},
                                    {"__qualname__", text_of<name_of>},
                                    {"__text_signature__", text_of<plain_signature>},
                                    {"__doc__", text_of<docstring>},
                                    {}};
  // A name alone tells pickle and deepcopy to refer to the module's attribute.
  static PyMethodDef methods[] = {
      {"__reduce__", [](PyObject* self, PyObject*) { return text_of<name_of>(self); }, METH_NOARGS},
      {}};
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_descr_get, reinterpret_cast<void*>(bind_to_instance)},
                         {Py_tp_repr, reinterpret_cast<void*>(+[](PyObject* self) {
                            return text_of<representation>(self);
                          })},
                         {Py_tp_members, members},
                         {Py_tp_getset, accessors},
                         {Py_tp_methods, methods},
                         {}};
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                              Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE |
                              Py_TPFLAGS_DISALLOW_INSTANTIATION;
  PyType_Spec spec{"emery._core.Op", sizeof(Op), 0, kFlags, slots};
  op_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  if (!op_type) throw py::error_already_set();
  core_module = module;
  module.attr("__all__") = py::list();
}

py::object make_op(std::string_view text, unsigned placement, Implementation implementation) {
  Signature signature(text, implementation.annotations, implementation.result);
  for (const auto& [option, annotation] : kFactoryOptions) {
    if (placement & kFactory) signature.add(option, annotation);
  }
  Op* op = PyObject_New(Op, op_type);
  if (!op) throw py::error_already_set();
  op->vectorcall = call_op;
  op->definition = new Definition{std::move(signature), placement, std::move(implementation.call)};
  return py::reinterpret_steal<py::object>(reinterpret_cast<PyObject*>(op));
}

void define(std::string_view signature, unsigned placement, Implementation implementation) {
  const py::object op = make_op(signature, placement, std::move(implementation));
  const py::str name(definition_of(op.ptr()).signature.name);
  if (placement & kInternal) py::setattr(core_module, name, op);
  if ((placement & kFunction) == kFunction) core_module.attr("__all__").attr("append")(name);
  if (placement & kMethod) py::setattr(reinterpret_cast<PyObject*>(tensor_type), name, op);
}

void define_property(PyTypeObject* type, const char* signature, Implementation getter,
                     std::optional<Implementation> setter) {
  const py::object get = make_op(signature, 0, std::move(getter));
  const std::string& name = definition_of(get.ptr()).signature.name;
  const py::object set =
      setter ? make_op(name + "(self, value)", 0, std::move(*setter)) : py::none();
  const py::handle property(reinterpret_cast<PyObject*>(&PyProperty_Type));
  py::setattr(reinterpret_cast<PyObject*>(type), name.c_str(), property(get, set));
}

}  // namespace emery
