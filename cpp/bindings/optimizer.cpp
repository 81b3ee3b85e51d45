// An optimizer's state stays in its Python dicts, which every step reads afresh. That costs a few
// lookups for each parameter, and leaves no cache to go stale when a program edits them.

#include "ops/optimizer.h"

#include "bindings/module.h"
#include "bindings/op.h"
#include "ops/creation.h"

namespace emery {
namespace {

// Interned, so that a lookup compares pointers. Never freed.
struct Key {
  Key(const char* name) : name(name), object(PyUnicode_InternFromString(name)) {}
  const char* name;
  PyObject* object;
};

struct StateLayout {
  const Key* step;  // Null if the rule does not count its steps.
  std::array<const Key*, kMostBuffers> buffers;
  double initial_value = 0;

  const Key* first() const { return step ? step : buffers[0]; }
};

Tensor store(py::handle entries, const Key& key, Tensor tensor) {
  entries[key.object] = to_python(tensor);
  return tensor;
}

Tensor new_step_count(double count) {
  return full({}, count, default_dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
}

Tensor fetch(const char* op, py::handle entries, const Key& key) {
  PyObject* value = PyDict_GetItem(entries.ptr(), key.object);
  if (!value) {
    PyErr_Format(PyExc_KeyError, "%s: a parameter's state lacks %s", op, key.name);
    throw py::error_already_set();
  }
  TensorImpl* tensor = as_tensor(value);
  EMERY_CHECK_AS(Type, tensor, op, ": the state's ", key.name, " must be a Tensor, but is ",
                 Py_TYPE(value)->tp_name);
  return tensor;
}

// Reads a parameter's entries, making them first if it has none.
void attach_state(const char* op, Trainee& trainee, py::handle state, const StateLayout& layout) {
  const py::object entries = state[to_python(trainee.parameter)];
  EMERY_CHECK_AS(Type, PyDict_Check(entries.ptr()), op,
                 ": a parameter's state must be a dict, but is ", Py_TYPE(entries.ptr())->tp_name);
  PyObject* first = PyDict_GetItem(entries.ptr(), layout.first()->object);
  trainee.is_new = !first || first == Py_None;
  if (layout.step) {
    // Older checkpoints count in plain numbers.
    double count = 0;
    const bool converts = trainee.is_new || (!as_tensor(first) && load(first, count));
    trainee.step = converts ? store(entries, *layout.step, new_step_count(count))
                            : fetch(op, entries, *layout.step);
  }
  for (int i = 0; i < kMostBuffers; ++i) {
    const Key* key = layout.buffers[i];
    if (!key) continue;
    const Tensor& like = trainee.parameter;
    trainee.buffers[i] =
        trainee.is_new
            ? store(entries, *key, full(like.shape(), layout.initial_value, like.dtype()))
            : fetch(op, entries, *key);
  }
}

template <class Rule>
void step(const char* op, Tensors parameters, py::handle state, const Rule& rule,
          const StateLayout& layout) {
  PoolVector<Trainee> trainees;
  trainees.reserve(parameters.size());
  for (const Tensor& parameter : parameters) {
    if (!parameter->grad) continue;
    trainees.push_back({parameter, parameter->grad});
    if (layout.first()) attach_state(op, trainees.back(), state, layout);
  }
  BufferNames names{};
  for (int i = 0; i < kMostBuffers; ++i) {
    if (layout.buffers[i]) names[i] = layout.buffers[i]->name;
  }
  optimizer_step(op, trainees, names, [&](const Segment* segments, int64_t count) {
    kernels<UpdateKernel<Rule>>().apply(rule, segments, count);
  });
}

const Bindings optimizer_bindings([](py::module_&) {
  static const Key count = "step", velocity = "momentum_buffer", exp_avg = "exp_avg",
                   exp_avg_sq = "exp_avg_sq", max_exp_avg_sq = "max_exp_avg_sq",
                   square_avg = "square_avg", grad_avg = "grad_avg", sum = "sum",
                   acc_delta = "acc_delta";
  const auto signature = [](const std::string& name, const char* settings) {
    return name + "_step(params, state, lr, weight_decay, maximize, " + settings + ")";
  };

  def(signature("sgd", "momentum, dampening, nesterov"), kInternal,
      [](Tensors params, py::handle state, double lr, double decay, bool maximize, double momentum,
         double dampening, bool nesterov) {
        step("SGD", params, state, Sgd{{lr, decay, maximize}, momentum, dampening, nesterov},
             {nullptr, {momentum != 0 ? &velocity : nullptr}});
      });
  def(signature("adam", "beta1, beta2, eps, amsgrad, decoupled_weight_decay"), kInternal,
      [](Tensors params, py::handle state, double lr, double decay, bool maximize, double beta1,
         double beta2, double eps, bool amsgrad, bool decoupled) {
        step("Adam", params, state, Adam{{lr, decay, maximize}, beta1, beta2, eps, decoupled},
             {&count, {&exp_avg, &exp_avg_sq, amsgrad ? &max_exp_avg_sq : nullptr}});
      });
  def(signature("rmsprop", "alpha, eps, momentum, centered"), kInternal,
      [](Tensors params, py::handle state, double lr, double decay, bool maximize, double alpha,
         double eps, double momentum, bool centered) {
        step("RMSprop", params, state, RmsProp{{lr, decay, maximize}, alpha, eps, momentum},
             {&count,
              {&square_avg, momentum > 0 ? &velocity : nullptr, centered ? &grad_avg : nullptr}});
      });
  def(signature("adagrad", "lr_decay, eps, initial_accumulator_value"), kInternal,
      [](Tensors params, py::handle state, double lr, double decay, bool maximize, double lr_decay,
         double eps, double initial_value) {
        step("Adagrad", params, state, Adagrad{{lr, decay, maximize}, lr_decay, eps},
             {&count, {&sum}, initial_value});
      });
  def(signature("adadelta", "rho, eps"), kInternal,
      [](Tensors params, py::handle state, double lr, double decay, bool maximize, double rho,
         double eps) {
        step("Adadelta", params, state, Adadelta{{lr, decay, maximize}, rho, eps},
             {&count, {&square_avg, &acc_delta}});
      });

  def("zero_grads(params, set_to_none)", kInternal, zero_grads);
  def("grad_norm(params)", kInternal, grad_norm);
  def("scale_grads(params, factor)", kInternal, scale_grads);
  def("clamp_grads(params, limit)", kInternal, clamp_grads);
});

}  // namespace
}  // namespace emery
