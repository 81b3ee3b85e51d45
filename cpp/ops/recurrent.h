#pragma once

#include "core/tensor.h"
#include "kernels/recurrent.h"

namespace emery {

// `weights` holds, for each layer and direction, the input's weight, the hidden state's, and their
// biases, which may be undefined. Undefined initial states count as zeros. Only an LSTM has memory.
struct RecurrentArguments {
  const char* op;
  Cell cell;
  Tensor input, hidden, memory;
  Tensors weights;
};

struct RecurrentResult {
  Tensor output, hidden, memory;
};

// A stack of layers. The input is (steps, batch, features) or (steps, features); or, given
// `batch_sizes`, the rows of packed sequences. States are (layers * directions, batch, hidden),
// without the batch if the input has none. Dropout comes between the layers.
RecurrentResult recurrent_layers(const RecurrentArguments& arguments, const Tensor& batch_sizes,
                                 bool bidirectional, double dropout_probability);

// One step, on (batch, features) or (features). It has no output but its states.
RecurrentResult recurrent_cell(const RecurrentArguments& arguments);

}  // namespace emery
