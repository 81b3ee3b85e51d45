#include "ops/random.h"

#include <cstring>

#include "bindings/module.h"
#include "bindings/op.h"
#include "core/generator_forks.h"
#include "ops/creation.h"

namespace emery {
namespace {

using Self = const Tensor&;
using Type = std::optional<DType>;

Generator& seed_generator(Generator& generator, py::handle seed) {
  const uint64_t value = PyLong_AsUnsignedLongLongMask(py::int_(seed.cast<py::object>()).ptr());
  in_this_thread(generator) = Generator(value);
  return generator;
}

Tensor get_state(Generator* generator) {
  Tensor state = empty({sizeof(RandomStream)}, DType::UInt8);
  std::memcpy(state.data(), &generator->state, sizeof(RandomStream));
  return state;
}

void set_state(Generator* generator, Self state) {
  EMERY_CHECK(state.dtype() == DType::UInt8 && state.shape() == Dims{sizeof(RandomStream)},
              "set_state: needs what an Emery generator's get_state() returned, but got ",
              state.dtype(), " of shape ", state.shape());
  std::memcpy(&generator->state, packed(state).data(), sizeof(RandomStream));
}

void bind_generator(py::module_& module) {
  py::class_<Generator> type(module, "Generator",
                             "A stream of random numbers that a seed reproduces.");
  type.def(py::init([](py::handle device) {
             python_type("require_cpu")(device);
             return Generator();
           }),
           py::arg("device") = "cpu")
      .def("manual_seed", seed_generator, py::arg("seed"), py::return_value_policy::reference)
      .def("initial_seed", [](Generator& self) { return in_this_thread(self).state.seed; })
      .def(py::pickle(
          [](Generator& self) {
            const auto [seed, block] = in_this_thread(self).state;
            return std::pair(seed, block);
          },
          [](std::pair<uint64_t, uint64_t> state) {
            Generator generator(state.first);
            generator.state.block = state.second;
            return generator;
          }));
  type.attr("get_state") = make_op(
      "get_state(self)\n"
      "The stream's seed and position, as a tensor of bytes.",
      0, implement(get_state));
  type.attr("set_state") = make_op(
      "set_state(self, new_state)\n"
      "Returns to what `get_state` saved.",
      0, implement(set_state));
  module.attr("default_generator") =
      py::cast(&shared_generator(), py::return_value_policy::reference);
  def("fork_default_generator()", kInternal, fork_default_generator);
  def("drop_generator_fork()", kInternal, drop_generator_fork);
}

template <auto fill>
void def_standard(const std::string& name, const char* description) {
  def(name + "(*size, generator=None, dtype=None)\n" + description, kFunction | kFactory,
      [](const Dims& size, Generator* generator, Type dtype) {
        return fill(empty(size, dtype.value_or(default_dtype())), 0, 1, generator);
      });
  def(name + "_like(input, *, generator=None, dtype=None)\n`" + name +
          "` with the input's shape and dtype.",
      kFunction | kFactory, [](Self input, Generator* generator, Type dtype) {
        return fill(empty_like(input, dtype), 0, 1, generator);
      });
}

// randint(high, size) and randint(low, high, size), with any of them named.
Tensor randint(std::optional<int64_t> low, py::handle high, py::handle size, Generator* generator,
               Type dtype) {
  if (size.is_none()) std::swap(size, high);
  Dims shape;
  std::optional<int64_t> end;
  EMERY_CHECK_AS(
      Type,
      PySequence_Check(size.ptr()) && load(size.ptr(), shape) && load(high.ptr(), end) &&
          (low || end),
      "randint: the arguments are (high, size) or (low, high, size), where size is a sequence");
  return integers_(empty(shape, dtype.value_or(DType::Int64)), end ? low.value_or(0) : 0,
                   end ? *end : *low, generator);
}

const Bindings random_bindings([](py::module_& module) {
  bind_generator(module);
  def_standard<uniform_>("rand", "Uniform random numbers in [0, 1).");
  def_standard<normal_>("randn", "Standard normal random numbers.");
  def("randint(low=None, high=None, size=None, *, generator=None, dtype=None)\n"
      "Uniform random integers in [low, high). `randint(high, size)` starts from 0.",
      kFunction | kFactory, randint);
  def("randperm(n, *, generator=None, dtype=None)\n"
      "The integers below `n` in a random order.",
      kFunction | kFactory, [](int64_t count, Generator* generator, Type dtype) {
        return cast(randperm(count, generator), dtype.value_or(DType::Int64));
      });
  def("uniform_(self, a=0.0, b=1.0, *, generator=None)\n"
      "Fills the tensor with uniform random numbers in [a, b).",
      kMethod, uniform_);
  def("normal_(self, mean=0.0, std=1.0, *, generator=None)\n"
      "Fills the tensor with normal random numbers.",
      kMethod, normal_);
  def("random_(self, low, high=None, *, generator=None)\n"
      "Fills the tensor with uniform random integers in [low, high), or below a single bound.",
      kMethod, [](Self self, int64_t low, std::optional<int64_t> high, Generator* generator) {
        return integers_(self, high ? low : 0, high.value_or(low), generator);
      });
  def("draw_categories(weights, count, generator=None)", kInternal, draw_categories);
  def("dropout(input, p)", kInternal, dropout);
});

}  // namespace
}  // namespace emery
