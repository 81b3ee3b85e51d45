#include "ops/recurrent.h"

#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {
namespace {

using Self = const Tensor&;

struct Mode {
  std::string_view name;  // As in PyTorch.
  Cell cell;
  const char *layer, *step;
};

const Mode& find_mode(std::string_view name) {
  static constexpr Mode kModes[] = {{"LSTM", Cell::lstm, "LSTM", "LSTMCell"},
                                    {"GRU", Cell::gru, "GRU", "GRUCell"},
                                    {"RNN_TANH", Cell::tanh, "RNN", "RNNCell"},
                                    {"RNN_RELU", Cell::relu, "RNN", "RNNCell"}};
  for (const Mode& mode : kModes) {
    if (mode.name == name) return mode;
  }
  EMERY_FAIL(Runtime, "RNN: the mode must be LSTM, GRU, RNN_TANH or RNN_RELU, but is ", name);
}

// The states as users see them: a pair from an LSTM, and otherwise one tensor.
py::object states_of(const RecurrentResult& result) {
  return result.memory ? to_python(std::pair{result.hidden, result.memory})
                       : to_python(result.hidden);
}

const Bindings recurrent_bindings([](py::module_&) {
  def("recurrent_layers(mode, input, weights, bidirectional, dropout, batch_sizes=None, "
      "hidden=None, memory=None) -> tuple[Tensor, Any]",
      kInternal,
      [](std::string_view name, Self input, const OptionalTensors& weights, bool bidirectional,
         double dropout, Self batch_sizes, Self hidden, Self memory) -> py::object {
        const Mode& mode = find_mode(name);
        const RecurrentResult result =
            recurrent_layers({mode.layer, mode.cell, input, hidden, memory, weights}, batch_sizes,
                             bidirectional, dropout);
        return py::make_tuple(to_python(result.output), states_of(result));
      });
  def("recurrent_cell(mode, input, weights, hidden=None, memory=None)", kInternal,
      [](std::string_view name, Self input, const OptionalTensors& weights, Self hidden,
         Self memory) {
        const Mode& mode = find_mode(name);
        return states_of(recurrent_cell({mode.step, mode.cell, input, hidden, memory, weights}));
      });
});

}  // namespace
}  // namespace emery
